#include "edit/declared.h"

namespace onnxtrim {

std::vector<DeclaredDim*> declared_dims(const Model& model, Declared where) {
  std::vector<DeclaredDim*> dims;
  const auto add = [&](Declaration& declared) {
    if (!declared.dims) return;
    for (DeclaredDim& dim : *declared.dims) dims.push_back(&dim);
  };
  const auto add_all = [&](const std::vector<Value>& values) {
    for (const Value value : values) {
      if (value && value->declared) add(*value->declared);
    }
  };
  for (const Graph graph : graphs_within(model.graph)) {
    if (graph != model.graph || where == Declared::Everywhere) add_all(graph->inputs);
    for (GraphOutput& output : graph->output_info) add(output.declared);
    for (const Node node : graph.nodes()) add_all(node.outputs());
  }
  return dims;
}

void forget_declared_sizes(const Model& model) {
  for (DeclaredDim* dim : declared_dims(model, Declared::BehindInputs)) dim->size = -1;
}

}  // namespace onnxtrim
