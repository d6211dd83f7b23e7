#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "onnxtrim/check.h"

namespace onnxtrim {
namespace {

constexpr size_t kMostShownOutputs = 5, kMostShownRuns = 8;

std::string format_verdict(const CheckReport& report) {
  if (report.verdict == Verdict::Passed) return "The check passed.\n";
  if (report.verdict == Verdict::Undecided) return fmt::format("The check could not be made: {}.\n", report.reason);
  std::string text = fmt::format("The check failed: {}.\n", report.reason);
  std::string_view subject = "It first";
  for (const auto& [rule, node] : report.culprits)
    text += fmt::format("{} fails after {} rewrites {}.\n", std::exchange(subject, "Without that, it"), rule, node);
  return report.remedy.empty() ? text : text + fmt::format("To leave that out: {}\n", report.remedy);
}

// Lists the outputs that differ, the worst first; or else the one with the largest error.
std::string format_outputs(std::vector<OutputError> outputs) {
  if (outputs.empty()) return {};
  std::ranges::stable_sort(outputs, {},
                           [](const OutputError& output) { return std::pair(output.passed, -output.largest_error); });
  const auto failures = static_cast<size_t>(std::ranges::count(outputs, false, &OutputError::passed));
  if (failures == 0 && outputs[0].largest_error == 0) return "The outputs are identical.\n";
  if (failures == 0)
    return fmt::format("The largest error is {:.3g}, in output '{}'.\n", outputs[0].largest_error, outputs[0].name);
  std::string text;
  for (size_t index = 0; index < std::min(failures, kMostShownOutputs); ++index)
    text += fmt::format("Output '{}' is off by up to {:.3g}.\n", outputs[index].name, outputs[index].largest_error);
  if (failures > kMostShownOutputs) text += fmt::format("{} more outputs differ.\n", failures - kMostShownOutputs);
  return text;
}

std::string describe_layer(const LayerError& layer) {
  std::string text = fmt::format("'{}' ({}{}{})", layer.name, layer.op_type, layer.node.empty() ? "" : " ", layer.node);
  if (layer.lost_elements > 0) return text + fmt::format(", where {} elements are lost", layer.lost_elements);
  return text + fmt::format(", to {:.2g}", layer.relative_error);
}

std::string format_layers(const LayerComparison& comparison) {
  const auto& [layers, first_jump, unpaired] = comparison;
  constexpr std::string_view kOperator = "Operator";
  size_t width = kOperator.size();
  for (const LayerError& layer : layers) width = std::max(width, layer.op_type.size());
  std::string text;
  if (!layers.empty()) text = fmt::format("\n  {:>9}  {:>9}  {:{}}  Tensor\n", "Cosine", "Error", kOperator, width);
  for (const LayerError& layer : layers) {
    text += fmt::format("{} {:9.6f}  {:9.2e}  {:{}}  {}", layer.jumps ? '>' : ' ', layer.cosine, layer.relative_error,
                        layer.op_type, width, layer.name);
    if (layer.other_name != layer.name) text += " = " + layer.other_name;
    if (layer.lost_elements > 0) text += fmt::format("  ({} lost)", layer.lost_elements);
    text += first_jump && &layer == &layers[*first_jump] ? "  <- first jump\n" : "\n";
  }
  const auto by_name = std::ranges::count(layers, true, &LayerError::is_paired_by_name);
  text += fmt::format("\nTensors paired by name: {}; by structure: {}; not at all: {}.\n", by_name,
                      std::ssize(layers) - by_name, unpaired);
  if (first_jump) return text + fmt::format("The error first jumps at {}.\n", describe_layer(layers[*first_jump]));
  return layers.empty() ? text : text + "The error jumps nowhere.\n";
}

}  // namespace

std::string format_check(const CheckReport& report) {
  std::string text = format_verdict(report) + format_outputs(report.outputs);
  for (const std::string& note : report.notes) text += fmt::format("Note: {}\n", note);
  for (size_t run = 0; run < report.runs.size(); ++run) {
    const bool is_named = report.reason.starts_with(fmt::format("in run {},", run + 1));
    if (run < kMostShownRuns || is_named) text += fmt::format("Run {}: {}\n", run + 1, report.runs[run]);
  }
  if (report.runs.size() > kMostShownRuns) text += fmt::format("There were {} runs in all.\n", report.runs.size());
  return report.layers ? text + format_layers(*report.layers) : text;
}

}  // namespace onnxtrim
