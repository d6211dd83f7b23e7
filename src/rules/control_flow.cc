// If, and what its branches hand out.
#include <algorithm>
#include <array>

#include "ir/writable.h"
#include "ops/contents.h"
#include "rewrite/emit.h"
#include "rules/families.h"

namespace onnxtrim {
namespace {

// Null unless it fits the node and nothing outside relies on its tensors' names.
Graph branch_of(Node node, bool condition) {
  const auto* branch = node.attribute<Graph>(condition ? "then_branch" : "else_branch");
  const bool fits = branch != nullptr && (*branch)->inputs.empty() && (*branch)->pins.inputs().empty() &&
                    branch->outputs().size() == node.outputs().size();
  return fits ? *branch : Graph();
}

Graph taken_branch(Node node) {
  const auto condition = node.is(Op::If) ? single_int(node.input(0)) : std::nullopt;
  return condition ? branch_of(node, *condition != 0) : Graph();
}

// Moves the branch's contents before the anchor. Decided Ifs within it are opened on the way, so a node moves once.
void lift_branch(Rewriter& rw, Graph branch) {
  for (const Value value : live_initializers(branch)) Model::move_initializer(value, rw.anchor()->graph);
  for (const Node node : branch.nodes()) {
    const Graph inner = taken_branch(node);
    if (!inner) {
      Model::move_node(node, rw.anchor());
      rw.adopt(node);
      continue;
    }
    lift_branch(rw, inner);
    for (size_t index = 0; index < node.outputs().size(); ++index) {
      if (node.output(index)) Model::replace_uses(node.output(index), inner.outputs()[index]);
    }
  }
  // After a plugin, the branch's word on its result is all that there is.
  for (size_t slot = 0; slot < branch.outputs().size(); ++slot) {
    const Value result = branch.outputs()[slot];
    const Declaration& declared = branch->output_info[slot].declared;
    if (result->producer && !result->declared && declared.kind != TypeKind::Unknown) result->declared = declared;
  }
}

Outcome inline_decided_if(Rewriter& rw, Node node) {
  const Graph branch = taken_branch(node);
  if (!branch) return kNoMatch;
  lift_branch(rw, branch);
  return rw.replace(node, branch.outputs());
}

constexpr auto kRules = std::to_array<Rule>({
    {"inline_decided_if",
     {Op::If},
     inline_decided_if,
     "If with a known condition -> that branch",
     0,
     "eliminate_if_with_const_cond"},
});

}  // namespace

std::span<const Rule> control_flow_rules() { return kRules; }

}  // namespace onnxtrim
