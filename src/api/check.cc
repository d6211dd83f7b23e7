#include "api/check.h"

#include <fmt/format.h>

#include <algorithm>

#include "api/pipeline.h"
#include "base/printable.h"
#include "check/inner_tensors.h"
#include "check/layers.h"
#include "check/numeric_check.h"
#include "edit/edits.h"
#include "inspect/precision_notes.h"
#include "ir/writable.h"
#include "onnx/ir_version.h"
#include "onnx/other_formats.h"
#include "onnx/reader.h"
#include "onnx/writer.h"
#include "target/choice.h"

namespace onnxtrim {
namespace {

// The runtime gets the user's own file where it can, so that a fault of our reader or writer shows too.
std::filesystem::path binary_file(const ModelInput& input) {
  const auto* path = std::get_if<std::filesystem::path>(&input);
  return path != nullptr && !names_onnx_text(*path) ? *path : std::filesystem::path();
}

// ONNX Runtime does not follow a linked model to its data, so such an original runs from a copy.
std::filesystem::path file_of_original(const ModelInput& input, const ShouldCancel& should_cancel) {
  std::filesystem::path file = binary_file(input);
  std::error_code ignored;
  if (std::filesystem::is_symlink(file, ignored) && !read_data_locations(file, should_cancel).empty()) file.clear();
  return file;
}

// The model with the inputs and outputs that the options ask for.
Model load_edited(const ModelInput& input, const Options& options) {
  Model model = read_model(input, options.should_cancel).model;
  apply_edits(model, options);
  make_writable(model);
  return model;
}

// Many would be a network's weights and shapes, and the check needs to know those to find sizes.
bool has_few_optional_inputs(const Model& model) {
  constexpr int64_t kFew = 8;
  return model.ir_version >= kFirstIrWithUnlistedWeights &&
         std::ranges::count_if(model.graph->inputs, has_default) <= kFew;
}

// Whether one of the two has float16 where the other has none.
bool is_converted(const Model& first, const Model& second) {
  const auto has_half = [](const Model& model) { return coarsest_float(model) == ElementType::Float16; };
  const auto is_half = [](Value input) { return input->declared && input->declared->element == ElementType::Float16; };
  return has_half(first) != has_half(second) ||
         std::ranges::any_of(first.graph->inputs, is_half) != std::ranges::any_of(second.graph->inputs, is_half);
}

EditLog edit_log(const ModelInput& input, const Options& options) {
  if (!edits_interface(options)) return {};
  Model model = read_model(input, options.should_cancel).model;
  return apply_edits(model, options);
}

Options at_old_batch(Options options, const Rebatching& rebatching) {
  options.dynamic_batch = false;
  std::erase_if(options.renamings, [&](const Renaming& renaming) { return renaming.from == rebatching.dim_name; });
  options.input_shapes.insert(options.input_shapes.end(), rebatching.undo.begin(), rebatching.undo.end());
  return options;
}

int64_t count_changes(const PipelineLog& log) {
  int64_t changes = 0;
  for (const auto& [rule, count] : log.rules_fired) changes += count;
  return changes;
}

// Whatever the verdict, as long as both models run.
void add_layers(CheckReport& report, const Original& original, const LoadModel& other, const CheckOptions& options,
                Executor* executor, const ShouldCancel& should_cancel) {
  if (executor == nullptr || !executor->is_available()) executor = options.reference;
  if (executor == nullptr || !executor->is_available()) return;
  const RunContext runtime = run_context(options, executor, should_cancel);
  try {
    const std::vector<Feeds> feeds = find_feeds(original.load, original.file, options, runtime);
    report.layers = compare_layers(original.load, other, feeds, runtime);
  } catch (const RuntimeRefusal& refusal) {
    report.notes.push_back(printable(fmt::format("The layers could not be compared: {}.", refusal.what())));
  }
}

// Finds the rewrites that fail a check. The pipeline is deterministic, so a run that stops early makes the same
// first changes.
class Bisection {
 public:
  Bisection(const ModelInput& input, Options options, NumericCheck& check)
      : input_(input), options_(std::move(options)), check_(check) {
    options_.profiler = nullptr;  // These runs would count as the rules' time.
  }

  void explain(CheckReport& report) {
    // Another rule may do the same once the first is skipped.
    for (size_t round = 0; round < kMostCulprits; ++round) {
      const std::optional<PipelineLog> whole = failing_run(kInt64Max);
      if (!whole) {
        if (round == 0) report.notes.emplace_back("The failure did not repeat: the outputs may vary from run to run.");
        return;
      }
      const Change change = first_failing_change(count_changes(*whole));
      if (change.rule.empty()) {
        report.notes.emplace_back(
            options_.target_opset
                ? fmt::format("The check fails without any rewrite. Try another {}.", options_.spell("--target-opset"))
                : fmt::format("The check fails before the first rewrite. Try {}.",
                              options_.spell("--value-info none")));
        return;
      }
      report.culprits.push_back({std::string(change.rule), printable(change.subject)});
      options_.skipped_rules.emplace_back(change.rule);
    }
  }

