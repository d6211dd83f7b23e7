#include "cli/arguments.h"

#include <CLI/CLI.hpp>
#include <algorithm>
#include <array>

#include "api/option_syntax.h"
#include "base/fail.h"
#include "onnxtrim/rules.h"
#include "onnxtrim/simplify.h"

namespace onnxtrim {
namespace {

using Words = std::vector<std::string>;

constexpr int kHelpColumn = 38;
constexpr int kAnyNumber = 1 << 20;

constexpr const char* kExamples = R"(Examples:
  onnxtrim model.onnx small.onnx
  onnxtrim model.onnx small.onnx 3
  onnxtrim model.onnx static.onnx --overwrite-input-shape images:1,3,640,640
  onnxtrim model.onnx model.onnx --set-dim batch=1 --aggressive)";

struct CallForRules : std::exception {};

constexpr int kDefaultRuns = 3;

// What the commands share. Each adds its arguments in its constructor.
class Parser {
 public:
  Parser(const std::string& name, const std::string& summary) : app_(summary, name) {
    app_.get_formatter()->column_width(kHelpColumn);
    app_.set_help_flag("-h,--help", "Print this help");
  }
  Parser(const Parser&) = delete;
  Parser& operator=(const Parser&) = delete;
  virtual ~Parser() = default;

  Request parse(const Words& arguments) {
    try {
      app_.parse(Words(arguments.rbegin(), arguments.rend()));
    } catch (const CLI::CallForHelp&) {
      return Answer{app_.help()};
    } catch (const CallForRules&) {
      return Answer{format_rules(list_rules())};
    } catch (const CLI::CallForVersion& call) {
      return Answer{fmt::format("{}\n", call.what())};
    } catch (const CLI::ParseError& error) {
      fail(ErrorKind::InvalidOption, "{}", error.what());
    }
    return request();
  }

 protected:
  virtual Request request() = 0;

  CLI::App& app() { return app_; }
  void start_group(std::string title) { group_ = std::move(title); }

  void path(const std::string& name, const std::string& help, std::string& into) {
    app_.add_option(name, into, help)->option_text(" ")->required();
  }

  void flag(const std::string& name, const std::string& help, std::function<void()> act) {
    app_.add_flag_callback(name, std::move(act), help)->group(group_);
  }

  // A flag that takes from `least` to `most` words each time it is given.
  void words(const std::string& name, const std::string& syntax, int least, int most, const std::string& help,
             std::function<void(const Words&)> act) {
    const auto callback = [least, act = std::move(act)](Words given) {
      if (least == 0) std::erase(given, "");
      act(given);
      return true;
    };
    app_.add_option(name, callback, help)
        ->expected(least, most)
        ->multi_option_policy(most > 1 ? CLI::MultiOptionPolicy::TakeAll : CLI::MultiOptionPolicy::TakeLast)
        ->option_text(syntax)
        ->group(group_);
  }

  void add_size_flags(Options& options) {
    words("--overwrite-input-shape", "SHAPE...", 1, kAnyNumber, "Fix inputs' shapes, as in images:1,3,224,224",
          [&](const Words& shapes) {
            std::ranges::transform(shapes, std::back_inserter(options.input_shapes), parse_input_shape);
          });
    words("--set-dim", "NAME=SIZE...", 1, kAnyNumber, "Fix named dims in all inputs", [&](const Words& dims) {
      std::ranges::transform(dims, std::back_inserter(options.dim_values), parse_dim_value);
    });
  }

  void add_check_arguments(const std::string& runs_help, CheckRequest& check) {
    CheckOptions& options = check.options;
    const auto set_runs = [&](const Words& runs) {
      options.runs = parse_runs(runs.back());
      return true;
    };
    app_.add_option("CHECK_N", set_runs, runs_help)->option_text(" ");
    start_group("Check");
    words("--test-input-shape", "SHAPE...", 1, kAnyNumber, "Check at these shapes, as in images:1,3,224,224",
          [&](const Words& shapes) {
            std::ranges::transform(shapes, std::back_inserter(options.input_shapes), parse_input_shape);
          });
    words("--input-data-path", "NAME:FILE...", 1, kAnyNumber, "Check on these NumPy .npy files",
          [&](const Words& files) {
            std::ranges::transform(files, std::back_inserter(check.data_files), split_data_file);
          });
    words("--input-fill", "MODE", 1, 1, "Other inputs: random (default), ones, zeros or arange",
          [&](const Words& mode) { options.fill = parse_input_fill(mode.back()); });
    words("--check-rtol", "X", 1, 1, "Allow an error of atol + X * |value|",
          [&](const Words& number) { options.rtol = parse_tolerance(number.back()); });
    words("--check-atol", "X", 1, 1, "Allow an error of X + rtol * |value|",
          [&](const Words& number) { options.atol = parse_tolerance(number.back()); });
    words("--custom-lib", "PATH", 1, 1, "Load these operators into ONNX Runtime",
          [&](const Words& library) { check.runtime.custom_lib = library.back(); });
  }

