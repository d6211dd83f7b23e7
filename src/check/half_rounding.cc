#include "check/half_rounding.h"

#include <utility>
#include <vector>

#include "edit/precision/retyping.h"
#include "infer/size_probe.h"
#include "ir/writable.h"
#include "ops/traits.h"

namespace onnxtrim {
namespace {

// The runtime merges two Casts that follow each other, but with its optimisations off it keeps the Identity.
void add_rounding(Model& model, Value value) {
  const Node before = value.producer()->next;
  const auto append = [&](Op op, Value input, Attributes attributes) {
    return model.add_output(model.add_node(before, op, {&input, 1}, std::move(attributes)), 0);
  };
  const std::vector<Use> uses = value->uses;
  const Value half = append(Op::Cast, value, {{"to", static_cast<int64_t>(ElementType::Float16)}});
  const Value rounded =
      append(Op::Cast, append(Op::Identity, half, {}), {{"to", static_cast<int64_t>(ElementType::Float)}});
  rounded->name = std::exchange(value->name, {});
  for (const auto& [node, slot] : uses) Model::set_input(node, slot, rounded);
}

}  // namespace

void round_as_gpu(Model& model, const ShouldCancel& should_cancel) {
  {
    const SizeProbe analysed(model, false, should_cancel);
    std::vector<Value> computed;
    for (const Node node : nodes_within(model.graph)) {
      if (only_moves(node) || node.is(Op::Constant) || !node.subgraphs().empty()) continue;
      for (const Value result : node.outputs()) {
        if (result.element_type() == ElementType::Float16) computed.push_back(result);
      }
    }
    widen(model, ElementType::Float16, {.precision = {.keeps_io_types = true}});
    for (const Value value : computed) {
      if (value.element_type() == ElementType::Float) add_rounding(model, value);
    }
  }
  make_writable(model);
}

}  // namespace onnxtrim
