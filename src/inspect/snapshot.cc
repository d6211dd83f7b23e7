#include "inspect/snapshot.h"

#include <fmt/format.h>

#include <algorithm>
#include <span>
#include <unordered_map>

#include "base/printable.h"
#include "inspect/wording.h"
#include "ir/writable.h"

namespace onnxtrim {
namespace {

std::vector<std::string> names_of(const std::vector<Value>& values) {
  std::vector<std::string> names;
  for (const Value value : values) names.push_back(value ? printable(value->name) : "");
  while (!names.empty() && names.back().empty()) names.pop_back();
  return names;
}

Tensor stored_data(Value value) {
  const Tensor* data = value.producer(Op::Constant).attribute<Tensor>("value");
  return data != nullptr ? *data : value->stored;
}

void record_values(Graph graph, const std::string& path, Snapshot& snapshot) {
  std::unordered_map<uint32_t, const Declaration*> outputs;
  for (size_t slot = 0; slot < graph.outputs().size(); ++slot)
    outputs[graph.outputs()[slot]->id] = &graph->output_info[slot].declared;
  const auto record = [&](Value value) {
    if (!value) return;
    Snapshot::ValueState state{{path, printable(value->name)}, {}, {}, stored_data(value), value->stored_sparse};
    if (value->origin == Origin::Input) state.input_type = format_type(value->declared.value_or(Declaration()));
    if (const auto output = outputs.find(value->id); output != outputs.end())
      state.output_type = format_type(*output->second);
    snapshot.values.push_back(std::move(state));
  };
  std::ranges::for_each(graph->inputs, record);
  for (const Value value : live_initializers(graph)) {
    if (value->origin != Origin::Input) record(value);
  }
  for (const Node node : graph.nodes()) std::ranges::for_each(node.outputs(), record);
}

// `indices` has, by its id, the place in the snapshot of each node so far.
void record_graph(Graph graph, const std::string& path, std::vector<size_t>& indices, Snapshot& snapshot) {
  record_values(graph, path, snapshot);
  for (const Node node : graph.nodes()) {
    std::string op_type(node.op_type());
    if (!node->domain.empty()) op_type = fmt::format("{}.{}", node->domain, op_type);
    if (!node->overload.empty()) op_type += ':' + node->overload.str();
    Snapshot::NodeState state{
        {path, printable(op_type), printable(node->name), names_of(node.inputs()), names_of(node.outputs())}};
    for (const Value input : std::span(node.inputs()).first(state.entry.inputs.size())) {
      Snapshot::Operand& operand = state.operands.emplace_back();
      if (input) operand.data = stored_data(input);
      if (input.producer()) operand = {indices[input.producer()->id], input->index, operand.data};
    }
    indices[node->id] = snapshot.nodes.size();
    const std::string owner = state.entry.outputs.empty() ? state.entry.name : state.entry.outputs[0];
    std::vector<std::pair<Graph, std::string>> bodies;
    for (const Attribute& attribute : node->attributes) {
      if (const auto* body = std::get_if<Graph>(&attribute.value)) {
        bodies.emplace_back(*body, attribute.name);
      } else if (const auto* list = std::get_if<std::vector<Graph>>(&attribute.value)) {
        for (size_t index = 0; index < list->size(); ++index)
          bodies.emplace_back((*list)[index], fmt::format("{}[{}]", attribute.name, index));
      } else {
        state.attributes.push_back(attribute);
      }
    }
    // The order of a body's inputs and outputs is part of what its node does.
    for (const auto& [body, name] : bodies) {
      state.attributes.push_back({name + " inputs", names_of(body->inputs)});
      state.attributes.push_back({name + " outputs", names_of(body.outputs())});
    }
    snapshot.nodes.push_back(std::move(state));
    for (const auto& [body, name] : bodies)
      record_graph(body, fmt::format("{}{}{}.{}", path, path.empty() ? "" : " > ", owner, printable(name)), indices,
                   snapshot);
  }
}

}  // namespace

Snapshot take_snapshot(const Model& model) {
  Snapshot snapshot;
  std::vector<size_t> indices(model.node_count());
  record_graph(model.graph, "", indices, snapshot);
  for (const Function& function : model.functions) {
    const std::string overload = function.overload.empty() ? "" : ':' + function.overload;
    record_graph(function.body, printable(fmt::format("function {}.{}{}", function.domain, function.name, overload)),
                 indices, snapshot);
  }
  return snapshot;
}

}  // namespace onnxtrim
