#include "edit/interface/interface.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <optional>
#include <ranges>
#include <unordered_set>
#include <utility>

#include "base/fail.h"
#include "base/nearest.h"
#include "infer/declarations.h"

namespace onnxtrim {
namespace {

template <class Range>
std::string quote_names(Range&& names) {
  constexpr int kMostShown = 12;
  std::string text;
  int count = 0;
  for (const std::string& name : names) {
    if (++count > kMostShown) return text + ", ...";
    text += fmt::format("{}'{}'", count > 1 ? ", " : "", name);
  }
  return count > 0 ? text : "none";
}

void require_valid_size(int64_t size) {
  if (size < 0 || size > kLargestDim)
    fail(ErrorKind::InvalidOption, "{} is no valid size: a dim lies between 0 and {}", size, kLargestDim);
}

}  // namespace

Value find_input(const Model& model, const std::string& name) {
  std::vector<Value> fed;
  for (const Value input : model.graph->inputs) {
    if (input->name == name) return input;
    if (!has_default(input)) fed.push_back(input);
  }
  if (name.empty() && fed.size() == 1) return fed[0];
  const auto all_names = fed | std::views::transform([](Value input) { return input->name; });
  const std::string names = quote_names(all_names);
  if (name.empty())
    fail(ErrorKind::InvalidOption, "a shape needs its input's name, as in NAME:1,3,224,224; the inputs are {}", names);
  fail(ErrorKind::InvalidOption, "the model has no input '{}'{}; its inputs are {}", name,
       did_you_mean(name, all_names), names);
}

std::vector<DimChange> pin_input_shape(Value input, const InputShape& shape) {
  if (!input->declared || input->declared->kind != TypeKind::Tensor)
    fail(ErrorKind::InvalidOption, "input '{}' is not a tensor", input->name);
  std::optional<std::vector<DeclaredDim>>& dims = input->declared->dims;
  if (!dims) dims.emplace(shape.dims.size());
  if (dims->size() != shape.dims.size()) {
    fail(ErrorKind::InvalidOption, "input '{}' has {} dims, but the shape given for it has {}", input->name,
         dims->size(), shape.dims.size());
  }
  std::vector<DimChange> changes;
  for (int64_t axis = 0; axis < std::ssize(*dims); ++axis) {
    const int64_t from = (*dims)[axis].size, to = shape.dims[axis];
    if (to <= 0) continue;
    require_valid_size(to);
    // Some exporters write 0 for a dynamic dim.
    if (from > 0) {
      changes.push_back({input, axis, from, to});
    } else {
      (*dims)[axis] = {to};
    }
  }
  return changes;
}

void pin_named_dims(Model& model, const std::vector<DimValue>& values) {
  if (values.empty()) return;
  std::map<std::string, std::vector<DeclaredDim*>> dims;
  for (const Value input : model.graph->inputs) {
    for (DeclaredDim& dim : declared_dims(input)) {
      if (!dim.name.empty()) dims[dim.name].push_back(&dim);
    }
  }
  // Formulas have names of their own for dims without a name, or with one that is no identifier.
  Algebra algebra;
  const std::vector<Type> types = input_types(model.graph, algebra, true);
  for (size_t slot = 0; slot < types.size(); ++slot) {
    const std::optional<Shape>& shape = types[slot].shape;
    for (size_t axis = 0; shape && axis < shape->size(); ++axis) {
      DeclaredDim& dim = declared_dims(model.graph->inputs[slot])[axis];
      if (dim.size >= 0) continue;
      const std::string name = (*shape)[axis].to_string();
      if (name != dim.name) dims[name].push_back(&dim);
    }
  }
  const auto names = std::views::keys(dims);
  for (const auto& [name, size] : values) {
    require_valid_size(size);
    if (!dims.contains(name))
      fail(ErrorKind::InvalidOption, "no input has a dim '{}'{}; the named dims are {}", name,
           did_you_mean(name, names), quote_names(names));
    // The first size that is given for a name counts.
    for (DeclaredDim* dim : std::exchange(dims[name], {})) *dim = {size};
  }
}

void drop_outputs(Model& model, const std::vector<std::string>& names) {
  if (names.empty()) return;
  const Graph graph = model.graph;
  const std::vector<GraphOutput> outputs = std::exchange(graph->output_info, {});
  const auto all_names = outputs | std::views::transform(&GraphOutput::name);
  const std::unordered_set<std::string_view> present(all_names.begin(), all_names.end()),
      dropped(names.begin(), names.end());
  for (const std::string& name : names) {
    if (!present.contains(name))
      fail(ErrorKind::InvalidOption, "the model has no output '{}'{}; its outputs are {}", name,
           did_you_mean(name, all_names), quote_names(all_names));
  }
  const std::vector<Value> values(graph.outputs().begin(), graph.outputs().end());
  Model::set_inputs(graph->results, {});
  for (size_t slot = 0; slot < values.size(); ++slot) {
    if (!dropped.contains(outputs[slot].name)) Model::add_graph_output(graph, values[slot], outputs[slot]);
  }
  if (graph.outputs().empty()) fail(ErrorKind::InvalidOption, "dropping these outputs would leave the model with none");
}

}  // namespace onnxtrim
