#include "inspect/diff.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <map>
#include <unordered_map>

#include "base/cancellation.h"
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

void record_values(Graph graph, const std::string& path, Snapshot& snapshot) {
  std::unordered_map<uint32_t, const Declaration*> outputs;
  for (size_t slot = 0; slot < graph.outputs().size(); ++slot)
    outputs[graph.outputs()[slot]->id] = &graph->output_info[slot].declared;
  const auto record = [&](Value value) {
    if (!value) return;
    Snapshot::ValueState state{{path, printable(value->name)}, {}, {}, value->stored, value->stored_sparse};
    if (value->origin == Origin::Input) state.input_type = format_type(value->declared.value_or(Declaration()));
    if (const auto output = outputs.find(value->id); output != outputs.end())
      state.output_type = format_type(*output->second);
    const Tensor* data = value.producer(Op::Constant).attribute<Tensor>("value");
    if (data != nullptr) state.data = *data;
    snapshot.values.push_back(std::move(state));
  };
  std::ranges::for_each(graph->inputs, record);
  for (const Value value : live_initializers(graph)) {
    if (value->origin != Origin::Input) record(value);
  }
  for (const Node node : graph.nodes()) std::ranges::for_each(node.outputs(), record);
}

void record_graph(Graph graph, const std::string& path, Snapshot& snapshot) {
  record_values(graph, path, snapshot);
  for (const Node node : graph.nodes()) {
    std::string op_type(node.op_type());
    if (!node->domain.empty()) op_type = fmt::format("{}.{}", node->domain, op_type);
    if (!node->overload.empty()) op_type += ':' + node->overload.str();
    Snapshot::NodeState state{
        {path, printable(op_type), printable(node->name), names_of(node.inputs()), names_of(node.outputs())}};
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
      record_graph(body, fmt::format("{}{}{}.{}", path, path.empty() ? "" : " > ", owner, printable(name)), snapshot);
  }
}

// Floats go by their bits, so that a NaN equals itself.
struct SameValue {
  bool operator()(float a, float b) const { return std::bit_cast<uint32_t>(a) == std::bit_cast<uint32_t>(b); }
  bool operator()(const std::vector<float>& a, const std::vector<float>& b) const {
    return std::ranges::equal(a, b, *this);
  }
  bool operator()(const std::shared_ptr<const SparseTensor>& a, const std::shared_ptr<const SparseTensor>& b) const {
    return a == b || (a && b && *a == *b);
  }
  template <class T>
  bool operator()(const T& a, const T& b) const {
    return a == b;
  }
};

bool same_value(const Attribute& a, const Attribute& b) {
  const auto equals_b = [&]<class T>(const T& value) { return SameValue()(value, std::get<T>(b.value)); };
  return a.value.index() == b.value.index() && std::visit(equals_b, a.value);
}

std::string attribute_text(const Attribute* attribute) {
  return attribute != nullptr ? format_attribute(*attribute) : "none";
}

std::string change_text(std::string_view what, const std::string& before, const std::string& after) {
  if (before == after) return fmt::format("{} has other contents", what);
  return fmt::format("{} {} -> {}", what, before.empty() ? "none" : before, after.empty() ? "none" : after);
}

std::string list_text(const std::vector<std::string>& names) { return fmt::format("[{}]", fmt::join(names, ", ")); }

std::vector<std::string> differences(const Snapshot::NodeState& a, const Snapshot::NodeState& b) {
  std::vector<std::string> found;
  const bool is_same_operator = a.entry.op_type == b.entry.op_type;
  if (!is_same_operator) found.push_back(fmt::format("{} -> {}", a.entry.op_type, b.entry.op_type));
  if (a.entry.inputs != b.entry.inputs)
    found.push_back(change_text("inputs", list_text(a.entry.inputs), list_text(b.entry.inputs)));
  if (!is_same_operator) return found;
  std::map<std::string_view, std::pair<const Attribute*, const Attribute*>> attributes;
  for (const Attribute& attribute : a.attributes) attributes[attribute.name].first = &attribute;
  for (const Attribute& attribute : b.attributes) attributes[attribute.name].second = &attribute;
  for (const auto& [name, pair] : attributes) {
    const auto [before, after] = pair;
    if (before == nullptr || after == nullptr || !same_value(*before, *after))
      found.push_back(change_text(printable(name), attribute_text(before), attribute_text(after)));
  }
  return found;
}

std::string data_text(const Snapshot::ValueState& value) {
  if (value.sparse_data) return "sparse " + format_type(value.sparse_data->values.type(), value.sparse_data->dims);
  return value.data ? format_type(value.data.type(), value.data.dims()) : "";
}

std::vector<std::string> differences(const Snapshot::ValueState& a, const Snapshot::ValueState& b) {
  std::vector<std::string> found;
  if (a.input_type != b.input_type) found.push_back(change_text("input", a.input_type, b.input_type));
  if (a.output_type != b.output_type) found.push_back(change_text("output", a.output_type, b.output_type));
  if (!(a.data == b.data) || !SameValue()(a.sparse_data, b.sparse_data))
    found.push_back(change_text("weight", data_text(a), data_text(b)));
  return found;
}

