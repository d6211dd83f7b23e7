#include "check/data_flow.h"

namespace onnxtrim {
namespace {

void append_values(Graph graph, std::vector<Value>& values) {
  values.insert(values.end(), graph->inputs.begin(), graph->inputs.end());
  for (const Node node : graph.nodes()) {
    for (const Graph inner : node.subgraphs()) append_values(inner, values);
    values.insert(values.end(), node.outputs().begin(), node.outputs().end());
  }
}

}  // namespace

std::vector<Value> values_in_order(Graph main) {
  std::vector<Value> values;
  append_values(main, values);
  std::erase(values, Value());
  return values;
}

std::vector<Value> sources_of(Value value) {
  const Node producer = value.producer(), node = producer ? producer : value->graph->owner;
  if (!node || has_trait(node.op(), kReadsShape)) return {};
  std::vector<Value> sources = node.inputs();
  if (producer) {
    for (const Graph inner : node.subgraphs())
      sources.insert(sources.end(), inner.outputs().begin(), inner.outputs().end());
  }
  std::erase(sources, Value());
  return sources;
}

}  // namespace onnxtrim
