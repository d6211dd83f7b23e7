#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <string_view>

#include "onnxtrim/report.h"

namespace onnxtrim {
namespace {

// One absurdly long name does not widen every line.
constexpr size_t kWidestLabel = 48;

struct Row {
  std::string label, before, after;
  bool fell = false;
};

std::string format_size(int64_t bytes) {
  constexpr auto kUnits = std::to_array<std::string_view>({"B", "KiB", "MiB", "GiB", "TiB"});
  auto amount = static_cast<double>(bytes);
  size_t unit = 0;
  for (; amount >= 1024 && unit + 1 < kUnits.size(); ++unit) amount /= 1024;
  return fmt::format("{:.{}f}{}", amount, unit == 0 ? 0 : 1, kUnits[unit]);
}

std::vector<Row> rows_of(const Report& report) {
  std::map<std::string_view, std::pair<int64_t, int64_t>> counts;
  for (const auto& [op_type, count] : report.before.operators) counts[op_type].first = count;
  for (const auto& [op_type, count] : report.after.operators) counts[op_type].second = count;
  std::vector<Row> rows = {{"", "Original Model", "Simplified Model"}};
  for (const auto& [op_type, pair] : counts) {
    const auto [before, after] = pair;
    rows.push_back({std::string(op_type), std::to_string(before), std::to_string(after), after < before});
  }
  const int64_t before = report.before.size, after = report.after.size;
  rows.push_back({"Model Size", format_size(before), format_size(after), after < before});
  return rows;
}

}  // namespace

std::string format_table(const Report& report) {
  const std::vector<Row> rows = rows_of(report);
  size_t width = 0;
  for (const Row& row : rows) width = std::clamp(row.label.size(), width, kWidestLabel);
  std::string table;
  for (const Row& row : rows) {
    table += fmt::format("{:<{}}  {:>{}}  {:>{}}{}\n", row.label, width, row.before, rows[0].before.size(), row.after,
                         rows[0].after.size(), row.fell ? " *" : "");
  }
  return table;
}

}  // namespace onnxtrim
