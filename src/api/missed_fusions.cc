#include "api/missed_fusions.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <optional>
#include <string>
#include <utility>

#include "api/pipeline.h"
#include "edit/opset/runtime_notes.h"
#include "onnx/reader.h"
#include "onnxtrim/error.h"
#include "onnxtrim/extensions.h"
#include "target/choice.h"

namespace onnxtrim {
namespace {

// By their first opsets.
constexpr std::array kFusedOps = {
    Op::HardSwish,        Op::LayerNormalization, Op::Mish,      Op::Gelu, Op::GroupNormalization,
    Op::RMSNormalization, Op::RotaryEmbedding,    Op::Attention, Op::Swish};

int64_t count_of(Op op, const Model& model) {
  return std::ranges::count_if(nodes_within(model.graph), [&](Node node) { return node.is(op); });
}

// Those that ONNX Runtime's own operators compute instead.
int64_t count_of_stand_ins(Op op, const Model& model) {
  const std::string_view name = op == Op::Attention ? "MultiHeadAttention" : name_of(op);
  return std::ranges::count_if(nodes_within(model.graph),
                               [&](Node node) { return node->domain == "com.microsoft" && node.op_type() == name; });
}

// There is none if the model cannot be brought to these options.
std::optional<Model> result_with(Options options, const ModelInput& input, PipelineLog* log = nullptr) {
  Extensions extensions = options.extensions != nullptr ? *options.extensions : Extensions();
  extensions.rewriter = {};
  options.extensions = &extensions;
  options.profiler = nullptr;
  options.verify_edits = false;
  try {
    Model model = read_model(input, options.should_cancel).model;
    PipelineLog written = run_pipeline(model, input, options, chosen_target(options));
    if (log != nullptr) *log = std::move(written);
    return model;
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::InvalidOption) throw;
    return std::nullopt;
  }
}

void add_those_of_later_opsets(const Model& result, const ModelInput& input, const Options& options,
                               std::vector<Obstacle>& obstacles) {
  Options later = options;
  later.target_opset.reset();
  const int newest = first_opset(kFusedOps.back());
  later.target_opset = std::min(newest, chosen_target(later).max_opset.value_or(newest));
  const int opset = result.graph->opset;
  PipelineLog log;
  const std::optional<Model> fused = opset < *later.target_opset ? result_with(later, input, &log) : std::nullopt;
  if (!fused) return;
  const auto would_not_load = [&](int needed) {
    later.target_opset = needed;
    const std::optional<Model> model = result_with(later, input);
    return !model || note_missing_kernels(*model).size() > note_missing_kernels(result).size();
  };
  const bool loses_kernels = note_missing_kernels(*fused).size() > note_missing_kernels(result).size();
  const size_t earlier = obstacles.size();
  for (const Op op : kFusedOps) {
    if (first_opset(op) <= opset) continue;
    const int64_t count = count_of(op, *fused) + count_of_stand_ins(op, *fused) - count_of_stand_ins(op, result);
    if (count < 1 || (loses_kernels && would_not_load(first_opset(op)))) continue;
    const std::string needed = std::to_string(first_opset(op));
    obstacles.push_back(
        {count,
         fmt::format("{} is written out in {} place{}, since opset {} lacks it. {} fuses it.", name_of(op), count,
                     count == 1 ? "" : "s", opset, options.spell("--target-opset " + needed)),
         {"--target-opset", needed}});
    if (options.target_opset) obstacles.back().drop = {"--target-opset"};
  }
  if (obstacles.size() == earlier) return;
  // A rule's own complaint about the opset tells the same without the remedy.
  for (const auto& fired : log.rules_fired) {
    std::erase_if(obstacles, [&](const Obstacle& one) {
      return one.text.starts_with(fired.first + " leaves ") && one.text.find("this opset") != std::string::npos;
    });
  }
}

void add_attention_for_runtime(const Model& result, const ModelInput& input, const Options& options,
                               std::vector<Obstacle>& obstacles) {
  const int64_t softmaxes = count_of(Op::Softmax, result);
  if (softmaxes == 0 || has_target(options)) return;
  Options targeted = options;
  targeted.converter = "onnxruntime";
  const std::optional<Model> fused = result_with(targeted, input);
  const int64_t count = fused ? softmaxes - count_of(Op::Softmax, *fused) : 0;
  if (count < 1) return;
  obstacles.push_back({count,
                       fmt::format("Attention is written out in {} place{}. {} fuses it, for that runtime.", count,
                                   count == 1 ? "" : "s", options.spell("--for onnxruntime")),
                       {"--for", targeted.converter}});
}

}  // namespace

void add_missed_fusions(const Model& result, const ModelInput& input, const Options& options,
                        std::vector<Obstacle>& obstacles) {
  if (!options.fused_ops) return;
  add_those_of_later_opsets(result, input, options, obstacles);
  add_attention_for_runtime(result, input, options, obstacles);
}

}  // namespace onnxtrim
