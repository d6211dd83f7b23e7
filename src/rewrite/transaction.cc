#include "rewrite/transaction.h"

#include <algorithm>
#include <ranges>

#include "ir/cloner.h"
#include "ir/journal.h"
#include "ir/writable.h"

namespace onnxtrim {
namespace {

// Dropping a use has put the list's last one in its place, which this reverses.
void restore_input(Node node, size_t slot, Value value, uint32_t use_index) {
  Model::set_input(node, slot, value);
  if (!value) return;
  Use &restored = value->uses[use_index], &last = value->uses.back();
  std::swap(restored.node->use_indices[restored.slot], last.node->use_indices[last.slot]);
  std::swap(restored, last);
}

void number_outputs(Node node) {
  for (uint32_t index = 0; index < node.outputs().size(); ++index) {
    if (node.output(index)) node.output(index)->index = index;
  }
}

}  // namespace

void Transaction::keep() {
  undo_log_.clear();
  let_go_.clear();
  inferred_.clear();
  copies_.clear();
}

bool Transaction::undo() {
  if (undo_log_.empty()) return false;
  for (const auto& inverse : std::views::reverse(undo_log_)) inverse();
  keep();
  return true;
}

void Transaction::undo_to(size_t length) {
  for (; undo_log_.size() > length; undo_log_.pop_back()) undo_log_.back()();
}

template <class Field>
void Transaction::log_field(Field& field) {
  log([&field, before = field] { field = before; });
}

void Transaction::log_facts(const Values& values) {
  for (const Value value : values) {
    if (!value) continue;
    log_field(value->type);
    log_field(value->contents);
  }
}

void Transaction::log_new_node(Node node) {
  log([node] { Model::erase_node(node); });
}

void Transaction::resize_inputs(Node node, size_t count) {
  const auto resize = [node](size_t size) {
    node->inputs.resize(size);
    node->use_indices.resize(size);
  };
  log([resize, before = node.inputs().size()] { resize(before); });
  resize(count);
}

void Transaction::connect(Node node, size_t slot, Value value) {
  if (slot >= node.inputs().size()) resize_inputs(node, slot + 1);
  log([=, before = node.input(slot), index = node->use_indices[slot]] { restore_input(node, slot, before, index); });
  Model::set_input(node, slot, value);
}

void Transaction::connect_all(Node node, const Values& inputs) {
  for (size_t slot = 0; slot < node.inputs().size(); ++slot) connect(node, slot, {});
  resize_inputs(node, inputs.size());
  for (size_t slot = 0; slot < inputs.size(); ++slot) connect(node, slot, inputs[slot]);
}

void Transaction::move_uses(Value from, Value to) {
  for (const Use use : std::vector(from->uses)) connect(use.node, use.slot, to);
}

void Transaction::move_uses(Node from, const Values& to) {
  for (const Value output : from.outputs()) {
    if (output) move_uses(output, to[output->index]);
  }
}

void Transaction::succeed(Value old_value, Value heir) {
  log_field(heir->name);
  log_field(heir->declared);
  log_facts({heir});
  hand_over(old_value, heir);
  heir->type = old_value->type;
  heir->contents = old_value->contents;
  move_uses(old_value, heir);
}

void Transaction::move_node(Node node, Node before) {
  log([node, next = node->next] { Model::move_node(node, next); });
  Model::move_node(node, before);
}

void Transaction::take_out(Node node) {
  connect_all(node, {});
  log_facts(node.outputs());
  log_field(node->attributes);
  // An erased node still points at its neighbours.
  log([node] {
    node->erased = false;
    Model::move_node(node, node->next);
  });
  Model::erase_node(node);
}

void Transaction::remove_node(Node node) {
  std::ranges::copy(node.inputs(), std::back_inserter(let_go_));
  take_out(node);
}

void Transaction::move_initializer(Value value, Graph to) {
  if (value->graph == to) return;
  log([value, to, from = value->graph] {
    const auto entry = std::ranges::find(to->initializers.rbegin(), to->initializers.rend(), value);
    to->initializers.erase(std::next(entry).base());
    value->graph = from;
  });
  Model::move_initializer(value, to);
}

void Transaction::infer(Node node) {
  if (analysis_ == nullptr) return;
  log_facts(node.outputs());
  for (const Graph subgraph : node.subgraphs()) {
    for (const Graph nested : graphs_within(subgraph)) log_facts(nested->inputs);
    for (const Node inner : nodes_within(subgraph)) log_facts(inner.outputs());
  }
  analysis_->update(inferred_.emplace_back(node));
}

Value Transaction::add_output(Node node, size_t index) {
  log([node, index, before = node.output(index), count = node.outputs().size()] {
    node->outputs[index] = before;
    node->outputs.resize(count);
  });
  return model_.add_output(node, index);
}

void Transaction::remove_outputs(Node node, const Selection& selection) {
  if (Journal* journal = model_.journal()) journal->on_outputs_changed(node);
  log([node] { number_outputs(node); });
  log_field(node->outputs);
  node->outputs = without_selected(node.outputs(), selection);
  number_outputs(node);
}

void Transaction::set_result(Graph body, size_t slot, Value value, std::string name) {
  GraphOutput info{std::move(name), {TypeKind::Tensor, value.element_type()}};
  if (slot == body->output_info.size()) {
    log([body] { body->output_info.pop_back(); });
    body->output_info.push_back(std::move(info));
  } else {
    log([body, slot, before = body->output_info[slot]] { body->output_info[slot] = before; });
    body->output_info[slot] = std::move(info);
  }
  connect(body->results, slot, value);
}

void Transaction::remove_results(Graph body, const Selection& selection, size_t offset) {
  for (size_t index = 0; index < selection.size(); ++index) {
    if (selection[index]) let_go_.push_back(body.outputs()[offset + index]);
  }
  connect_all(body->results, without_selected(body.outputs(), selection, offset));
  log_field(body->output_info);
  body->output_info = without_selected(body->output_info, selection, offset);
}

void Transaction::remove_parameters(Graph body, const Selection& selection, size_t offset) {
  log_field(body->inputs);
  body->inputs = without_selected(body->inputs, selection, offset);
}

void Transaction::hoist(Node node) {
  const Node owner = node->graph->owner;
  for (const Value input : node.inputs()) {
    if (input && input->graph == node->graph) move_initializer(input, owner->graph);
  }
  move_node(node, owner);
  // What the body taught about these values holds only where the body runs.
  log_facts(node.outputs());
  for (const Value output : node.outputs()) {
    if (!output) continue;
    output->type = {};
    output->contents = {};
  }
  infer(node);
}

void Transaction::hoist_initializers(Graph body) {
  for (const Value value : live_initializers(body)) move_initializer(value, anchor()->graph);
}

void Transaction::inline_branch(Graph branch) {
  hoist_initializers(branch);
  for (const Node node : branch.nodes()) {
    // Decided Ifs are opened on the way, so that a node moves once. Without inference, a condition may be out of date.
    if (const Graph inner = analysis_ != nullptr ? taken_branch(node) : Graph()) {
      inline_branch(inner);
      move_uses(node, inner.outputs());
    } else {
      move_node(node, anchor());
      infer(node);
    }
  }
  // After a plugin, the branch's word on its result is all that there is.
  for (size_t slot = 0; slot < branch.outputs().size(); ++slot) {
    const Value result = branch.outputs()[slot];
    const Declaration& declared = branch->output_info[slot].declared;
    if (!result->producer || result->declared || declared.kind == TypeKind::Unknown) continue;
    log_field(result->declared);
    result->declared = declared;
  }
}

Expansion Transaction::copy_body(Graph body, const Values& arguments) {
  Cloner cloner(model_);
  for (const Value value : live_initializers(body)) cloner.bind(value, value);
  for (size_t slot = 0; slot < arguments.size(); ++slot) cloner.bind(body->inputs[slot], arguments[slot]);
  Values results = cloner.copy(body, anchor());
  adopt_copies(cloner.nodes());
  for (const Node copy : cloner.nodes()) {
    if (copy->graph == anchor()->graph) infer(copy);
  }
  return {cloner.nodes(), std::move(results)};
}

void Transaction::adopt_copies(std::span<const Node> copies) {
  for (const Node copy : copies) {
    if (copy->graph == anchor()->graph) log_new_node(copies_.emplace_back(copy));
  }
}

}  // namespace onnxtrim
