#include "inspect/table.h"

#include <fmt/core.h>

#include <algorithm>
#include <string_view>

#include "inspect/wording.h"
#include "onnxtrim/report.h"

namespace onnxtrim {
namespace {

// One absurdly long name does not widen every line.
constexpr size_t kWidestLabel = 48;
// Two of these and a label fit in 80 columns.
constexpr size_t kWidestFormula = 28;

std::string_view omission_mark(const Figure& figure) { return figure.omitted_nodes > 0 ? "+" : ""; }

int64_t most_omitted(const ModelSummary& summary) {
  const Metrics& metrics = summary.metrics;
  return std::max(metrics.compute_density.omitted_nodes, metrics.memory_footprint.omitted_nodes);
}

}  // namespace

std::vector<NamedFigure> figures_of(const ModelSummary& summary) {
  const Metrics& metrics = summary.metrics;
  return {{"Model Size", Unit::Bytes, {static_cast<double>(summary.size)}},
          {"Parameters", Unit::Count, {static_cast<double>(metrics.parameters)}},
          {"MACs", Unit::Count, metrics.macs},
          {"FLOPs", Unit::Count, metrics.flops},
          {"Memory Access", Unit::Bytes, metrics.memory_access},
          {"Memory Footprint", Unit::Bytes, metrics.memory_footprint},
          {"Compute Density", Unit::Density, metrics.compute_density}};
}

std::string format_value(const Figure& figure, Unit unit) {
  std::string text = unit == Unit::Bytes ? format_bytes(figure.value) : format_count(figure.value);
  if (unit == Unit::Density) text = fmt::format("{:.2f} FLOP/Byte", figure.value);
  return fmt::format("{}{}{}", figure.formula.empty() ? "" : "~", text, omission_mark(figure));
}

std::vector<std::string> footnotes(const ModelSummary& before, const ModelSummary& after, bool shows_examples) {
  std::vector<std::string> lines;
  if (shows_examples) {
    Sizes sizes = before.metrics.example_sizes;
    sizes.insert(after.metrics.example_sizes.begin(), after.metrics.example_sizes.end());
    lines.push_back(fmt::format("~ At {}.", format_sizes(sizes)));
  }
  const int64_t earlier = most_omitted(before), later = most_omitted(after);
  if (earlier > 0 || later > 0) {
    lines.push_back(fmt::format("+ Leaves out up to {} of unknown shape or cost{}.", counted(earlier, "node"),
                                earlier == later ? "" : fmt::format(" before, and {} after", later)));
  }
  return lines;
}

Table table_of(const ModelSummary& before, const ModelSummary& after) {
  Table table;
  std::map<std::string_view, std::pair<int64_t, int64_t>> counts;
  for (const auto& [op_type, count] : before.operators) counts[op_type].first = count;
  for (const auto& [op_type, count] : after.operators) counts[op_type].second = count;
  for (const auto& [op_type, pair] : counts) {
    const auto [earlier, later] = pair;
    table.operators.push_back({std::string(op_type), std::to_string(earlier), std::to_string(later),
                               static_cast<double>(earlier), static_cast<double>(later), later < earlier});
  }

  bool shows_examples = false;
  const std::vector<NamedFigure> originals = figures_of(before), results = figures_of(after);
  for (size_t index = 0; index < originals.size(); ++index) {
    const Unit unit = originals[index].unit;
    const Figure &earlier = originals[index].figure, &later = results[index].figure;
    const size_t longest = std::max(earlier.formula.size(), later.formula.size());
    const bool fits = longest <= kWidestFormula && unit != Unit::Density;
    shows_examples |= !fits && longest > 0;
    const auto cell = [&](const Figure& figure) {
      if (!fits || figure.formula.empty()) return format_value(figure, unit);
      return fmt::format("{}{}", figure.formula, omission_mark(figure));
    };
    // A total that leaves out more nodes has not fallen.
    const bool fell =
        unit != Unit::Density && later.value < earlier.value && later.omitted_nodes <= earlier.omitted_nodes;
    table.metrics.push_back({originals[index].label, cell(earlier), cell(later), earlier.value, later.value, fell});
  }
  table.footnotes = footnotes(before, after, shows_examples);
  if (shows_examples) table.footnotes[0] += " `onnxtrim info` prints the formulas.";
  return table;
}

std::string format_table(const Report& report, bool in_colour) {
  const Table table = table_of(report.before, report.after);
  std::vector<TableRow> rows = {{"", "Original Model", "Simplified Model"}};
  rows.insert(rows.end(), table.operators.begin(), table.operators.end());
  rows.insert(rows.end(), table.metrics.begin(), table.metrics.end());
  size_t label_width = 0, before_width = 0, after_width = 0;
  for (const TableRow& row : rows) {
    label_width = std::clamp(row.label.size(), label_width, kWidestLabel);
    before_width = std::max(before_width, row.before.size());
    after_width = std::max(after_width, row.after.size());
  }
  std::string text;
  for (const TableRow& row : rows) {
    std::string after = fmt::format("{:>{}}", row.after, after_width);
    if (row.fell) after = in_colour ? fmt::format("\x1b[1;32m{}\x1b[0m", after) : fmt::format("{} *", after);
    text += fmt::format("{:<{}}  {:>{}}  {}\n", row.label, label_width, row.before, before_width, after);
  }
  for (const std::string& line : table.footnotes) text += line + '\n';
  return text;
}

}  // namespace onnxtrim
