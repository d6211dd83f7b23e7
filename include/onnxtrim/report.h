#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "onnxtrim/check.h"
#include "onnxtrim/inspect.h"
#include "onnxtrim/metrics.h"

namespace onnxtrim {

// What to find out about a run, beyond operators, sizes and the rules that fired.
struct ReportOptions {
  bool metrics = true;
  bool diff = false;
  bool explain = false;
  bool annotate = false;  // Writes the metrics into the result's `metadata_props`.
  bool drawing = false;   // Lets to_html() draw the graphs. It needs `diff`.
  // Told "Reading", "Rewriting", "Checking" and "Writing" as each begins.
  std::function<void(std::string_view)> on_stage;
  // Called when a file is ready to be put in place. Only Options::should_cancel or a failed write can still stop that.
  std::function<void()> before_publishing;
};

// Why some nodes stayed, with the remedy if there is one.
struct Obstacle {
  int64_t nodes = 0;
  std::string text;
  // The remedy as words of a command line: those to add, and the flags to leave out. `N` stands for a size.
  std::vector<std::string> add, drop;
};

// What a page says it is about. A path is empty for a model in memory.
struct Invocation {
  std::string input, output;
  std::vector<std::string> options;  // As the caller wrote them.
};

// What a run did. All its text is printable UTF-8.
struct Report {
  ModelSummary before, after;
  bool is_cut = false;  // Then `before` describes the part of the original that the cut leaves.
  std::vector<std::pair<std::string, int64_t>> rules_fired;
  std::vector<std::string> notes;
  // Each if it was asked for.
  std::optional<CheckReport> check;
  std::optional<GraphDiff> diff;
  std::optional<std::vector<Obstacle>> obstacles;
  std::optional<TargetReport> target;
  std::shared_ptr<const Drawing> drawn_before, drawn_after;
  Invocation invocation;  // For the caller to fill in.
};

// Operators and metrics, before and after. A figure that fell is green, or else marked with `*`.
std::string format_table(const Report& report, bool in_colour = false);
// The formula of each metric that depends on dims, before and after.
std::string format_formulas(const Report& report);
// The rules that fired, and the obstacles.
std::string format_explanation(const Report& report);
std::string to_json(const Report& report);
// One page that needs no other file.
std::string to_html(const Report& report, std::string_view title);
std::string to_html(const ModelInfo& info, const Invocation& invocation);

}  // namespace onnxtrim
