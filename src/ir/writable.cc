#include "ir/writable.h"

#include <fmt/format.h>

#include <algorithm>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "ir/name_index.h"

namespace onnxtrim {
namespace {

constexpr int64_t kLargestCopiedConstant = 4096;

// Hands out each name once. Wanted names are claimed first, so that a made-up one never takes their place.
template <class Named>
class Names {
 public:
  explicit Names(size_t expected) : taken_(expected) {}

  bool claim(Named named) { return !named->name.empty() && taken_.add(named); }

  void invent(Named named, std::string_view fallback) {
    std::string& name = named->name;
    const std::string stem = name.empty() ? std::string(fallback) : name;
    int64_t& counter = counters_[stem];
    do {
      name = fmt::format("{}_{}", stem, counter++);
    } while (!claim(named));
  }

 private:
  NameIndex<Named> taken_;
  std::unordered_map<std::string, int64_t> counters_;
};

Value copy_for_output(Model& model, Graph graph, Value value) {
  if (value->origin == Origin::Initializer && !value->frozen && value->stored &&
      value->stored.byte_size() <= kLargestCopiedConstant) {
    return model.add_initializer(graph, {}, value->stored);
  }
  return model.add_output(model.add_node(graph->results, Op::Identity, {&value, 1}), 0);
}

void name_outputs(Model& model, Graph graph) {
  std::unordered_set<uint32_t> named;
  const auto has_its_name = [&](size_t slot) {
    const Value value = graph.outputs()[slot];
    return value->graph == graph && value->name == graph->output_info[slot].name;
  };
  for (size_t slot = 0; slot < graph.outputs().size(); ++slot) {
    if (has_its_name(slot)) named.insert(graph.outputs()[slot]->id);
  }
  // A model may list one output twice.
  std::unordered_map<std::string_view, Value> by_name;
  for (size_t slot = 0; slot < graph.outputs().size(); ++slot) {
    const std::string& name = graph->output_info[slot].name;
    Value value = graph.outputs()[slot];
    if (has_its_name(slot)) continue;
    if (const auto earlier = by_name.find(name); earlier != by_name.end() && !graph->owner) {
      value = earlier->second;
    } else if (value->graph != graph || value->origin == Origin::Input || value->frozen ||
               !named.insert(value->id).second) {
      value = copy_for_output(model, graph, value);
    }
    value->name = name;
    by_name.emplace(name, value);
    const Value former = graph.outputs()[slot];
    Model::set_input(graph->results, slot, value);
    if (former->origin == Origin::Initializer && !former.is_used()) former->stored = {};
  }
  for (const Value output : graph.outputs()) {
    if (output->origin != Origin::Input) output->declared.reset();
  }
}

void turn_initializers_into_nodes(Model& model, Graph body) {
  const Node first = body->first;
  for (const Value value : std::exchange(body->initializers, {})) {
    const Attribute data =
        value->stored ? Attribute{"value", value->stored} : Attribute{"sparse_value", value->stored_sparse};
    const Node constant = model.add_node(first, Op::Constant, {}, {data});
    Model::replace_uses(value, model.add_output(constant, 0, value->name));
  }
}

void name_values(const std::vector<Graph>& graphs) {
  // What the outside refers to comes first.
  std::vector<Value> values = graphs[0]->inputs;
  values.insert(values.end(), graphs[0].outputs().begin(), graphs[0].outputs().end());
  for (const Graph graph : graphs)
    values.insert(values.end(), graph->pins.inputs().begin(), graph->pins.inputs().end());
  for (const Graph graph : graphs) {
    values.insert(values.end(), graph->inputs.begin(), graph->inputs.end());
    values.insert(values.end(), graph->initializers.begin(), graph->initializers.end());
    for (const Node node : graph.nodes()) values.insert(values.end(), node.outputs().begin(), node.outputs().end());
  }
  std::erase(values, Value());

  Names<Value> names(values.size());
  std::vector<bool> seen;
  std::vector<Value> unnamed;
  for (const Value value : values) {
    if (seen.size() <= value->id) seen.resize(2 * size_t{value->id} + 1);
    if (!seen[value->id] && !names.claim(value)) unnamed.push_back(value);
    seen[value->id] = true;
  }
  for (const Value value : unnamed) {
    names.invent(value, value->producer ? fmt::format("{}_output", value->producer.op_type()) : "constant");
  }
  for (const Graph graph : graphs) {
    for (size_t slot = 0; slot < graph.outputs().size(); ++slot)
      graph->output_info[slot].name = graph.outputs()[slot]->name;
  }
}

void name_nodes(Graph root) {
  std::vector<Node> nodes = nodes_within(root);
  Names<Node> names(nodes.size());
  std::vector<Node> unnamed;
  std::ranges::copy_if(nodes, std::back_inserter(unnamed), [&](Node node) { return !names.claim(node); });
  for (const Node node : unnamed) names.invent(node, node.op_type());
}

}  // namespace

std::vector<Value> live_initializers(Graph graph) {
  std::vector<Value> values = graph->initializers;
  std::erase_if(values,
                [&](Value value) { return value->graph != graph || (!value->stored && !value->stored_sparse); });
  return values;
}

void for_each_stored_tensor(const Model& model, const std::function<void(const Tensor&)>& visit) {
  for (const Graph root : model.roots()) {
    for (const Graph graph : graphs_within(root)) {
      for (const Value value : live_initializers(graph)) {
        if (value->stored) visit(value->stored);
      }
      for (Node node = graph->first; node; node = node->next) {
        for (const Attribute& attribute : node->attributes) {
          if (const auto* tensor = std::get_if<Tensor>(&attribute.value)) visit(*tensor);
        }
      }
    }
  }
}

void make_writable(Model& model) {
  for (const Graph root : model.roots()) {
    const std::vector<Graph> graphs = graphs_within(root);
    for (const Graph graph : graphs) name_outputs(model, graph);
    for (const Graph graph : graphs) {
      graph->initializers = live_initializers(graph);
      // Before version 4, every initializer had to be an input.
      const auto is_unlisted = [](Value value) { return value->origin == Origin::Initializer; };
      if (std::ranges::any_of(graph->initializers, is_unlisted))
        model.ir_version = std::max<int64_t>(model.ir_version, 4);
    }
    if (root != model.graph) turn_initializers_into_nodes(model, root);
    name_values(graphs);
    name_nodes(root);
  }
}

}  // namespace onnxtrim
