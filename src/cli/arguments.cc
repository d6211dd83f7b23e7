#include "cli/arguments.h"

#include <algorithm>
#include <iterator>

#include "api/option_syntax.h"
#include "base/fail.h"
#include "cli/parser.h"
#include "cli/subcommands.h"
#include "onnxtrim/rules.h"
#include "onnxtrim/simplify.h"

namespace onnxtrim {
namespace {

constexpr const char* kExamples = R"(Examples:
  onnxtrim model.onnx small.onnx
  onnxtrim model.onnx small.onnx 3
  onnxtrim model.onnx static.onnx --overwrite-input-shape images:1,3,640,640
  onnxtrim model.onnx model.onnx --set-dim batch=1 --aggressive
)";

class SimplifyParser final : public Parser {
 public:
  SimplifyParser() : Parser("onnxtrim", "Simplifies an ONNX model.") {
    set_footer("\nOther commands:\n" + describe_subcommands() + kExamples);
    answer("-v,--version", "Print the version", [] { return fmt::format("onnxtrim {}\n", version()); });
    path("INPUT", "The model: binary ONNX, or ONNX text in *.onnxtxt", input_);
    path("OUTPUT", "Where the result goes; it may be INPUT", output_);
    add_rule_flags();
    add_constant_flags();
    add_model_flags();
    add_report_flags();
    add_runs_operand("Run both models this many times and compare them", check_);
    start_group("Check", Listing::NamesOnly);
    add_check_flags(check_);
    add_profile_flags();
  }

 private:
  Request request() override {
    options_.listed_initializers = choose_listed_initializers(mutable_initializer_, freeze_initializers_);
    return Job{input_, output_, options_, check_, presentation_, extensions_, profile_};
  }

  void add_rule_flags() {
    start_group("Rewrites");
    answer("--list-rules", "Print every rule", [] { return format_rules(list_rules()); });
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
    start_group("Profiling", Listing::NamesOnly);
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
  if (auto request = parse_subcommand(arguments)) return std::move(*request);
  return SimplifyParser().parse(arguments);
}

}  // namespace onnxtrim