 private:
  static constexpr size_t kMostCulprits = 4;

  std::optional<PipelineLog> failing_run(int64_t most_changes) {
    Model model = read_model(input_, options_.should_cancel).model;
    PipelineLog log;
    try {
      log = run_pipeline(model, input_, options_, chosen_target(options_), most_changes);
    } catch (const Error& error) {
      // A model that is only partly simplified may still have a node that the target opset lacks.
      if (error.kind() == ErrorKind::InvalidOption && options_.target_opset) return std::nullopt;
      throw;
    }
    return check_.passes_failed_trial(model) ? std::nullopt : std::optional(std::move(log));
  }

  Change first_failing_change(int64_t changes) {
    Change change;
    for (int64_t passing = -1, failing = changes + 1; failing - passing > 1;) {
      const int64_t middle = (passing + failing) / 2;
      const std::optional<PipelineLog> log = failing_run(middle);
      (log ? failing : passing) = middle;
      if (log) change = log->change_at_limit;
    }
    return change;
  }

  const ModelInput& input_;
  Options options_;
  NumericCheck& check_;
};

}  // namespace

CheckReport check_result(const ModelInput& input, const Model& result, const Options& options,
                         const CheckOptions& check, const std::filesystem::path& written) {
  const EditLog edits = edit_log(input, options);
  Original original{.load = [&] { return load_edited(input, options); }, .rebatching = edits.rebatching};
  if (!edits_interface(options)) original.file = file_of_original(input, options.should_cancel);
  original.load_at_old_batch = [&] { return load_edited(input, at_old_batch(options, *edits.rebatching)); };
  original.is_converted = options.precision.dtype.has_value();
  NumericCheck numeric(original, check, options.executor, options.should_cancel);
  CheckReport report = numeric.check(result, written);
  if (check.layers) {
    std::optional<ScratchFolder> scratch;
    const std::filesystem::path file = written.empty() ? scratch.emplace().path() / "model.onnx" : written;
    if (scratch) write_model(result, file, {}, {.should_cancel = options.should_cancel});
    add_layers(
        report, original, [&] { return load_file(file, options.should_cancel); }, check, options.executor,
        options.should_cancel);
  }
  if (edits.changes_extents) {
    report.notes.emplace_back(
        "The original does not run at the new size, so the check starts from the re-derived sizes and cannot test "
        "them.");
  }
  if (report.verdict != Verdict::Failed) return report;
  if (options.precision.dtype) {
    if (options.precision.dtype == FloatType::Float16) report.notes.push_back(advice_on_drift(options));
    return report;
  }
  if (check.on_progress) check.on_progress({"Looking for the rewrite at fault"});
  Bisection(input, options, numeric).explain(report);
  std::string skip = "--skip-optimization";
  for (const Culprit& culprit : report.culprits) skip += ' ' + culprit.rule;
  if (!report.culprits.empty()) report.remedy = printable(options.spell(skip));
  if (options.trust_dim_names)
    report.notes.push_back(
        fmt::format("{} is on, so dims with one name must really be equal.", options.spell("--trust-dim-names")));
  return report;
}

CheckReport check_models(const ModelInput& original, const ModelInput& other, const CheckOptions& options,
                         Executor* executor, const std::function<bool()>& should_cancel) {
  const size_t listed = read_model(original, should_cancel).model.graph->inputs.size();
  Model second = read_model(other, should_cancel).model;
  make_writable(second);
  Options plain{.should_cancel = should_cancel};
  if (listed == second.graph->inputs.size() && has_few_optional_inputs(second))
    plain.listed_initializers = ListedInitializers::Inputs;
  Original first{[&] { return load_edited(original, plain); }, file_of_original(original, should_cancel)};
  first.is_converted = is_converted(first.load(), second);
  NumericCheck numeric(first, options, executor, should_cancel);
  CheckReport report = numeric.check(second, binary_file(other));
  if (options.layers)
    add_layers(report, first, [&] { return load_edited(other, plain); }, options, executor, should_cancel);
  if (report.verdict == Verdict::Passed && listed > second.graph->inputs.size()) {
    report.notes.push_back(fmt::format("The second model lacks {} of the first's inputs, which were taken for weights.",
                                       listed - second.graph->inputs.size()));
  }
  return report;
}

}  // namespace onnxtrim
