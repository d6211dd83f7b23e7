// Every option of every front. After a change here, scripts/document-options writes Python's signatures, the
// TypeScript types and docs/options.md anew.

#include <algorithm>
#include <array>
#include <utility>

#include "api/option_syntax.h"
#include "base/fail.h"
#include "job/option.h"
#include "onnxtrim/rules.h"
#include "onnxtrim/simplify.h"

namespace onnxtrim {
namespace {

using Kind = OptionKind;

constexpr OptionUses kUntyped = kInSimplify;
constexpr OptionUses kEdits = kInSimplify | kInTypeScript | kInLibraryInfo;
constexpr OptionUses kPredicts = kEdits | kInInfo;  // A target, or a remedy for what it refuses.
constexpr OptionUses kChecks = kInSimplify | kInTypeScript | kInCheck | kInDiff;
constexpr OptionUses kTunesCheck = kChecks | kOnlyForCheck;
constexpr OptionUses kTunesRuntime = kInSimplify | kInCheck | kInDiff;
constexpr OptionUses kEverywhere = kInSimplify | kInCheck | kInInfo | kInDiff;

template <auto kField, auto kValue = true>
void set(Job& job, const Setting& /*given*/) {
  job.options.*kField = kValue;
}

template <bool Presentation::* kField>
void show(Job& job, const Setting& /*given*/) {
  job.presentation.*kField = true;
}

template <class Value>
void append(std::vector<Value>& list, const Setting& given) {
  list.push_back(std::get<Value>(given.value));
}

template <auto kList>
void add(Job& job, const Setting& given) {
  append(job.options.*kList, given);
}

template <bool ImageFormat::* kField>
void set_image(Job& job, const Setting& /*given*/) {
  job.options.image.*kField = true;
}

template <std::vector<double> ImageFormat::* kList>
void add_to_image(Job& job, const Setting& given) {
  for (const double number : parse_finite_numbers(given.text())) (job.options.image.*kList).push_back(number);
}

// An option with several values is warned of once.
void warn_of_old_name(Job& job, const Setting& given, std::string_view advice) {
  std::string text = fmt::format("{} {}", spell(job.front, *given.option), advice);
  if (std::ranges::count(job.warnings, text, &OptionWarning::text) == 0)
    job.warnings.push_back({std::move(text), true});
}

void warn_of_default(Job& job, const Setting& given) {
  warn_of_old_name(job, given, "is not needed: it is the default");
}

void refuse_as_lacking(Job& job, const Setting& given) {
  fail(ErrorKind::InvalidOption, "{} is a feature of onnxsim that onnxtrim lacks; {} compares by running",
       spell(job.front, *given.option), job.options.spell("--check-n"));
}

void skip_rule(Job& job, const Setting& given) {
  if (given.has_value()) {
    append(job.options.skipped_rules, given);
    // This name is another spelling of --no-rederive-sizes.
    if (std::erase(job.options.skipped_rules, "rederive_sizes") > 0) job.options.rederive_sizes = false;
  } else {
    job.options.apply_rules = false;
  }
}

void add_old_input_shape(Job& job, const Setting& given) {
  const char* successor = job.sizes_only_the_check ? "--test-input-shape" : "--overwrite-input-shape";
  warn_of_old_name(job, given, "is now called " + job.options.spell(successor));
  if (job.sizes_only_the_check && job.check.runs == 0)
    warn_of_idle(job, *given.option, "there is no check without " + job.options.spell("--check-n"));
  // The successor's shapes come first, and win.
  auto& shapes = job.sizes_only_the_check ? job.check.input_shapes : job.options.input_shapes;
  if (shapes.size() == job.old_input_shapes) {
    ++job.old_input_shapes;
    return append(shapes, given);
  }
  if (job.front != Front::Python)
    fail(ErrorKind::InvalidOption, "give {} or {}, not both", spell(job.front, *given.option),
         job.options.spell(successor));
}

RuntimeSettings& runtime_settings(Job& job, const Setting& given) {
  if (!job.options.fold_constants && !job.runs_the_model() && !job.optimizes_in_runtime)
    warn_of_idle(job, *given.option, "there is neither folding nor a check");
  return job.runtime;
}

Precision& precision_settings(Job& job, const Setting& given) {
  if (!job.options.precision.dtype) warn_of_idle(job, *given.option, "there is no " + job.options.spell("--dtype"));
  return job.options.precision;
}

Precision& float16_settings(Job& job, const Setting& given) {
  if (job.options.precision.dtype == FloatType::Float32) warn_of_idle(job, *given.option, "all becomes float32");
  return precision_settings(job, given);
}

void store_no_shapes(Job& job, const Setting& given) {
  if (std::exchange(job.options.value_info, ValueInfo::None) == ValueInfo::Symbolic)
    warn_of_idle(job, *find_option("--value-info"), spell(job.front, *given.option) + " stores no shapes");
}

void set_page(Job& job, const Setting& given) {
  const std::filesystem::path& page = job.presentation.page = given.path();
  // A forgotten file name would otherwise put the page in place of a model.
  if (page.extension() != ".html" && page.extension() != ".htm") {
    fail(ErrorKind::InvalidOption, "{} takes a file that ends in .html, not '{}'", spell(job.front, *given.option),
         page.string());
  }
}

template <bool kOnByDefault>
std::string rule_names() {
  std::string text;
  for (const RuleInfo& rule : list_rules()) {
    if ((rule.tier == "default") == kOnByDefault) text += rule.name + '\n';
  }
  return text;
}

// clang-format off
constexpr auto kRewrites = std::to_array<Option>({
    {.usage = "--list-rules", .python = "list_rules()", .kind = Kind::Answer, .help = "Print every rule",
     .uses = kUntyped, .javascript = "listRules()", .answer = [] { return format_rules(list_rules()); }},
    {"--skip-optimization [RULE...]", "skipped_optimizers", Kind::Name, "Skip these rules; the flag alone skips all", skip_rule},
    {"", "perform_optimization=False", Kind::Switch, "Skip all rules; constants are still folded", skip_rule, kUntyped},
    {"--enable-optimization RULE...", "extra_optimizers", Kind::Name, "Also apply these rules",
     add<&Options::extra_rules>, kPredicts},
    {"--aggressive", "aggressive=True", Kind::Switch, "Fewer nodes, in forms that some converters lack",
     set<&Options::aggressive>},
    {"--no-fused-ops", "fused_ops=False", Kind::Switch, "Do not bring in operators such as Gelu",
     set<&Options::fused_ops, false>},
    {"--exact", "exact=True", Kind::Switch, "Only rewrites that do not change rounding", set<&Options::exact>},
    {"--rules FILE...", "function_rewrite_rules", Kind::Path, "Also apply your own rules, written in ONNX text",
     [](Job& job, const Setting& given) { append(job.rule_files, given); }},
});

constexpr auto kTarget = std::to_array<Option>({
    {"--for TARGET", "converter", Kind::Name, "Suit a converter: one that is built in, or a JSON file",
     [](Job& job, const Setting& given) { job.options.converter = given.text(); }, kPredicts},
    {"--without OP...", "without", Kind::Name, "Rewrite these operators into others, or fail", add<&Options::without>,
     kPredicts},
    {"--max-rank N", "max_rank", Kind::Count, "Rewrite tensors of a higher rank, or fail",
     [](Job& job, const Setting& given) { job.options.max_rank = parse_rank(given.text()); }, kPredicts},
});

constexpr auto kConstants = std::to_array<Option>({
    {"--skip-constant-folding", "skip_constant_folding=True", Kind::Switch, "Do not fold constants",
     set<&Options::fold_constants, false>},
    {"--no-large-tensor [SIZE]", "tensor_size_threshold", Kind::Size,
     "Store no larger folded tensor; the flag alone means 1KB",
     [](Job& job, const Setting& given) {
       job.options.tensor_size_threshold = parse_size(given.has_value() ? given.text() : "1KB");
     }},
    {"--initializers-as-non-constants", "initializers_as_constants=False", Kind::Switch,
     "Leave every initializer as it is", set<&Options::initializers_as_constants, false>},
    {.usage = "--mutable-initializer", .python = "mutable_initializer=True",
     .help = "Initializers listed as inputs stay inputs",
     .apply = set<&Options::listed_initializers, ListedInitializers::Inputs>, .uses = kEdits,
     .excludes = "--freeze-initializers"},
    {"--freeze-initializers", "freeze_initializers=True", Kind::Switch, "Initializers listed as inputs become weights",
     set<&Options::listed_initializers, ListedInitializers::Weights>, kEdits},
});

constexpr auto kShapes = std::to_array<Option>({
    {"--overwrite-input-shape NAME:DIMS...", "overwrite_input_shapes", Kind::InputShape,
     "Fix inputs' shapes; a dim of 0 or less is left alone", add<&Options::input_shapes>, kEdits | kInInfo},
    {"--set-dim NAME=SIZE...", "set_dims", Kind::DimValue, "Fix named dims in all inputs", add<&Options::dim_values>,
     kEdits | kInInfo},
    {"--trust-dim-names", "trust_dim_names=True", Kind::Switch, "Take input dims with one name to be equal",
     set<&Options::trust_dim_names>, kEdits},
    {.usage = "--value-info KIND", .python = "value_info", .kind = Kind::Name, .help = "Shapes to store",
     .apply = [](Job& job, const Setting& given) { job.options.value_info = parse_value_info(given.text()); },
     .choices = value_info_names, .preset = "numeric"},
});

constexpr auto kInterface = std::to_array<Option>({
    {"--inputs NAME...", "inputs", Kind::Name, "Start the model at these tensors", add<&Options::new_inputs>,
     kPredicts},
    {"--outputs NAME...", "outputs", Kind::Name, "End the model at these tensors", add<&Options::new_outputs>,
     kPredicts},
    {"--set-input NAME=VALUE...", "set_inputs", Kind::InputValue, "Make inputs constant, with numbers or a NumPy array",
     add<&Options::input_values>, kPredicts},
    {"--rename OLD=NEW...", "rename", Kind::Renaming, "Rename inputs, outputs and dims", add<&Options::renamings>,
     kEdits},
    {"--dynamic-batch", "dynamic_batch=True", Kind::Switch, "Let a fixed batch have any size",
     set<&Options::dynamic_batch>, kEdits},
    {"--dynamic-dim NAME:AXIS=DIM...", "dynamic_dims", Kind::Renaming, "Let a fixed height, width or length have any size",
     [](Job& job, const Setting& given) {
       job.options.dynamic_dims.push_back(parse_dynamic_dim(std::get<Renaming>(given.value)));
     }, kEdits},
    {"--no-rederive-sizes", "rederive_sizes=False", Kind::Switch, "Change a fixed dim only in the input's declaration",
     set<&Options::rederive_sizes, false>, kEdits},
    {"--int32-io", "int32_io=True", Kind::Switch, "Make inputs and outputs of int64 int32", set<&Options::int32_io>,
     kPredicts},
    {"--io-type NAME=TYPE...", "io_types", Kind::Renaming, "Give these inputs and outputs another element type",
     [](Job& job, const Setting& given) {
       const auto& [name, type] = std::get<Renaming>(given.value);
       job.options.io_types.push_back({name, type});
     }, kEdits},
});

constexpr auto kImages = std::to_array<Option>({
    {"--image-nhwc", "image_nhwc=True", Kind::Switch, "Take the image with its channels last",
     set_image<&ImageFormat::is_nhwc>, kEdits},
    {"--image-uint8", "image_uint8=True", Kind::Switch, "Take the image as uint8", set_image<&ImageFormat::is_uint8>,
     kEdits},
    {"--image-bgr", "image_bgr=True", Kind::Switch, "Take the image with red and blue swapped",
     set_image<&ImageFormat::is_reversed>, kEdits},
    {"--image-mean X...", "image_mean", Kind::Number, "Subtract this from the image, or one number from each channel",
     add_to_image<&ImageFormat::mean>, kEdits},
    {"--image-scale X...", "image_scale", Kind::Number, "Then divide by this, or each channel by its own number",
     add_to_image<&ImageFormat::scale>, kEdits},
    {"--image-inputs NAME...", "image_inputs", Kind::Name, "Say which inputs are images",
     [](Job& job, const Setting& given) { append(job.options.image.inputs, given); }, kEdits},
});

constexpr auto kPrecision = std::to_array<Option>({
    {.usage = "--dtype TYPE", .python = "dtype", .kind = Kind::Name, .help = "Convert the whole model",
     .apply = [](Job& job, const Setting& given) { job.options.precision.dtype = parse_float_type(given.text()); },
     .choices = float_type_names},
    {"--keep-io-types", "keep_io_types=True", Kind::Switch, "Leave the types of inputs and outputs as they are",
     [](Job& job, const Setting& given) { precision_settings(job, given).keeps_io_types = true; }},
    {"--keep-float32 NAME...", "keep_float32", Kind::Name, "Leave these nodes or operators in float32",
     [](Job& job, const Setting& given) { append(float16_settings(job, given).kept, given); }},
    {"--no-measure-ranges", "measure_ranges=False", Kind::Switch, "Do not run the model to find what would overflow",
     [](Job& job, const Setting& given) { float16_settings(job, given).measures_ranges = false; }},
});

constexpr auto kResult = std::to_array<Option>({
    {"--unused-output NAME...", "unused_output", Kind::Name, "Drop these outputs, and what only they need",
     add<&Options::unused_outputs>, kEdits},
    {"--target-opset N", "target_opset_version", Kind::Opset, "Convert up or down to this opset, or to the latest",
     [](Job& job, const Setting& given) { job.options.target_opset = parse_opset(given.text()); }},
    {"--inline-functions", "inline_functions=True", Kind::Switch, "Inline the model's own functions",
     set<&Options::inline_functions>, kEdits},
    {"--save-as-external-data", "save_as_external_data=True", Kind::Switch, "Put the weights in a data file, OUTPUT.data",
     set<&Options::save_as_external_data>},
    {"--external-data-threshold SIZE", "external_data_threshold", Kind::Size,
     "Give a larger result a data file",
     [](Job& job, const Setting& given) { job.options.external_data_threshold = parse_size(given.text()); }},
});

constexpr auto kReport = std::to_array<Option>({
    {"--explain", "explain=True", Kind::Switch, "Say which rules fired, and what blocked the rest",
     show<&Presentation::explain>},
    {"--graph-diff", "graph_diff=True", Kind::Switch, "List what became of the nodes and values", show<&Presentation::diff>},
    {"--fate NAME...", "", Kind::Name, "Say what became of nodes whose name or output has this",
     [](Job& job, const Setting& given) { append(job.presentation.fates_of, given); }, kUntyped},
    {"--formulas", "", Kind::Switch, "Print the metrics as formulas of the dims", show<&Presentation::formulas>, kUntyped},
    {"--report FILE.html", "report", Kind::Path, "Write a page that draws the graph, with all findings", set_page,
     kEverywhere},
    {"--tensors PATTERN...", "tensors", Kind::Name, "List tensors with this in their names; * is any text",
     [](Job& job, const Setting& given) { append(job.presentation.tensor_patterns, given); }, kInInfo},
    {"--annotate", "annotate=True", Kind::Switch, "Store the metrics in the result's metadata",
     show<&Presentation::annotate>},
    {"--json", "", Kind::Switch, "Print JSON, with every entry and formula in full", show<&Presentation::json>,
     kEverywhere},
    {"--all", "", Kind::Switch, "List every entry, not only 50 of each kind",
     [](Job& job, const Setting& given) {
       job.presentation.lists_all = true;
       if (job.presentation.json) warn_of_idle(job, *given.option, "JSON has every entry anyway");
     }, kInSimplify | kInDiff},
    {.usage = "--quiet", .help = "Print no table, notes or progress", .apply = show<&Presentation::quiet>,
     .uses = kUntyped, .letter = 'q'},
});

constexpr auto kCheck = std::to_array<Option>({
    {.usage = "--check-n N", .python = "check_n", .kind = Kind::Count,
     .help = "Run both models this many times and compare them",
     .apply = [](Job& job, const Setting& given) { job.check.runs = parse_runs(given.text()); }, .uses = kChecks,
     .preset = "0", .javascript = "check"},
    {"--test-input-shape NAME:DIMS...", "test_input_shapes", Kind::InputShape,
     "Check at these shapes; a dim of 0 or less is still chosen",
     [](Job& job, const Setting& given) { append(job.check.input_shapes, given); }, kTunesCheck},
    {"--input-data-path NAME:FILE.npy...", "input_data", Kind::InputData, "Check on these NumPy arrays",
     [](Job& job, const Setting& given) {
       std::holds_alternative<DataFile>(given.value) ? append(job.check_files, given)
                                                     : append(job.check.input_data, given);
     }, kTunesCheck},
    {.usage = "--input-fill MODE", .python = "input_fill", .kind = Kind::Name, .help = "Fill other inputs",
     .apply = [](Job& job, const Setting& given) { job.check.fill = parse_input_fill(given.text()); },
     .uses = kTunesCheck, .choices = input_fill_names, .preset = "random"},
    {"--check-rtol X", "check_rtol", Kind::Number, "The rtol in an allowed error of atol + rtol * |value|",
     [](Job& job, const Setting& given) { job.check.rtol = parse_tolerance(given.text()); }, kTunesCheck},
    {"--check-atol X", "check_atol", Kind::Number, "The atol in an allowed error of atol + rtol * |value|",
     [](Job& job, const Setting& given) { job.check.atol = parse_tolerance(given.text()); }, kTunesCheck},
    {"--layers", "layers=True", Kind::Switch, "Also give each inner tensor's error, and mark its jumps",
     [](Job& job, const Setting& /*given*/) { job.check.layers = true; }, kTunesCheck},
    {"--check-memory SIZE", "check_memory", Kind::Size, "Run a model with more weights than this in pieces",
     [](Job& job, const Setting& given) { job.check.memory_limit = parse_size(given.text()); }, kTunesCheck},
});

constexpr auto kRuntime = std::to_array<Option>({
    {"--enable-onnxruntime-optimization", "", Kind::Switch, "Start from the result of ONNX Runtime's basic level",
     [](Job& job, const Setting&) { job.optimizes_in_runtime = true; }, kUntyped},
    {"--custom-lib PATH", "custom_lib", Kind::Path, "Load these operators into ONNX Runtime",
     [](Job& job, const Setting& given) { runtime_settings(job, given).custom_lib = given.path(); }, kTunesRuntime},
    {"--providers NAME...", "providers", Kind::Provider, "Fold and check with these ONNX Runtime providers",
     [](Job& job, const Setting& given) { append(runtime_settings(job, given).providers, given); }, kTunesRuntime},
    {.usage = "--cuda", .help = "Fold and check with CUDA, then the CPU",
     .apply = [](Job& job, const Setting& given) {
       runtime_settings(job, given).providers = {{"CUDAExecutionProvider", {}}, {kCpuProvider, {}}};
     }, .uses = kTunesRuntime, .excludes = "--providers"},
});

constexpr auto kProfiling = std::to_array<Option>({
    {"--profile [PATH]", "profile", Kind::Path, "Write a Chrome trace and print where the time went",
     [](Job& job, const Setting& given) { job.profile.trace = given.path(); }, kUntyped},
    {"--ort-profile [PREFIX]", "ort_profile", Kind::Path, "Have ONNX Runtime write a trace of each session",
     [](Job& job, const Setting& given) { job.profile.runtime_prefix = given.path(); }, kUntyped},
    {"--merge-ort-profile", "merge_ort_profile=True", Kind::Switch, "Profile, with ONNX Runtime's events in the trace",
     [](Job& job, const Setting&) { job.profile.merge_runtime_traces = true; }, kUntyped},
    {"--verify-edits", "verify_edits=True", Kind::Switch, "Check the graph after each change, to debug onnxtrim",
     set<&Options::verify_edits, true>, kUntyped},
});

constexpr auto kOnnxsim = std::to_array<Option>({
    {"--skip-fuse-bn", "skip_fuse_bn=True", Kind::Switch, "Skip fuse_bn_into_conv",
     [](Job& job, const Setting&) { job.options.skipped_rules.emplace_back("fuse_bn_into_conv"); }, kUntyped},
    {"--skip-shape-inference", "skip_shape_inference=True", Kind::Switch,
     "Store no inferred shapes; rewrites still use them", store_no_shapes, kUntyped},
    {"--skip-schema-import", "import_custom_schemas=False", Kind::Switch, "Ignore the schemas registered with onnx",
     [](Job& job, const Setting&) { job.imports_schemas = false; }, kUntyped},
    {"", "gemm_fusion_backend", Kind::Name, "Any but the first of these also fuses a float16 Gemm",
     [](Job& job, const Setting& given) { job.gemm_backend = given.text(); }, kUntyped, gemm_backend_names},
    {.usage = "--list-default-optimizers", .kind = Kind::Answer, .help = "Print the rules that are on",
     .uses = kUntyped, .answer = rule_names<true>},
    {.usage = "--list-other-optimizers", .kind = Kind::Answer, .help = "Print the rules that are off",
     .uses = kUntyped, .answer = rule_names<false>},
});

constexpr auto kObsolete = std::to_array<Option>({
    {"--dynamic-input-shape", "dynamic_input_shape=True", Kind::Switch, "Make the obsolete input shapes size only the check",
     [](Job& job, const Setting& given) {
       job.sizes_only_the_check = true;
       warn_of_old_name(job, given, "is not needed: dynamic dims stay dynamic");
     }, kUntyped},
    {"--input-shape NAME:DIMS...", "input_shapes", Kind::InputShape, "Fix inputs' shapes, or check at them",
     add_old_input_shape, kUntyped},
    {.usage = "--skip-optimizer RULE...", .kind = Kind::Name, .help = "Now --skip-optimization",
     .apply = [](Job& job, const Setting& given) {
       skip_rule(job, given);
       warn_of_old_name(job, given, "is now called " + job.options.spell("--skip-optimization"));
     }, .uses = kUntyped, .excludes = "--skip-optimization"},
    {"--enable-fuse-bn", "", Kind::Switch, "Does nothing", warn_of_default, kUntyped},
    {"--include-subgraph", "include_subgraph=True", Kind::Switch, "Does nothing", warn_of_default, kUntyped},
    {"--no-certify", "", Kind::Switch, "Does nothing", warn_of_default, kUntyped},
    {"--certify", "certify=True", Kind::Switch, "Is refused", refuse_as_lacking, kUntyped},
    {"", "range_opt=True", Kind::Switch, "Is refused", refuse_as_lacking, kUntyped},
    {"", "check_hazards=True", Kind::Switch, "Is refused", refuse_as_lacking, kUntyped},
    {"", "check_gradients=True", Kind::Switch, "Is refused", refuse_as_lacking, kUntyped},
    {.python = "gradient_precision", .kind = Kind::Name, .help = "Any but the default is refused",
     .apply = refuse_as_lacking, .uses = kUntyped, .preset = "fp32"},
});

// The command makes the help itself.
constexpr auto kAbout = std::to_array<Option>({
    {.usage = "--help", .kind = Kind::Answer, .help = "Print the short help", .uses = kEverywhere, .letter = 'h'},
    {.usage = "--help-all", .kind = Kind::Answer, .help = "Describe every flag", .uses = kEverywhere},
    {.usage = "--version", .kind = Kind::Answer, .help = "Print the version", .uses = kUntyped, .letter = 'v',
     .answer = [] { return fmt::format("onnxtrim {}\n", version()); }},
});
// clang-format on

constexpr auto kGroups = std::to_array<OptionGroup>({
    {"Rewrites", kRewrites},
    {"Target", kTarget},
    {"Constants", kConstants},
    {"Shapes", kShapes},
    {"Edits", kInterface},
    {"Images", kImages, false},
    {"Precision", kPrecision, false},
    {"Result", kResult},
    {"Report", kReport},
    {"Check", kCheck, false},
    {"ONNX Runtime", kRuntime, false},
    {"Profiling", kProfiling, false},
    {"As in onnxsim", kOnnxsim, false},
    {"Obsolete", kObsolete, false},
    {"About", kAbout, false},
});

}  // namespace

std::span<const OptionGroup> option_groups() { return kGroups; }

}  // namespace onnxtrim
