#include "inspect/fates.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <functional>
#include <map>

#include "base/printable.h"
#include "inspect/wording.h"

namespace onnxtrim {
namespace {

constexpr size_t kMostNamedNodes = 3;

bool is_still_there(Fate fate) { return fate == Fate::Kept || fate == Fate::Changed; }

template <class Item>
std::string some_nodes(const std::vector<Item>& items, const std::vector<size_t>& indices) {
  std::vector<std::string> labels;
  for (const size_t index : indices)
    labels.push_back(labels.size() < kMostNamedNodes ? node_label(items[index].node) : "");
  if (labels.size() >= kMostHeirs) return labels[0] + " and many more";
  return listed(std::move(labels), kMostNamedNodes);
}

std::string by_causes(const std::vector<std::string>& causes) {
  return causes.empty() ? "" : printable(" by " + listed(causes));
}

std::string first_cause(const std::vector<std::string>& causes) { return causes.empty() ? "" : printable(causes[0]); }

// Where to look for a node that is still there, unless that is where it was.
std::string new_place(const NodeFate& fate, const GraphDiff& diff) {
  if (fate.into.size() > 1) return fmt::format(", in {} copies", fate.into.size());
  const NodeEntry &was = fate.node, &now = diff.sources[fate.into[0]].node;
  const bool is_found = was.name.empty() ? was.outputs == now.outputs : was.name == now.name;
  std::string text = is_found && was.op_type == now.op_type ? "" : ", now " + node_label(now);
  if (!was.graph.empty() && now.graph.empty()) text += text.empty() ? ", now in the main graph" : " in the main graph";
  return text;
}

std::string fate_text(const NodeFate& fate, const std::string& by, const GraphDiff& diff) {
  if (is_still_there(fate.kind)) return fmt::format("{}{}{}", name_of(fate.kind), by, new_place(fate, diff));
  std::vector<size_t> into = fate.into;
  // The last node gives the result, so a list that is cut short starts with it.
  if (into.size() > kMostNamedNodes && fate.kind != Fate::Folded)
    std::iter_swap(into.begin(), std::ranges::max_element(into));
  const std::string heirs = into.empty() ? "" : some_nodes(diff.sources, into);
  if (fate.kind == Fate::Folded)
    return fmt::format("folded into a constant{}{}{}", heirs.empty() ? "" : " of ", heirs, by);
  if (fate.kind == Fate::Removed) return "removed" + by;
  return fmt::format("{} {} {}{}", name_of(fate.kind), fate.kind == Fate::Replaced ? "with" : "into", heirs, by);
}

std::string source_text(const NodeSource& source, const std::string& by, const GraphDiff& diff) {
  std::vector<size_t> parts;
  std::ranges::copy_if(source.from, std::back_inserter(parts), [&](size_t index) {
    return diff.fates[index].kind == Fate::Fused || diff.fates[index].kind == Fate::Replaced;
  });
  const bool is_new = source.kind == Novelty::New;
  std::string text = fmt::format("{}{}", is_new ? "added" : name_of(source.kind), by);
  if (parts.empty()) return text;
  return fmt::format("{}, {} {}", text, is_new ? "for" : "taking in", some_nodes(diff.fates, parts));
}

}  // namespace

std::string_view name_of(Fate fate) {
  constexpr auto kNames =
      std::to_array<std::string_view>({"kept", "changed", "fused", "replaced", "merged", "folded", "removed"});
  return kNames[static_cast<size_t>(fate)];
}

std::string_view name_of(Novelty novelty) {
  constexpr auto kNames = std::to_array<std::string_view>({"kept", "changed", "new"});
  return kNames[static_cast<size_t>(novelty)];
}

std::string node_label(const NodeEntry& node) {
  if (node.name.empty()) return fmt::format("{} ({})", node.op_type, fmt::join(node.outputs, "/"));
  return fmt::format("{} ({})", node.op_type, node.name);
}

std::string placed_label(const NodeEntry& node) {
  return node.graph.empty() ? node_label(node) : fmt::format("{} in {}", node_label(node), node.graph);
}

void tell_fates(const Snapshot& before, const Snapshot& after, const Lineage& lineage, GraphDiff& diff) {
  for (size_t index = 0; index < after.nodes.size(); ++index) {
    const Lineage::Result& result = lineage.results[index];
    diff.sources.push_back({after.nodes[index].entry, result.novelty, first_cause(result.causes)});
  }
  for (size_t index = 0; index < before.nodes.size(); ++index) {
    const auto& [fate, causes, into] = lineage.originals[index];
    NodeFate& told = diff.fates.emplace_back(NodeFate{before.nodes[index].entry, fate, first_cause(causes), into});
    told.text = fate_text(told, by_causes(causes), diff);
    for (const size_t heir : into) diff.sources[heir].from.push_back(index);
  }
  for (size_t index = 0; index < after.nodes.size(); ++index)
    diff.sources[index].text = source_text(diff.sources[index], by_causes(lineage.results[index].causes), diff);
}

std::string summarize_fates(const GraphDiff& diff, size_t limit) {
  using Count = std::pair<int64_t, std::string>;
  const auto most_first = [](std::vector<Count>& counts) {
    std::ranges::stable_sort(counts, std::greater(), &Count::first);
  };
  std::map<std::pair<Fate, std::string_view>, std::map<std::string_view, int64_t>> groups;
  for (const NodeFate& fate : diff.fates) ++groups[{fate.kind, fate.rule}][fate.node.op_type];
  std::vector<Count> lines;
  for (const auto& [key, by_operator] : groups) {
    std::vector<Count> counts;
    int64_t total = 0;
    for (const auto& [op_type, count] : by_operator) total += counts.emplace_back(count, op_type).first;
    most_first(counts);
    std::vector<std::string> operators;
    for (const auto& [count, op_type] : counts)
      operators.push_back(counts.size() == 1 ? op_type : fmt::format("{} {}", count, op_type));
    if (operators.size() > kMostNamedNodes) {
      operators.resize(kMostNamedNodes);
      operators.emplace_back("...");
    }
    const auto& [fate, rule] = key;
    lines.emplace_back(
        total, fmt::format("{}{}{}: {}", name_of(fate), rule.empty() ? "" : " by ", rule, fmt::join(operators, ", ")));
  }
  most_first(lines);
  std::string text = fmt::format("What became of {}:\n", counted(std::ssize(diff.fates), "node"));
  for (size_t index = 0; index < std::min(lines.size(), limit); ++index)
    text += fmt::format("{:>7}  {}\n", lines[index].first, lines[index].second);
  return lines.size() > limit ? text + "    ...\n" : text;
}

std::string format_fates(const GraphDiff& diff, const std::vector<std::string>& texts) {
  std::string lines;
  for (const std::string& given : texts) {
    const std::string text = printable(given);
    const auto matching = [&](const auto& fits) {
      std::string found;
      for (const NodeFate& fate : diff.fates) {
        if (fits(fate.node.name) || std::ranges::any_of(fate.node.outputs, fits))
          found += fmt::format("{}: {}\n", placed_label(fate.node), fate.text);
      }
      return found;
    };
    std::string found = matching([&](const std::string& name) { return name == text; });
    if (found.empty()) found = matching([&](const std::string& name) { return name.find(text) != std::string::npos; });
    lines +=
        found.empty() ? fmt::format("No node of the original has '{}' in its name or in an output's.\n", text) : found;
  }
  return lines;
}

}  // namespace onnxtrim
