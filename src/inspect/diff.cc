#include "inspect/diff.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>

#include "base/cancellation.h"
#include "base/printable.h"
#include "inspect/fates.h"
#include "inspect/pairing.h"
#include "inspect/wording.h"
#include "ir/equality.h"

namespace onnxtrim {
namespace {

std::string attribute_text(const Attribute* attribute) {
  return attribute != nullptr ? format_attribute(*attribute) : "none";
}

std::string change_text(std::string_view what, const std::string& before, const std::string& after) {
  if (before == after) return fmt::format("{} has other contents", what);
  return fmt::format("{} {} -> {}", what, before.empty() ? "none" : before, after.empty() ? "none" : after);
}

// A value without a type in a role does not have that role.
std::string role_text(std::string_view role, const std::string& before, const std::string& after) {
  if (before.empty() == after.empty()) return change_text(role, before, after);
  return fmt::format("{} {} {}", before.empty() ? "now" : "no longer", role == "weight" ? "a" : "an", role);
}

std::string list_text(const std::vector<std::string>& names) { return fmt::format("[{}]", fmt::join(names, ", ")); }

std::vector<std::string> differences(const Snapshot::NodeState& a, const Snapshot::NodeState& b) {
  std::vector<std::string> found;
  const bool is_same_operator = a.entry.op_type == b.entry.op_type;
  if (!is_same_operator) found.push_back(fmt::format("{} -> {}", a.entry.op_type, b.entry.op_type));
  if (a.entry.inputs != b.entry.inputs)
    found.push_back(change_text("inputs", list_text(a.entry.inputs), list_text(b.entry.inputs)));
  for (size_t slot = 0; slot < std::min(a.operands.size(), b.operands.size()); ++slot) {
    const Tensor &before = a.operands[slot].data, &after = b.operands[slot].data;
    if (before && after && before != after) found.push_back(fmt::format("{} has other contents", b.entry.inputs[slot]));
  }
  if (!is_same_operator) return found;
  std::map<std::string_view, std::pair<const Attribute*, const Attribute*>> attributes;
  for (const Attribute& attribute : a.attributes) attributes[attribute.name].first = &attribute;
  for (const Attribute& attribute : b.attributes) attributes[attribute.name].second = &attribute;
  for (const auto& [name, pair] : attributes) {
    const auto [before, after] = pair;
    if (before == nullptr || after == nullptr || !same_bits(*before, *after))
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
  if (a.input_type != b.input_type) found.push_back(role_text("input", a.input_type, b.input_type));
  if (a.output_type != b.output_type) found.push_back(role_text("output", a.output_type, b.output_type));
  if (!(a.data == b.data) || !same_bits(a.sparse_data, b.sparse_data))
    found.push_back(role_text("weight", data_text(a), data_text(b)));
  return found;
}

// Whether the node has the same operator and attributes, and reads the same under whatever names.
bool does_the_same(const Snapshot::NodeState& a, const Snapshot::NodeState& b, const Partners& partners) {
  if (a.entry.op_type != b.entry.op_type || a.operands.size() != b.operands.size()) return false;
  for (size_t slot = 0; slot < a.operands.size(); ++slot) {
    const Snapshot::Operand &before = a.operands[slot], &after = b.operands[slot];
    const bool has_same_source = before.producer && after.producer && partners[*before.producer] == after.producer &&
                                 before.result == after.result;
    const bool is_same = before.data && after.data ? before.data == after.data
                                                   : has_same_source || a.entry.inputs[slot] == b.entry.inputs[slot];
    if (!is_same) return false;
  }
  return same_bits(a.attributes, b.attributes);
}

Lineage lineage_by_pairing(const Snapshot& before, const Snapshot& after, const ShouldCancel& should_cancel) {
  const Partners partners = pair_nodes(before, after);
  Lineage lineage{std::vector<Lineage::Original>(before.nodes.size()),
                  std::vector<Lineage::Result>(after.nodes.size())};
  for (size_t index = 0; index < partners.size(); ++index) {
    stop_if_cancelled(should_cancel);
    const std::optional<size_t> partner = partners[index];
    if (!partner) continue;
    const bool is_same = does_the_same(before.nodes[index], after.nodes[*partner], partners);
    lineage.originals[index] = {is_same ? Fate::Kept : Fate::Changed, {}, {*partner}};
    lineage.results[*partner].novelty = is_same ? Novelty::Kept : Novelty::Changed;
  }
  return lineage;
}

bool is_gone(const NodeFate& fate) { return fate.kind != Fate::Kept && fate.kind != Fate::Changed; }

// The node of the first model of which this one is a version or a copy.
size_t original_of(const NodeSource& source, const GraphDiff& diff) {
  return *std::ranges::find_if(source.from, [&](size_t index) { return !is_gone(diff.fates[index]); });
}

void list_nodes(const Snapshot& before, const Snapshot& after, const ShouldCancel& should_cancel, GraphDiff& diff) {
  for (const NodeFate& fate : diff.fates) {
    if (is_gone(fate)) diff.removed_nodes.push_back(fate.node);
  }
  for (size_t index = 0; index < diff.sources.size(); ++index) {
    stop_if_cancelled(should_cancel);
    const NodeSource& source = diff.sources[index];
    if (source.kind == Novelty::New) diff.added_nodes.push_back(source.node);
    if (source.kind != Novelty::Changed) continue;
    const Snapshot::NodeState& original = before.nodes[original_of(source, diff)];
    diff.changed_nodes.push_back({original.entry, source.node, differences(original, after.nodes[index])});
  }
}

void list_values(const Snapshot& before, const Snapshot& after, const ShouldCancel& should_cancel, GraphDiff& diff) {
  const Partners partners = pair_values(before, after);
  std::vector<bool> is_paired(after.values.size());
  for (size_t index = 0; index < partners.size(); ++index) {
    stop_if_cancelled(should_cancel);
    const Snapshot::ValueState& value = before.values[index];
    const std::optional<size_t> partner = partners[index];
    if (!partner) {
      diff.removed_values.push_back(value.entry);
      continue;
    }
    is_paired[*partner] = true;
    if (auto found = differences(value, after.values[*partner]); !found.empty())
      diff.changed_values.push_back({value.entry.graph, value.entry.name, std::move(found)});
  }
  for (size_t index = 0; index < is_paired.size(); ++index) {
    if (!is_paired[index]) diff.added_values.push_back(after.values[index].entry);
  }
}

DiffLine line_of(char mark, std::string subject, const std::vector<std::string>& remarks) {
  if (!remarks.empty()) subject += fmt::format(": {}", fmt::join(remarks, "; "));
  return {mark, std::move(subject)};
}

// Without a rule, the text of a fate says no more than the mark.
template <class Told>
DiffLine node_line(char mark, const Told& told, std::vector<std::string> changes = {}) {
  if (!told.rule.empty()) changes.insert(changes.begin(), told.text);
  DiffLine line = line_of(mark, placed_label(told.node), changes);
  line.detail = fmt::format("reads {}, makes {}", list_text(told.node.inputs), list_text(told.node.outputs));
  return line;
}

DiffSection section_of(std::string title, char mark, const std::vector<ValueEntry>& values) {
  DiffSection section{std::move(title)};
  for (const auto& [graph, name, changes] : values)
    section.lines.push_back(line_of(mark, graph.empty() ? name : fmt::format("{} in {}", name, graph), changes));
  return section;
}

}  // namespace

GraphDiff compare(const Snapshot& before, const Snapshot& after, const Lineage& lineage,
                  const ShouldCancel& should_cancel) {
  GraphDiff diff;
  tell_fates(before, after, lineage, diff);
  list_nodes(before, after, should_cancel, diff);
  list_values(before, after, should_cancel, diff);
  return diff;
}

GraphDiff compare(const Snapshot& before, const Snapshot& after, const ShouldCancel& should_cancel) {
  return compare(before, after, lineage_by_pairing(before, after, should_cancel), should_cancel);
}

std::vector<DiffSection> sections_of(const GraphDiff& diff) {
  DiffSection removed{"Nodes removed"}, added{"Nodes added"}, changed{"Nodes changed"};
  // Constants and arithmetic on sizes are the most, and the least telling.
  for (const bool is_folded : {false, true}) {
    for (const NodeFate& fate : diff.fates) {
      if (is_gone(fate) && (fate.kind == Fate::Folded) == is_folded) removed.lines.push_back(node_line('-', fate));
    }
  }
  for (const NodeSource& source : diff.sources) {
    if (source.kind == Novelty::New) added.lines.push_back(node_line('+', source));
    if (source.kind == Novelty::Changed)
      changed.lines.push_back(node_line('~', source, diff.changed_nodes[changed.lines.size()].differences));
  }
  return {std::move(removed),
          std::move(added),
          std::move(changed),
          section_of("Values removed", '-', diff.removed_values),
          section_of("Values added", '+', diff.added_values),
          section_of("Values changed", '~', diff.changed_values)};
}

std::string format_diff(const GraphDiff& diff, size_t limit) {
  std::string text = "Graph diff:\n";
  const auto is_recorded = [](const NodeFate& fate) { return !fate.rule.empty(); };
  if (std::ranges::any_of(diff.fates, is_recorded)) text += summarize_fates(diff, limit);
  for (const auto& [title, lines] : sections_of(diff)) {
    text += fmt::format("{} ({}):\n", title, lines.size());
    for (size_t index = 0; index < std::min(lines.size(), limit); ++index)
      text += fmt::format("  {} {}\n", lines[index].mark, lines[index].text);
    if (lines.size() > limit) text += fmt::format("  ... and {} more\n", lines.size() - limit);
  }
  return text;
}

}  // namespace onnxtrim
