#include "inspect/table.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <optional>
#include <string_view>

#include "inspect/wording.h"
#include "onnxtrim/report.h"

namespace onnxtrim {
namespace {

// One absurdly long name does not widen every line.
constexpr size_t kWidestLabel = 48;

std::string_view omission_mark(const Figure& figure) { return figure.omitted_nodes > 0 ? "+" : ""; }

int64_t most_omitted(const ModelSummary& summary) {
  const Metrics& metrics = summary.metrics;
  return std::max(metrics.compute_density.omitted_nodes, metrics.memory_footprint.omitted_nodes);
}

std::string percentage(double before, double after) {
  if (before == 0) return "new";
  const double percent = std::abs(after - before) / before * 100;
  const char sign = after < before ? '-' : '+';
  if (percent < 0.05) return fmt::format("{}<0.1%", sign);
  // Only what is gone has fallen by all.
  if (after > 0 && after < before && percent >= 99.5) return "-99%";
  return fmt::format("{}{:.{}f}%", sign, percent, percent < 9.95 ? 1 : 0);
}

// A change is told only if the cells show it, and if it does not come from nodes that one total leaves out.
TableRow row_of(std::string label, const Figure& before, const Figure& after, std::optional<Unit> unit = {}) {
  const auto cell = [&](const Figure& figure) { return unit ? format_value(figure, *unit) : exact_text(figure); };
  TableRow row{std::move(label), cell(before), cell(after), before.value, after.value};
  if (unit == Unit::Density || cell({before.value}) == cell({after.value})) return row;
  row.fell = after.value < before.value && after.omitted_nodes <= before.omitted_nodes;
  row.grew = after.value > before.value && after.omitted_nodes >= before.omitted_nodes;
  if (row.fell || row.grew) row.change = percentage(before.value, after.value);
  return row;
}

TableRow count_row(std::string label, int64_t before, int64_t after) {
  return row_of(std::move(label), {static_cast<double>(before)}, {static_cast<double>(after)});
}

// The summary counts them as Constants.
int64_t count_initializers(const ModelSummary& summary) {
  int64_t count = -summary.nodes;
  for (const auto& [op_type, nodes] : summary.operators) count += nodes;
  return count;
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
  if (earlier == later && later > 0) {
    lines.push_back(fmt::format("+ Leaves out up to {} of unknown shape or cost.", counted(later, "node")));
  } else if (earlier != later) {
    lines.push_back(
        fmt::format("+ Leaves out nodes of unknown shape or cost: {} before, and {} after.", earlier, later));
  }
  return lines;
}

Table table_of(const ModelSummary& before, const ModelSummary& after) {
  Table table;
  std::map<std::string_view, std::pair<int64_t, int64_t>> counts;
  for (const auto& [op_type, count] : before.operators) counts[op_type].first = count;
  for (const auto& [op_type, count] : after.operators) counts[op_type].second = count;
  const std::pair initializers(count_initializers(before), count_initializers(after));
  counts["Constant"].first -= initializers.first;
  counts["Constant"].second -= initializers.second;
  table.operators.push_back(count_row("Nodes", before.nodes, after.nodes));
  for (const auto& [op_type, pair] : counts) {
    if (pair.first > 0 || pair.second > 0)
      table.operators.push_back(count_row(std::string(op_type), pair.first, pair.second));
  }

  table.metrics.push_back(count_row("Initializers", initializers.first, initializers.second));
  bool shows_examples = false;
  const std::vector<NamedFigure> originals = figures_of(before), results = figures_of(after);
  for (size_t index = 0; index < originals.size(); ++index) {
    const auto& [label, unit, earlier] = originals[index];
    const Figure& later = results[index].figure;
    shows_examples |= !earlier.formula.empty() || !later.formula.empty();
    table.metrics.push_back(row_of(label, earlier, later, unit));
  }
  table.footnotes = footnotes(before, after, shows_examples);
  return table;
}

std::string format_table(const Report& report, bool in_colour) {
  Table table = table_of(report.before, report.after);
  std::vector<TableRow> rows = {{"", report.is_cut ? "Cut Model" : "Original Model", "Simplified Model"}};
  for (TableRow& row : table.operators) {
    if (rows.size() > 1) row.label.insert(0, "  ");
    rows.push_back(std::move(row));
  }
  rows.insert(rows.end(), table.metrics.begin(), table.metrics.end());
  size_t label_width = 0, before_width = 0, after_width = 0, change_width = 0;
  for (const TableRow& row : rows) {
    label_width = std::clamp(row.label.size(), label_width, kWidestLabel);
    before_width = std::max(before_width, row.before.size());
    after_width = std::max(after_width, row.after.size());
    change_width = std::max(change_width, row.change.size());
  }
  std::string text;
  for (const TableRow& row : rows) {
    std::string after = fmt::format("{:>{}}", row.after, after_width);
    if (!row.change.empty()) {
      after += fmt::format("  {:>{}}", row.change, change_width);
      after = in_colour ? fmt::format("\x1b[1;{}m{}\x1b[0m", row.fell ? 32 : 33, after)
                        : fmt::format("{} {}", after, row.fell ? '*' : '!');
    }
    text += fmt::format("{:<{}}  {:>{}}  {}\n", row.label, label_width, row.before, before_width, after);
  }
  for (const std::string& line : table.footnotes) text += line + '\n';
  return text;
}

std::string format_formulas(const Report& report) {
  std::string text;
  const std::vector<NamedFigure> originals = figures_of(report.before), results = figures_of(report.after);
  for (size_t index = 0; index < originals.size(); ++index) {
    const auto& [label, unit, earlier] = originals[index];
    const Figure& later = results[index].figure;
    if (unit == Unit::Density || (earlier.formula.empty() && later.formula.empty())) continue;
    text += fmt::format("{}{}:\n  before: {}\n  after:  {}\n", label, unit == Unit::Bytes ? ", in bytes" : "",
                        exact_text(earlier), exact_text(later));
  }
  return text.empty() ? "No metric depends on a dim.\n" : text;
}

}  // namespace onnxtrim
