#include "cli/arguments.h"

#include <CLI/CLI.hpp>
#include <algorithm>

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
  onnxtrim model.onnx static.onnx --overwrite-input-shape images:1,3,640,640
  onnxtrim model.onnx model.onnx --set-dim batch=1 --aggressive)";

struct CallForRules : std::exception {};

class Parser {
 public:
  Parser() {
    app_.get_formatter()->column_width(kHelpColumn);
    app_.footer(kExamples);
    app_.set_help_flag("-h,--help", "Print this help");
    app_.set_version_flag("-v,--version", fmt::format("onnxtrim {}", version()))->description("Print the version");
    app_.add_option("INPUT", input_, "The model: binary ONNX, or ONNX text in *.onnxtxt")->option_text(" ")->required();
    app_.add_option("OUTPUT", output_, "Where the result goes; it may be INPUT")->option_text(" ")->required();
    add_rule_flags();
    add_constant_flags();
    add_model_flags();
  }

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
    options_.listed_initializers = choose_listed_initializers(mutable_initializer_, freeze_initializers_);
    return Job{input_, output_, options_};
  }

 private:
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

  void add_rule_flags() {
    group_ = "Rewrites";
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
  }

  void add_constant_flags() {
    group_ = "Constants";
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
    group_ = "Shapes";
    words("--overwrite-input-shape", "SHAPE...", 1, kAnyNumber, "Fix inputs' shapes, as in images:1,3,224,224",
          [this](const Words& shapes) {
            std::ranges::transform(shapes, std::back_inserter(options_.input_shapes), parse_input_shape);
          });
    words("--set-dim", "NAME=SIZE...", 1, kAnyNumber, "Fix named dims in all inputs", [this](const Words& dims) {
      std::ranges::transform(dims, std::back_inserter(options_.dim_values), parse_dim_value);
    });
    flag("--trust-dim-names", "Take input dims with one name to be equal", [this] { options_.trust_dim_names = true; });
    words("--value-info", "KIND", 1, 1, "Shapes to store: none, numeric (default) or symbolic",
          [this](const Words& kind) { options_.value_info = parse_value_info(kind.back()); });

    group_ = "Result";
    words("--unused-output", "NAME...", 1, kAnyNumber, "Drop these outputs, and what only they need",
          [this](const Words& names) { options_.unused_outputs = names; });
    flag("--inline-functions", "Inline the model's own functions", [this] { options_.inline_functions = true; });
    flag("--save-as-external-data", "Put the weights in OUTPUT.data",
         [this] { options_.save_as_external_data = true; });
  }

  CLI::App app_{"Simplifies an ONNX model.", "onnxtrim"};
  std::string group_;  // Of the flags that are being added.
  std::string input_, output_;
  Options options_;
  bool mutable_initializer_ = false;
  bool freeze_initializers_ = false;
};

}  // namespace

Request parse_arguments(const std::vector<std::string>& arguments) { return Parser().parse(arguments); }

}  // namespace onnxtrim
