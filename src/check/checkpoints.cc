#include "check/checkpoints.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <unordered_map>
#include <unordered_set>

#include "infer/size_probe.h"
#include "ir/describe.h"
#include "ir/liveness.h"
#include "ir/name_index.h"
#include "ir/writable.h"

namespace onnxtrim {
namespace {

// This bounds one trial, as each element is held several times over.
constexpr int64_t kMostCheckpointElements = int64_t{1} << 24;
constexpr int64_t kMostCheckpoints = 1024;
constexpr int64_t kAlwaysKept = 8;
constexpr int64_t kMostCheapElements = 4096;

NameIndex<Value> computed_by_name(Graph graph) {
  NameIndex<Value> by_name;
  for (const Node node : graph.nodes()) {
    for (const Value output : node.outputs()) {
      if (output) by_name.add(output);
    }
  }
  return by_name;
}

void add_checkpoint_output(Model& model, size_t index, Op op, Value value, ElementType type) {
  const Node node = model.add_node(model.graph->results, op, {&value, 1});
  Model::add_graph_output(model.graph, model.add_output(node, 0, checkpoint_output(index)),
                          {checkpoint_output(index), {TypeKind::Tensor, type}});
}

bool is_computed_float(Value value) {
  return is_float(value.element_type()) && !value.is_constant() && value.producer();
}

bool decides_itself(Node node) {
  const bool leaves_floats = node.is(Op::Cast) && !is_float(node.output().element_type());
  return (leaves_floats || has_trait(node.op(), kRanks | kJumps | kQuantizes)) &&
         std::ranges::any_of(node.inputs(), is_computed_float);
}

bool decides(Node node) {
  const auto has_decision = [](Graph graph) { return std::ranges::any_of(nodes_within(graph), decides_itself); };
  return decides_itself(node) || std::ranges::any_of(node.subgraphs(), has_decision);
}

bool may_correspond(Value a, Value b) {
  if (!is_computed_float(a) || !is_computed_float(b) || a.element_type() != b.element_type()) return false;
  const auto may_be_equal = [](Dim x, Dim y) { return !x.is_constant() || !y.is_constant() || x == y; };
  return a.shape() == nullptr || b.shape() == nullptr || std::ranges::equal(*a.shape(), *b.shape(), may_be_equal);
}

class Matcher {
 public:
  Matcher(Graph original, Graph other) : original_(original), by_name_(computed_by_name(other)) {
    for (const Node node : other.nodes()) {
      if (decides(node)) decisions_[node.op()].second.push_back(node);
    }
    for (const Node node : original.nodes()) {
      if (decides(node)) decisions_[node.op()].first.push_back(node);
    }
  }

  Checkpoints match() {
    Checkpoints found;
    for (const auto& [op, sides] : decisions_) {
      const auto& [own, others] = sides;
      found.has_decisions |= !own.empty();
      for (size_t index = 0; index < own.size(); ++index)
        match_inputs(own[index], own.size() == others.size() ? others[index] : Node());
    }
    found.before_decisions = affordable(matched_);
    for (const Node node : original_.nodes()) {
      for (const Value output : node.outputs()) {
        if (output) add(output, by_name_.find(output->name), {}, false);
      }
    }
    found.throughout = affordable(matched_);
    return found;
  }

 private:
  // Inputs are matched by name, or else by their place at the node that is as many of its kind into the other model.
  void match_inputs(Node node, Node partner) {
    const std::vector<Value> read = values_read_by(node);
    for (size_t slot = 0; slot < read.size(); ++slot) {
      if (!read[slot] || read[slot]->graph != original_) continue;
      const Value namesake = by_name_.find(read[slot]->name);
      const Value in_place = slot < node.inputs().size() ? partner.input(slot) : Value();
      const bool is_read_alike = namesake && std::ranges::any_of(namesake->uses, [&](const Use& use) {
                                   return use.node.is(node.op()) || use.node->graph != namesake->graph;
                                 });
      if (is_read_alike || !in_place) {
        add(read[slot], namesake, describe(node), is_read_alike);
      } else {
        add(read[slot], in_place, describe(node), node.is(Op::NonMaxSuppression));
      }
    }
  }

