// Everything that is written as JSON.
#include <cmath>
#include <nlohmann/json.hpp>

#include "onnxtrim/inspect.h"
#include "onnxtrim/report.h"
#include "onnxtrim/rules.h"

namespace onnxtrim {
namespace {

using Json = nlohmann::ordered_json;

// An ordered object finds its keys by a linear search, so long ones are built whole.
template <class Pairs>
Json object_of(const Pairs& pairs) {
  return Json::object_t(pairs.begin(), pairs.end());
}

template <class Item>
Json list_of(const std::vector<Item>& items);

Json json_of(const Figure& figure) {
  constexpr double kLargestExact = 0x1p53;
  const bool is_whole = figure.value == std::floor(figure.value) && figure.value <= kLargestExact;
  return {{"value", is_whole ? Json(static_cast<int64_t>(figure.value)) : Json(figure.value)},
          {"formula", figure.formula.empty() ? Json() : Json(figure.formula)},
          {"omitted_nodes", figure.omitted_nodes}};
}

Json json_of(const ModelSummary& summary) {
  const Metrics& metrics = summary.metrics;
  return {{"operators", object_of(summary.operators)},
          {"nodes", summary.nodes},
          {"size", summary.size},
          {"parameters", metrics.parameters},
          {"macs", json_of(metrics.macs)},
          {"flops", json_of(metrics.flops)},
          {"memory_access", json_of(metrics.memory_access)},
          {"memory_footprint", json_of(metrics.memory_footprint)},
          {"compute_density", json_of(metrics.compute_density)},
          {"example_sizes", object_of(metrics.example_sizes)}};
}

Json json_of(const DimInfo& dim) {
  if (const auto* size = std::get_if<int64_t>(&dim)) return *size;
  const auto* name = std::get_if<std::string>(&dim);
  return name != nullptr ? Json(*name) : Json();
}

Json json_of(const TensorInfo& tensor) {
  return {{"name", tensor.name}, {"type", tensor.type}, {"dims", tensor.dims ? list_of(*tensor.dims) : Json()}};
}

Json json_of(const InnerTensor& tensor) {
  return {{"name", tensor.name}, {"type", tensor.type}, {"op_type", tensor.op_type}, {"graph", tensor.graph}};
}

Json json_of(const NodeCost& node) {
  return {{"op_type", node.op_type},
          {"name", node.name},
          {"macs", json_of(node.macs)},
          {"memory_access", json_of(node.memory_access)}};
}

Json json_of(const WeightInfo& weight) {
  return {{"name", weight.tensor.name}, {"type", weight.tensor.type}, {"bytes", weight.bytes}};
}

Json json_of(const NodeEntry& node) {
  return {{"op_type", node.op_type},
          {"name", node.name},
          {"inputs", node.inputs},
          {"outputs", node.outputs},
          {"graph", node.graph}};
}

Json json_of(const NodeChange& change) {
  return {{"before", json_of(change.before)}, {"after", json_of(change.after)}, {"differences", change.differences}};
}

Json json_of(const ValueEntry& value) {
  Json json = {{"name", value.name}, {"graph", value.graph}};
  if (!value.differences.empty()) json["differences"] = value.differences;
  return json;
}

Json json_of(const NodeFate& fate) {
  return {{"node", json_of(fate.node)},
          {"fate", name_of(fate.kind)},
          {"rule", fate.rule},
          {"into", fate.into},
          {"text", fate.text}};
}

Json json_of(const NodeSource& source) {
  return {{"node", json_of(source.node)},
          {"state", name_of(source.kind)},
          {"rule", source.rule},
          {"from", source.from},
          {"text", source.text}};
}

Json json_of(const GraphDiff& diff) {
  return {{"removed_nodes", list_of(diff.removed_nodes)},
          {"added_nodes", list_of(diff.added_nodes)},
          {"changed_nodes", list_of(diff.changed_nodes)},
          {"removed_values", list_of(diff.removed_values)},
          {"added_values", list_of(diff.added_values)},
          {"changed_values", list_of(diff.changed_values)},
          {"fates", list_of(diff.fates)},
          {"sources", list_of(diff.sources)}};
}

Json json_of(const Obstacle& obstacle) {
  return {{"nodes", obstacle.nodes}, {"text", obstacle.text}, {"add", obstacle.add}, {"drop", obstacle.drop}};
}

Json json_of(const Refusal& refusal) {
  return {
      {"op_type", refusal.op_type}, {"nodes", refusal.nodes}, {"reason", refusal.reason}, {"remedy", refusal.remedy}};
}

Json json_of(const TargetReport& target) {
  return {{"name", target.name},
          {"source", target.source},
          {"source_version", target.source_version},
          {"tested", target.is_tested},
          {"refused", list_of(target.refused)},
          {"lowerings", object_of(target.lowerings)},
          {"remaining", list_of(target.remaining)}};
}

Json json_of(const OutputError& output) {
  return {{"name", output.name}, {"largest_error", output.largest_error}, {"passed", output.passed}};
}

Json json_of(const Culprit& culprit) { return {{"rule", culprit.rule}, {"node", culprit.node}}; }

Json json_of(const LayerError& layer) {
  return {{"name", layer.name},
          {"other_name", layer.other_name},
          {"op_type", layer.op_type},
          {"node", layer.node},
          {"cosine", layer.cosine},
          {"relative_error", layer.relative_error},
          {"largest_error", layer.largest_error},
          {"lost_elements", layer.lost_elements},
          {"paired_by", layer.is_paired_by_name ? "name" : "structure"},
          {"jumps", layer.jumps}};
}

Json json_of(const CheckReport& check) {
  const char* if_not_passed = check.verdict == Verdict::Failed ? "failed" : "undecided";
  Json json = {{"verdict", check.verdict == Verdict::Passed ? "passed" : if_not_passed},
               {"reason", check.reason},
               {"runs", check.runs},
               {"outputs", list_of(check.outputs)},
               {"culprits", list_of(check.culprits)},
               {"notes", check.notes}};
  if (check.layers) {
    const auto& [layers, first_jump, unpaired] = *check.layers;
    json["layers"] = {
        {"first_jump", first_jump ? Json(*first_jump) : Json()}, {"unpaired", unpaired}, {"tensors", list_of(layers)}};
  }
  return json;
}

Json json_of(const RuleInfo& rule) {
  return {{"name", rule.name},
          {"family", rule.family},
          {"tier", rule.tier},
          {"summary", rule.summary},
          {"onnxsim_names", rule.onnxsim_names},
          {"rounds", rule.rounds},
          {"fuses_op", rule.fuses_op}};
}

template <class Item>
Json list_of(const std::vector<Item>& items) {
  Json list = Json::array();
  for (const Item& item : items) list.push_back(json_of(item));
  return list;
}

}  // namespace

std::string to_json(const CheckReport& report) { return json_of(report).dump(2) + '\n'; }

std::string to_json(const ModelInfo& info) {
  Json json = {{"ir_version", info.ir_version},
               {"opsets", object_of(info.opsets)},
               {"inputs", list_of(info.inputs)},
               {"outputs", list_of(info.outputs)}};
  json.update(json_of(info.summary));
  json["costliest_nodes"] = list_of(info.costliest_nodes);
  json["largest_weights"] = list_of(info.largest_weights);
  if (info.tensors) json["tensors"] = list_of(*info.tensors);
  if (info.target) json["target"] = json_of(*info.target);
  return json.dump(2) + '\n';
}

std::string to_json(const GraphDiff& diff) { return json_of(diff).dump(2) + '\n'; }

std::string to_json(const std::vector<RuleInfo>& rules) { return list_of(rules).dump(2) + '\n'; }

std::string to_json(const Report& report) {
  Json json = {{"before", json_of(report.before)},
               {"after", json_of(report.after)},
               {"rules_fired", object_of(report.rules_fired)},
               {"notes", report.notes}};
  if (report.is_cut) json["cut"] = true;
  if (report.check) json["check"] = json_of(*report.check);
  if (report.obstacles) json["obstacles"] = list_of(*report.obstacles);
  if (report.target) json["target"] = json_of(*report.target);
  if (report.diff) json["diff"] = json_of(*report.diff);
  return json.dump(2) + '\n';
}

}  // namespace onnxtrim