// No name holds a line break once it is printable.
std::string key_of(const NodeEntry& node) {
  if (node.outputs.empty()) return fmt::format("{}\n\n{}\n{}", node.graph, node.op_type, fmt::join(node.inputs, "\n"));
  return fmt::format("{}\n{}", node.graph, fmt::join(node.outputs, "\n"));
}
std::string key_of(const ValueEntry& value) { return value.graph + '\n' + value.name; }

template <class State, class Entry, class OnPair>
void pair_up(const std::vector<State>& before, const std::vector<State>& after, std::vector<Entry>& removed,
             std::vector<Entry>& added, const OnPair& on_pair) {
  std::unordered_map<std::string, std::vector<size_t>> unpaired;
  for (size_t index = after.size(); index-- > 0;) unpaired[key_of(after[index].entry)].push_back(index);
  std::vector<bool> is_paired(after.size());
  for (const State& state : before) {
    std::vector<size_t>& partners = unpaired[key_of(state.entry)];
    if (partners.empty()) {
      removed.push_back(state.entry);
      continue;
    }
    is_paired[partners.back()] = true;
    on_pair(state, after[partners.back()]);
    partners.pop_back();
  }
  for (size_t index = 0; index < after.size(); ++index) {
    if (!is_paired[index]) added.push_back(after[index].entry);
  }
}

DiffLine line_of(char mark, std::string subject, const std::string& graph, const std::vector<std::string>& changes) {
  if (!graph.empty()) subject += " in " + graph;
  if (!changes.empty()) subject += fmt::format(": {}", fmt::join(changes, "; "));
  return {mark, std::move(subject)};
}

DiffLine line_of(char mark, const NodeEntry& node, const std::vector<std::string>& changes = {}) {
  const std::string name = node.name.empty() ? fmt::format("{}", fmt::join(node.outputs, "/")) : node.name;
  DiffLine line = line_of(mark, fmt::format("{} ({})", node.op_type, name), node.graph, changes);
  line.detail = fmt::format("reads {}, makes {}", list_text(node.inputs), list_text(node.outputs));
  return line;
}

DiffLine line_of(char mark, const NodeChange& change) { return line_of(mark, change.after, change.differences); }
DiffLine line_of(char mark, const ValueEntry& value) {
  return line_of(mark, value.name, value.graph, value.differences);
}

template <class Entry>
DiffSection section_of(std::string title, char mark, const std::vector<Entry>& entries) {
  DiffSection section{std::move(title)};
  for (const Entry& entry : entries) section.lines.push_back(line_of(mark, entry));
  return section;
}

}  // namespace

Snapshot take_snapshot(const Model& model) {
  Snapshot snapshot;
  record_graph(model.graph, "", snapshot);
  for (const Function& function : model.functions) {
    const std::string overload = function.overload.empty() ? "" : ':' + function.overload;
    record_graph(function.body, printable(fmt::format("function {}.{}{}", function.domain, function.name, overload)),
                 snapshot);
  }
  return snapshot;
}

GraphDiff compare(const Snapshot& before, const Snapshot& after, const std::function<bool()>& should_cancel) {
  GraphDiff diff;
  pair_up(before.nodes, after.nodes, diff.removed_nodes, diff.added_nodes, [&](const auto& a, const auto& b) {
    stop_if_cancelled(should_cancel);
    if (auto found = differences(a, b); !found.empty())
      diff.changed_nodes.push_back({a.entry, b.entry, std::move(found)});
  });
  pair_up(before.values, after.values, diff.removed_values, diff.added_values, [&](const auto& a, const auto& b) {
    stop_if_cancelled(should_cancel);
    if (auto found = differences(a, b); !found.empty())
      diff.changed_values.push_back({a.entry.graph, a.entry.name, std::move(found)});
  });
  return diff;
}

std::vector<DiffSection> sections_of(const GraphDiff& diff) {
  return {section_of("Nodes removed", '-', diff.removed_nodes), section_of("Nodes added", '+', diff.added_nodes),
          section_of("Nodes changed", '~', diff.changed_nodes), section_of("Values removed", '-', diff.removed_values),
          section_of("Values added", '+', diff.added_values),   section_of("Values changed", '~', diff.changed_values)};
}

std::string format_diff(const GraphDiff& diff, size_t limit) {
  std::string text = "Graph diff:\n";
  for (const auto& [title, lines] : sections_of(diff)) {
    text += fmt::format("{} ({}):\n", title, lines.size());
    for (size_t index = 0; index < std::min(lines.size(), limit); ++index)
      text += fmt::format("  {} {}\n", lines[index].mark, lines[index].text);
    if (lines.size() > limit) text += fmt::format("  ... and {} more\n", lines.size() - limit);
  }
  return text;
}

}  // namespace onnxtrim