  void add(Value own, Value other, std::string step, bool is_binding) {
    if (!may_correspond(own, other) || own_ids_.contains(own->id) || !other_ids_.insert(other->id).second) return;
    own_ids_.insert(own->id);
    const std::optional<Ints> dims = own.static_dims();
    matched_.push_back({own->name, other->name, own.element_type(), std::move(step), is_binding,
                        dims && other.static_dims() ? checked_element_count(*dims) : std::nullopt});
  }

  Graph original_;
  NameIndex<Value> by_name_;  // The other model's.
  std::map<Op, std::pair<std::vector<Node>, std::vector<Node>>> decisions_;
  std::unordered_set<uint32_t> own_ids_, other_ids_;
  std::vector<Checkpoint> matched_;
};

InputSizes sizes_by_name(Graph graph, Graph original, const InputSizes& sizes) {
  std::unordered_map<std::string_view, Ints> named;
  for (size_t index = 0; index < sizes.size(); ++index) named[original->inputs[index]->name] = sizes[index];
  InputSizes result;
  for (const Value input : graph->inputs) result.push_back(named[input->name]);
  return result;
}

}  // namespace

Checkpoints find_checkpoints(Model original, Model other, const InputSizes& sizes, const ShouldCancel& should_cancel) {
  SizeProbe first(original, false, should_cancel), second(other, false, should_cancel);
  first.analyse(sizes);
  second.analyse(sizes_by_name(other.graph, original.graph, sizes));
  return Matcher(original.graph, other.graph).match();
}

std::vector<Checkpoint> affordable(const std::vector<Checkpoint>& checkpoints) {
  struct Allowance {
    int64_t count = 0, elements = 0, passed = 0;
  };
  std::map<std::pair<bool, bool>, Allowance> allowances;
  const auto allowance_of = [&](const Checkpoint& checkpoint) -> Allowance& {
    return allowances[{checkpoint.step.empty(), checkpoint.elements.value_or(1) <= kMostCheapElements}];
  };
  for (const Checkpoint& checkpoint : checkpoints) {
    Allowance& allowance = allowance_of(checkpoint);
    ++allowance.count;
    allowance.elements = saturating_add(allowance.elements, checkpoint.elements.value_or(1));
  }
  std::vector<Checkpoint> kept;
  for (const Checkpoint& checkpoint : checkpoints) {
    auto& [count, elements, passed] = allowance_of(checkpoint);
    const int64_t spacing = 1 + std::max(elements / kMostCheckpointElements, count / kMostCheckpoints);
    ++passed;
    if ((count - passed) % spacing == 0 || count <= kAlwaysKept) kept.push_back(checkpoint);
  }
  return kept;
}

std::string checkpoint_output(size_t index) { return fmt::format("onnxtrim.checkpoint.{}", index); }
std::string checkpoint_input(size_t index) { return checkpoint_output(index) + ".given"; }

Model with_checkpoints(Model model, const std::vector<Checkpoint>& checkpoints, std::string Checkpoint::* name,
                       Onward onward) {
  const Graph main = model.graph;
  NameIndex<Value> by_name = computed_by_name(main);
  for (size_t index = 0; index < checkpoints.size(); ++index) {
    const Value value = by_name.find(checkpoints[index].*name);
    if (onward == Onward::FromInputs) {
      const Value given = model.add_input(main, checkpoint_input(index));
      given->declared = Declaration{TypeKind::Tensor, checkpoints[index].type};
      for (const Use& use : std::vector(value->uses)) {
        if (use.node != main->results && use.node != main->pins) Model::set_input(use.node, use.slot, given);
      }
    }
    add_checkpoint_output(model, index, Op::Identity, value, checkpoints[index].type);
  }
  make_writable(model);
  return model;
}

Model with_checkpoint_shapes(Model model, const std::vector<Checkpoint>& checkpoints, std::string Checkpoint::* name) {
  NameIndex<Value> by_name = computed_by_name(model.graph);
  // ONNX Runtime starts from the last node that nothing reads. In this order it frees each tensor as it goes.
  for (size_t index = checkpoints.size(); index-- > 0;)
    add_checkpoint_output(model, index, Op::Shape, by_name.find(checkpoints[index].*name), ElementType::Int64);
  make_writable(model);
  return model;
}

}  // namespace onnxtrim
