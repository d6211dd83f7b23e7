#pragma once

#include <string>
#include <vector>

#include "onnxtrim/metrics.h"

namespace onnxtrim {

enum class Unit : uint8_t { Count, Bytes, Density };

struct NamedFigure {
  std::string label;
  Unit unit = Unit::Count;
  Figure figure;
};

// The size and the metrics, in the table's order.
std::vector<NamedFigure> figures_of(const ModelSummary& summary);
// The rounded value, after a `~` if it is an example of a formula and before a `+` if nodes are omitted.
std::string format_value(const Figure& figure, Unit unit);
// What those marks mean, for the ones that these models' figures have.
std::vector<std::string> footnotes(const ModelSummary& before, const ModelSummary& after, bool shows_examples);

struct TableRow {
  std::string label, before, after;
  double before_value = 0, after_value = 0;
  bool fell = false, grew = false;
  std::string change;  // As in "-35%". It is empty unless the figure fell or grew.
};

struct Table {
  std::vector<TableRow> operators, metrics;  // The total of nodes leads the operators.
  std::vector<std::string> footnotes;
};

Table table_of(const ModelSummary& before, const ModelSummary& after);

}  // namespace onnxtrim
