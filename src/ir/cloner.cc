#include "ir/cloner.h"

#include "ir/journal.h"
#include "ir/writable.h"

namespace onnxtrim {

void forget_unconfirmed_sizes(Declaration& declared, const Type& inferred) {
  for (size_t axis = 0; declared.dims && axis < declared.dims->size(); ++axis) {
    int64_t& size = (*declared.dims)[axis].size;
    const bool is_confirmed = inferred.shape && axis < inferred.shape->size() && (*inferred.shape)[axis] == size;
    if (!is_confirmed) size = -1;
  }
}

Value Cloner::copy_of(Value original) const {
  const auto found = copies_.find(original.operator->());
  return found != copies_.end() ? found->second : original;
}

void Cloner::adopt(Value original, Value copy) {
  copy->frozen = original->frozen;
  copy->stored = original->stored;
  copy->stored_sparse = original->stored_sparse;
  copy->stored_rest = original->stored_rest;
  copy->declared = original->declared;
  // The copy has other arguments than those for which its sizes were declared.
  if (copy->declared && copy->producer) forget_unconfirmed_sizes(*copy->declared, original->type);
  bind(original, copy);
}

std::vector<Value> Cloner::copy(Graph from, Node before) {
  for (const Value value : live_initializers(from)) {
    const auto bound = copies_.find(value.operator->());
    const bool is_shared = bound != copies_.end() && bound->second == value;
    if (value->origin == Origin::Initializer && !is_shared)
      adopt(value, model_.add_initializer(before->graph, value->name, {}));
  }
  for (const Node node : from.nodes()) copy_node(node, before);
  std::vector<Value> outputs = from.outputs();
  for (Value& output : outputs) output = copy_of(output);
  return outputs;
}

void Cloner::copy_node(Node original, Node before) {
  std::vector<Value> inputs = original.inputs();
  for (Value& input : inputs) input = copy_of(input);
  const Node node = nodes_.emplace_back(model_.add_node(before, original.op(), inputs));
  node->name = original->name;
  node->op_type = original->op_type;
  node->domain = original->domain;
  node->overload = original->overload;
  node->rest = original->rest;
  if (Journal* journal = original->graph->journal; journal != nullptr && journal == model_.journal())
    journal->on_copied(original, node);
  for (const Attribute& given : original->attributes) {
    const bool is_opaque = std::holds_alternative<OpaqueAttribute>(given.value);
    std::optional<Attribute> attribute = resolve_ && is_opaque ? resolve_(given) : given;
    if (!attribute) continue;
    if (auto* one = std::get_if<Graph>(&attribute->value)) *one = copy_subgraph(*one, node);
    if (auto* many = std::get_if<std::vector<Graph>>(&attribute->value)) {
      for (Graph& graph : *many) graph = copy_subgraph(graph, node);
    }
    node->attributes.push_back(std::move(*attribute));
  }
  node->outputs.resize(original.outputs().size());
  for (const Value output : original.outputs()) {
    if (output) adopt(output, model_.add_output(node, output->index, output->name));
  }
}

Graph Cloner::copy_subgraph(Graph from, Node owner) {
  const Graph graph = model_.add_subgraph(owner);
  graph->name = from->name;
  graph->rest = from->rest;
  for (const Value input : from->inputs) {
    adopt(input, model_.add_input(graph, input->name));
    if (has_default(input)) graph->initializers.push_back(graph->inputs.back());
  }
  const std::vector<Value> outputs = copy(from, graph->results);
  for (size_t slot = 0; slot < outputs.size(); ++slot) {
    GraphOutput info = from->output_info[slot];
    const Value result = from.outputs()[slot];
    if (owner.is(Op::If) && result.producer() && result.producer().is(Op::Unknown))
      forget_unconfirmed_sizes(info.declared, result->type);
    Model::add_graph_output(graph, outputs[slot], std::move(info));
  }
  return graph;
}

}  // namespace onnxtrim
