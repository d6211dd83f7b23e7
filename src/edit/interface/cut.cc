#include "edit/interface/cut.h"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>
#include <unordered_map>
#include <unordered_set>

#include "base/fail.h"
#include "base/nearest.h"
#include "edit/interface/interface.h"
#include "infer/analysis.h"
#include "ir/describe.h"
#include "ir/journal.h"
#include "ir/liveness.h"
#include "ir/writable.h"
#include "ops/traits.h"

namespace onnxtrim {
namespace {

std::vector<Value> values_of(Graph graph) {
  std::vector<Value> values = graph->inputs;
  std::ranges::copy(live_initializers(graph), std::back_inserter(values));
  for (const Node node : graph.nodes())
    std::ranges::copy_if(node.outputs(), std::back_inserter(values), [](Value value) { return bool(value); });
  return values;
}

[[noreturn]] void fail_for_missing(Graph main, const std::string& name) {
  const auto name_of_value = [](Value value) { return value->name; };
  for (const Graph graph : graphs_within(main) | std::views::drop(1)) {
    if (std::ranges::count(values_of(graph), name, name_of_value) == 0) continue;
    fail(ErrorKind::InvalidOption, "the tensor '{}' lies inside {}; a model is cut in its main graph only", name,
         describe(graph->owner));
  }
  for (const Node node : main.nodes()) {
    if (name.empty() || node->name != name || !node.output()) continue;
    fail(ErrorKind::InvalidOption, "'{}' is a node, not a tensor; its result is '{}'", name, node.output()->name);
  }
  const std::vector<Value> values = values_of(main);
  fail(ErrorKind::InvalidOption, "the model has no tensor '{}'{}", name,
       did_you_mean(name, values | std::views::transform(name_of_value)));
}

std::vector<Value> find_values(Graph main, const std::vector<std::string>& names) {
  std::unordered_map<std::string_view, Value> by_name;
  for (const Value value : values_of(main)) by_name.emplace(value->name, value);
  for (size_t slot = 0; slot < main.outputs().size(); ++slot)
    by_name.emplace(main->output_info[slot].name, main.outputs()[slot]);
  std::vector<Value> found;
  std::unordered_set<std::string_view> seen;
  for (const std::string& name : names) {
    if (!by_name.contains(name)) fail_for_missing(main, name);
    if (!seen.insert(name).second) fail(ErrorKind::InvalidOption, "the tensor '{}' is named twice", name);
    found.push_back(by_name[name]);
  }
  return found;
}

// A dim that equals one of an input takes its name.
DeclaredDim declared_dim(Dim dim, Graph main) {
  if (dim.is_constant()) return {dim.offset()};
  for (const Value input : main->inputs) {
    for (int64_t axis = 0; axis < input.rank(); ++axis) {
      if (provably_equal(input.dim(axis), dim)) return (*input->declared->dims)[axis];
    }
  }
  return {};
}

Declaration inferred_declaration(Value value) {
  const Type& type = value->type;
  Declaration declared = value->declared.value_or(Declaration());
  if (type.kind == TypeKind::Unknown || type.kind == TypeKind::Other || type.element == ElementType::Undefined) {
    if (declared.kind != TypeKind::Unknown) return declared;
    fail(ErrorKind::InvalidOption, "the type of '{}' cannot be inferred; declare it in the model's value_info",
         value->name);
  }
  declared.kind = type.kind;
  declared.element = type.element;
  if (value.shape() == nullptr) return declared;
  declared.dims.emplace();
  for (const Dim dim : *value.shape()) declared.dims->push_back(declared_dim(dim, value->graph));
  return declared;
}

// Otherwise the part before a cut would stay, only to be measured. What follows from the new inputs is still measured,
// since their sizes may yet be changed.
void store_known_measurements(Model& model, const std::vector<Value>& new_inputs) {
  std::vector<bool> follows(model.value_count());
  for (const Value input : new_inputs) follows[input->id] = true;
  const auto is_behind_cut = [&](Value value) { return value && value->id < follows.size() && follows[value->id]; };
  for (const Node node : model.graph.nodes()) {
    if (std::ranges::any_of(values_read_by(node), is_behind_cut)) {
      for (const Value output : node.outputs()) {
        if (output) follows[output->id] = true;
      }
    } else if (const Value size = node.output(); reads_only_shape(node) && size.is_constant()) {
      Model::replace_uses(size, model.add_initializer(model.graph, size->name, size.constant()));
    }
  }
}

void retire(Value input) {
  input->stored = {};
  input->stored_sparse = {};
}

}  // namespace

std::optional<std::string> unranked_end(const Model& model) {
  const auto lacks_rank = [](const Declaration& declared) {
    return declared.kind == TypeKind::Tensor && !declared.dims;
  };
  for (const Value input : model.graph->inputs) {
    if (input->declared && lacks_rank(*input->declared)) return input->name;
  }
  for (const GraphOutput& output : model.graph->output_info) {
    if (lacks_rank(output.declared)) return output.name;
  }
  return std::nullopt;
}

void refuse_unranked_cut(const std::string& name, const Options& options) {
  const bool is_input = std::ranges::count(options.new_inputs, name) > 0;
  fail(ErrorKind::InvalidOption, "the rank of '{}' cannot be inferred, and ONNX asks for it at a cut; {}", name,
       is_input ? fmt::format("give it with {}", options.spell("--overwrite-input-shape"))
                : "declare it in the model's value_info, or pin what it depends on");
}

void cut_outputs(Model& model, const Options& options) {
  const Graph main = model.graph;
  const std::vector<Value> values = find_values(main, options.new_outputs);
  std::vector<GraphOutput> outputs;
  {
    Schemas schemas(model);
    const Analysis analysis(model, schemas, options);
    for (size_t index = 0; index < values.size(); ++index) {
      const std::string& name = options.new_outputs[index];
      const auto earlier = std::ranges::find(main->output_info, name, &GraphOutput::name);
      outputs.push_back(earlier != main->output_info.end() ? *earlier
                                                           : GraphOutput{name, inferred_declaration(values[index])});
    }
  }
  Model::set_inputs(main->results, values);
  main->output_info = std::move(outputs);
}

std::vector<std::string> cut_inputs(Model& model, const Options& options) {
  const Graph main = model.graph;
  const std::vector<Value> old_inputs = main->inputs;
  std::vector<Value> inputs = find_values(main, options.new_inputs);
  if (!inputs.empty()) {
    std::vector<Declaration> declarations;
    Schemas schemas(model);
    const Analysis analysis(model, schemas, options);
    for (const Value value : inputs)
      declarations.push_back(value->origin == Origin::Input ? Declaration() : inferred_declaration(value));
    for (size_t index = 0; index < inputs.size(); ++index) {
      const Value value = inputs[index];
      if (value->origin == Origin::Input) continue;
      inputs[index] = model.add_input(main, options.new_inputs[index]);
      inputs[index]->declared = std::move(declarations[index]);
      Model::replace_uses(value, inputs[index]);
      retire(value);
    }
    store_known_measurements(model, inputs);
  }
  erase_unneeded_nodes(model);

  std::vector<std::string> also_needed;
  for (const Value input : old_inputs) {
    if (std::ranges::count(inputs, input) > 0) continue;
    if (!input.is_used()) {
      retire(input);
      continue;
    }
    inputs.push_back(input);
    if (!options.new_inputs.empty() && !has_default(input)) also_needed.push_back(input->name);
  }
  main->inputs = std::move(inputs);
  for (const Value weight : main->initializers) {
    if (weight->origin == Origin::Initializer && !weight.is_used()) retire(weight);
  }
  close_change(model, "the cut");
  return also_needed;
}

}  // namespace onnxtrim