 private:
  // Both the name and the path may hold colons, so the file is the longest tail that exists.
  static std::pair<std::string, std::filesystem::path> split_data_file(const std::string& text) {
    std::error_code ignored;
    if (std::filesystem::exists(text, ignored) || text.find(':') == std::string::npos) return {"", text};
    size_t colon = text.find(':');
    while (colon != text.rfind(':') && !std::filesystem::exists(text.substr(colon + 1), ignored))
      colon = text.find(':', colon + 1);
    return {text.substr(0, colon), text.substr(colon + 1)};
  }

  CLI::App app_;
  std::string group_;  // Of the flags that are being added.
};

class CheckParser final : public Parser {
 public:
  CheckParser(const std::string& name, const std::string& summary) : Parser(name, summary) {
    path("A", "The original model", original_);
    path("B", "The model that should do the same", other_);
    check_.options.runs = kDefaultRuns;
    add_check_arguments(fmt::format("The number of runs ({} if left out)", kDefaultRuns), check_);
  }

 private:
  Request request() override { return CheckJob{original_, other_, check_}; }

  std::string original_, other_;
  CheckRequest check_;
};

class InfoParser final : public Parser {
 public:
  InfoParser(const std::string& name, const std::string& summary) : Parser(name, summary) {
    path("MODEL", "The model", model_);
    start_group("Options");
    add_size_flags(job_.options);
    flag("--json", "Print JSON, with formulas in full", [this] { job_.json = true; });
  }

 private:
  Request request() override {
    job_.model = model_;
    return job_;
  }

  std::string model_;
  InfoJob job_;
};

class DiffParser final : public Parser {
 public:
  DiffParser(const std::string& name, const std::string& summary) : Parser(name, summary) {
    path("A", "The earlier model", original_);
    path("B", "The later model", other_);
    start_group("Options");
    flag("--all", "List every entry, not only 50 of each kind", [this] { lists_all_ = true; });
    flag("--json", "Print JSON, with every entry", [this] { json_ = true; });
  }

 private:
  Request request() override { return DiffJob{original_, other_, json_, lists_all_}; }

  std::string original_, other_;
  bool json_ = false, lists_all_ = false;
};

// A new one needs a Parser, an entry below, an alternative of Request and a run() in command_line.cc.
struct Subcommand {
  std::string_view name, operands, summary;
  Request (*parse)(const Subcommand&, const Words&);
};

template <class SubcommandParser>
Request parse_with(const Subcommand& command, const Words& arguments) {
  return SubcommandParser(fmt::format("onnxtrim {}", command.name), std::string(command.summary)).parse(arguments);
}

constexpr auto kSubcommands = std::to_array<Subcommand>({
    {"check", "A B", "Runs two models and compares their outputs.", parse_with<CheckParser>},
    {"info", "MODEL", "Prints a model's inputs, outputs, operators and costs.", parse_with<InfoParser>},
    {"diff", "A B", "Lists the nodes and values in which two models differ.", parse_with<DiffParser>},
});

std::string footer() {
  std::string text = "Other commands:\n";
  for (const auto& [name, operands, summary, parse] : kSubcommands)
    text += fmt::format("{:{}}{}\n", fmt::format("  onnxtrim {} {}", name, operands), kHelpColumn, summary);
  return text + '\n' + kExamples;
}

class SimplifyParser final : public Parser {
 public:
  SimplifyParser() : Parser("onnxtrim", "Simplifies an ONNX model.") {
    app().footer(footer());
    app().set_version_flag("-v,--version", fmt::format("onnxtrim {}", version()))->description("Print the version");
    path("INPUT", "The model: binary ONNX, or ONNX text in *.onnxtxt", input_);
    path("OUTPUT", "Where the result goes; it may be INPUT", output_);
    add_rule_flags();
    add_constant_flags();
    add_model_flags();
    add_report_flags();
    add_check_arguments("Run both models this many times and compare them", check_);
    add_profile_flags();
  }

 private:
  Request request() override {
    options_.listed_initializers = choose_listed_initializers(mutable_initializer_, freeze_initializers_);
    return Job{input_, output_, options_, check_, presentation_, extensions_, profile_};
  }

