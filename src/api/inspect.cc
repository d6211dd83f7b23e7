#include "onnxtrim/inspect.h"

#include "api/drawing.h"
#include "api/pipeline.h"
#include "api/reporter.h"
#include "edit/functions.h"
#include "infer/analysis.h"
#include "inspect/annotate.h"
#include "inspect/diff.h"
#include "inspect/info.h"
#include "inspect/operator_counts.h"
#include "inspect/tensor_search.h"
#include "onnx/reader.h"
#include "onnx/writer.h"
#include "onnxtrim/error.h"
#include "target/choice.h"

namespace onnxtrim {
namespace {

std::optional<TargetReport> predict(const ModelInput& input, const Options& options) {
  if (!has_target(options)) return std::nullopt;
  const Target target = chosen_target(options);
  const ReportOptions wanted{.metrics = false};
  Model model = read_model(input, options.should_cancel).model;
  Report report;
  Reporter reporter(model, options, target, wanted, report);
  run_pipeline(model, input, options, target, kInt64Max, &reporter);
  return std::move(report.target);
}

}  // namespace

ModelInfo inspect_model(const ModelInput& input, const Options& options, const InfoOptions& wanted) {
  LoadedModel loaded = read_model(input, options.should_cancel);
  auto operators = count_operators(loaded.model);
  const int64_t nodes = count_nodes(loaded.model);
  // What a call costs shows only once its body has the caller's shapes. Calls that cannot be inlined are omitted.
  try {
    inline_functions(loaded.model, options.should_cancel);
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::Cancelled) throw;
    loaded = read_model(input, options.should_cancel);
  }
  apply_edits(loaded.model, options);
  ModelInfo info = gather_info(loaded.model, options);
  info.summary.operators = std::move(operators);
  info.summary.nodes = nodes;
  info.summary.size = loaded.size;
  info.target = predict(input, options);
  if (!wanted.drawing && wanted.tensor_patterns.empty()) return info;
  // Calls stay, so that each name is one that a cut takes.
  info.drawing = draw_input(input, options, DrawnState::Edited, info.summary.metrics.example_sizes);
  if (!wanted.tensor_patterns.empty()) info.tensors = find_tensors(*info.drawing, wanted.tensor_patterns);
  return info;
}

std::string annotate_model(const ModelInput& input, std::string_view prefix, const Options& options) {
  LoadedModel loaded = read_model(input, options.should_cancel);
  Schemas schemas(loaded.model);
  const Analysis analysis(loaded.model, schemas, options);
  annotate(loaded.model, {.prefix = prefix, .values = true});
  return serialize_model(loaded.model, options.should_cancel);
}

GraphDiff diff_models(const ModelInput& a, const ModelInput& b, const Options& options) {
  const LoadedModel before = read_model(a, options.should_cancel), after = read_model(b, options.should_cancel);
  return compare(take_snapshot(before.model), take_snapshot(after.model), options.should_cancel);
}

}  // namespace onnxtrim
