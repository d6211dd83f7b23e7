#include "inspect/drawing.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <unordered_map>

#include "base/printable.h"
#include "inspect/meter.h"
#include "inspect/wording.h"
#include "onnx/metadata.h"
#include "ops/contents.h"
#include "target/breach.h"

namespace onnxtrim {
namespace {

constexpr int64_t kMostDrawnElements = 8;
constexpr size_t kLongestDrawnFormula = 120;

// PyTorch writes ['', 'layers.0', 'layers.0.mlp', 'gelu'] for what we call layers.0/mlp.
std::string scope_from_modules(std::string_view list) {
  std::vector<std::string_view> modules;
  for (size_t open = list.find('\''); open != std::string_view::npos;) {
    const size_t close = list.find('\'', open + 1);
    if (close == std::string_view::npos) break;
    modules.push_back(list.substr(open + 1, close - open - 1));
    open = list.find('\'', close + 1);
  }
  // Only a list that starts at the root names modules. Its last entry is the node itself.
  if (modules.empty() || !modules[0].empty()) return {};
  std::vector<std::string_view> steps;
  for (size_t depth = 1; depth + 1 < modules.size(); ++depth) {
    const std::string prefix = fmt::format("{}.", modules[depth - 1]);
    steps.push_back(modules[depth].substr(modules[depth].starts_with(prefix) ? prefix.size() : 0));
  }
  return fmt::format("{}", fmt::join(steps, "/"));
}

std::string name_scope_of(Node node) {
  if (const auto modules = find_metadata(node, "pkg.torch.onnx.name_scopes")) return scope_from_modules(*modules);
  // TensorFlow joins the names of fused nodes with semicolons.
  const std::string_view name = std::string_view(node->name).substr(0, node->name.find(';'));
  const size_t slash = name.rfind('/');
  return std::string(name.substr(0, slash == std::string_view::npos ? 0 : slash));
}

// A backslash of the name must not pass for the start of an escape.
std::string escaped_for_shell(const std::string& name) {
  if (printable(name) == name) return {};
  std::string text;
  for (const char letter : name) {
    if (letter == '\\' || letter == '\'') text += '\\';
    text += letter;
  }
  return printable(text);
}

class Drawer {
 public:
  Drawer(const Model& model, const Target& target, const Sizes& examples)
      : model_(model), target_(target), meter_(model, examples), formulas_(model.graph, examples) {}

  Drawing run() {
    add_graph(model_.graph, "", -1);
    for (const Function& function : model_.functions) add_graph(function.body, function.name, -1);
    meter_.on_node = [&](Node node, const Work& work) {
      Drawing::DrawnNode& drawn = drawing_.nodes[node_places_[node->id]];
      drawn.macs = meter_.figure(work.macs);
      drawn.memory_access = meter_.figure(work.traffic);
    };
    meter_.measure();
    return std::move(drawing_);
  }

 private:
  // Inputs' dims that have one name go by that name, as in the metrics.
  std::string dim_text(Dim dim) {
    const Dim own = formulas_.translate(dim);
    return own.is_known() ? abridged(own.to_string(), kLongestDrawnFormula) : "";
  }

  std::string type_text(Value value) {
    if (const auto weight = stored_weight(value); weight && value->origin != Origin::Input)
      return format_type(weight->element, weight->dims);
    // The Identity that gives an output its name comes after the analysis.
    if (value->type.kind == TypeKind::Unknown && value.producer(Op::Identity).input(0))
      value = value.producer().input(0);
    if (value->type.kind == TypeKind::Unknown) return format_type(value->declared.value_or(Declaration()));
    if (value->type.kind == TypeKind::Tensor && value.element_type() == ElementType::Undefined && value.rank() < 0)
      return format_type(Declaration());
    Declaration inferred{value->type.kind, value->type.element};
    if (value.shape() == nullptr) return format_type(inferred);
    inferred.dims.emplace();
    for (const Dim dim : *value.shape()) inferred.dims->push_back({-1, dim_text(dim)});
    return format_type(inferred);
  }

  std::string elements_text(Value value) {
    if (value.rank() != 0 && value.rank() != 1) return {};
    std::vector<std::string> elements;
    if (const auto whole = is_integer(value.element_type()) ? known_elements(value) : std::nullopt) {
      if (std::ssize(*whole) > kMostDrawnElements) return {};
      for (const Dim element : *whole) elements.push_back(printable(dim_text(element)));
      std::ranges::replace(elements, std::string(), std::string("?"));
    } else if (const auto numbers = constant_numbers(value, kMostDrawnElements)) {
      for (const double number : *numbers) elements.push_back(fmt::format("{:g}", number));
    } else {
      return {};
    }
    const std::string text = fmt::format("{}", fmt::join(elements, ", "));
    return value.rank() == 0 ? text : fmt::format("[{}]", text);
  }

  int64_t place_of(Value value) {
    if (!value) return -1;
    int64_t& place = value_places_[value->id];
    if (place >= 0) return place;
    place = std::ssize(drawing_.values);
    drawing_.values.push_back({printable(value->name), type_text(value), elements_text(value),
                               graph_places_.at(value->graph->id), has_default(value), escaped_for_shell(value->name)});
    return place;
  }

  Drawing::Places places_of(const std::vector<Value>& values) {
    Drawing::Places places;
    for (const Value value : values) places.push_back(place_of(value));
    return places;
  }

  void add_node(Node node) {
    const size_t place = node_places_[node->id] = drawing_.nodes.size();
    drawing_.nodes.push_back({.op_type = printable(node.op_type()),
                              .name = printable(node->name),
                              .scope = printable(name_scope_of(node)),
                              .graph = graph_places_.at(node->graph->id),
                              .inputs = places_of(node.inputs()),
                              .outputs = places_of(node.outputs())});
    if (target_.limits_nodes()) drawing_.nodes[place].refusal = printable(find_breach(target_, node).reason);
    const auto owner = static_cast<int64_t>(place);
    for (const Attribute& attribute : node->attributes) {
      if (const auto* body = std::get_if<Graph>(&attribute.value)) {
        add_graph(*body, attribute.name, owner);
      } else if (const auto* bodies = std::get_if<std::vector<Graph>>(&attribute.value)) {
        for (const Graph one : *bodies) add_graph(one, attribute.name, owner);
      } else {
        drawing_.nodes[place].attributes.emplace_back(printable(attribute.name), format_attribute(attribute));
      }
    }
  }

  void add_graph(Graph graph, std::string_view name, int64_t owner) {
    const size_t place = drawing_.graphs.size();
    graph_places_[graph->id] = static_cast<int64_t>(place);
    drawing_.graphs.push_back({printable(name), owner, places_of(graph->inputs)});
    for (const Node node : graph.nodes()) add_node(node);
    drawing_.graphs[place].outputs = places_of(graph.outputs());
  }

  const Model& model_;
  const Target& target_;
  Meter meter_;
  Formulas formulas_;
  Drawing drawing_;
  // These three go by id.
  std::vector<int64_t> value_places_ = std::vector<int64_t>(model_.value_count(), -1);
  std::vector<size_t> node_places_ = std::vector<size_t>(model_.node_count());
  std::unordered_map<uint32_t, int64_t> graph_places_;
};

}  // namespace

Drawing draw(const Model& model, const Target& target, const Sizes& examples) {
  return Drawer(model, target, examples).run();
}

}  // namespace onnxtrim