  void add_rule_flags() {
    start_group("Rewrites");
    flag("--list-rules", "Print every rule", [] { throw CallForRules(); });
    words("--skip-optimization", "[RULE...]", 0, kAnyNumber, "Skip these rules, or all of them",
          [this](const Words& rules) {
            options_.apply_rules = !rules.empty();
            std::ranges::copy(rules, std::back_inserter(options_.skipped_rules));
          });
    flag("--skip-fuse-bn", "Skip fuse_bn_into_conv",
         [this] { options_.skipped_rules.emplace_back("fuse_bn_into_conv"); });
    words("--enable-optimization", "RULE...", 1, kAnyNumber, "Also apply these rules",
          [this](const Words& rules) { options_.extra_rules = rules; });
    flag("--aggressive", "Fewer nodes, in forms that some converters lack", [this] { options_.aggressive = true; });
    flag("--no-fused-ops", "Do not bring in operators such as Gelu", [this] { options_.fused_ops = false; });
    flag("--exact", "Only rewrites that do not change rounding", [this] { options_.exact = true; });
    words("--rules", "FILE...", 1, kAnyNumber, "Also apply your own rules, written in ONNX text",
          [this](const Words& files) { extensions_.rule_files.assign(files.begin(), files.end()); });
    flag("--skip-schema-import", "Ignore the schemas registered with onnx",
         [this] { extensions_.imports_schemas = false; });
  }

  void add_profile_flags() {
    start_group("Profiling");
    words("--profile", "[PATH]", 0, 1, "Write a Chrome trace and print where the time went",
          [this](const Words& path) { profile_.trace = path.empty() ? "" : path.back(); });
    words("--ort-profile", "[PREFIX]", 0, 1, "Have ONNX Runtime write a trace of each session",
          [this](const Words& prefix) { profile_.runtime_prefix = prefix.empty() ? "" : prefix.back(); });
    flag("--merge-ort-profile", "Put those in the trace; implies --profile",
         [this] { profile_.merge_runtime_traces = true; });
  }

  void add_constant_flags() {
    start_group("Constants");
    flag("--skip-constant-folding", "Do not fold constants", [this] { options_.fold_constants = false; });
    words(
        "--no-large-tensor", "[SIZE]", 0, 1, "Store no folded tensor above SIZE (1KB if left out)",
        [this](const Words& size) { options_.tensor_size_threshold = parse_size(size.empty() ? "1KB" : size.back()); });
    flag("--initializers-as-non-constants", "Leave every initializer as it is",
         [this] { options_.initializers_as_constants = false; });
    flag("--mutable-initializer", "Initializers listed as inputs stay inputs", [this] { mutable_initializer_ = true; });
    flag("--freeze-initializers", "Initializers listed as inputs become weights",
         [this] { freeze_initializers_ = true; });
  }

  void add_model_flags() {
    start_group("Shapes");
    add_size_flags(options_);
    flag("--trust-dim-names", "Take input dims with one name to be equal", [this] { options_.trust_dim_names = true; });
    words("--value-info", "KIND", 1, 1, "Shapes to store: none, numeric (default) or symbolic",
          [this](const Words& kind) { options_.value_info = parse_value_info(kind.back()); });

    start_group("Result");
    words("--unused-output", "NAME...", 1, kAnyNumber, "Drop these outputs, and what only they need",
          [this](const Words& names) { options_.unused_outputs = names; });
    flag("--inline-functions", "Inline the model's own functions", [this] { options_.inline_functions = true; });
    flag("--save-as-external-data", "Put the weights in OUTPUT.data",
         [this] { options_.save_as_external_data = true; });
  }

  void add_report_flags() {
    start_group("Report");
    flag("--explain", "Say which rules fired, and what blocked the rest", [this] { presentation_.explain = true; });
    flag("--graph-diff", "List the nodes and values that changed", [this] { presentation_.diff = true; });
    words("--report", "FILE.html", 1, 1, "Write all that as one page", [this](const Words& file) {
      presentation_.page = file.back();
      // A forgotten file name would otherwise put the page in place of a model.
      if (presentation_.page.extension() != ".html" && presentation_.page.extension() != ".htm")
        fail(ErrorKind::InvalidOption, "--report takes a file that ends in .html, not '{}'", file.back());
    });
    flag("--annotate", "Store the metrics in the result's metadata", [this] { presentation_.annotate = true; });
    flag("--json", "Print the report as JSON", [this] { presentation_.json = true; });
    flag("-q,--quiet", "Print no table, notes or progress", [this] { presentation_.quiet = true; });
  }

  std::string input_, output_;
  Options options_;
  Presentation presentation_;
  CheckRequest check_;
  ExtensionRequest extensions_;
  ProfileRequest profile_;
  bool mutable_initializer_ = false;
  bool freeze_initializers_ = false;
};

}  // namespace

Request parse_arguments(const std::vector<std::string>& arguments) {
  for (const Subcommand& command : kSubcommands) {
    if (!arguments.empty() && arguments[0] == command.name)
      return command.parse(command, Words(arguments.begin() + 1, arguments.end()));
  }
  return SimplifyParser().parse(arguments);
}

}  // namespace onnxtrim
