// Forms that ONNX Runtime runs faster than the ones that it would make by itself.
#include "rewrite/emit.h"
#include "rules/families.h"

namespace onnxtrim {
namespace {

// ONNX Runtime makes SkipLayerNormalization of such an Add, which takes six times as long on a CPU. It leaves a Sum be.
// Needs: float32, since a model in float16 is meant for a GPU, and what that fusion needs.
RULE(avoid_skip_layer_norm, "LayerNormalization(Add) -> LayerNormalization(Sum)", .roots = {Op::LayerNormalization},
     .flags = kByName | kLate);
Outcome avoid_skip_layer_norm(Rewriter& rw, Node norm) {
  const Node add = norm.input(0).single_use_producer(Op::Add);
  if (!add || add.input(0).rank() != 3 || add.input(1).rank() != 3) return kNoMatch;
  if (add.output().element_type() != ElementType::Float) return kNoMatch;
  return rw.replace(add, rw.emit(Op::Sum, add.inputs()));
}

}  // namespace

std::span<const Rule> runtime_speed_rules() { return kRuleTable<avoid_skip_layer_norm_rule>; }

}  // namespace onnxtrim
