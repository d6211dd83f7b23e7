#include <fmt/format.h>

#include <algorithm>

#include "onnxtrim/check.h"

namespace onnxtrim {

std::string format_check(const CheckReport& report) {
  std::string text;
  for (size_t run = 0; run < report.runs.size(); ++run) text += fmt::format("Run {}: {}\n", run + 1, report.runs[run]);
  constexpr std::string_view kHeading = "Output";
  size_t width = kHeading.size();
  for (const OutputError& output : report.outputs) width = std::max(width, output.name.size());
  if (!report.outputs.empty()) text += fmt::format("{:{}}  Largest error\n", kHeading, width);
  for (const auto& [name, error, passed] : report.outputs)
    text += fmt::format("{:{}}  {:.3g}{}\n", name, width, error, passed ? "" : "  too large");
  for (const std::string& note : report.notes) text += fmt::format("Note: {}\n", note);
  switch (report.verdict) {
    case Verdict::Passed: return text + "The check passed.\n";
    case Verdict::Undecided: return text + fmt::format("The check could not be made: {}.\n", report.reason);
    case Verdict::Failed: text += fmt::format("The check failed: {}.\n", report.reason);
  }
  std::string rules;
  for (const auto& [rule, node] : report.culprits) {
    text +=
        fmt::format("{} fails after {} rewrites {}.\n", rules.empty() ? "It first" : "Without that, it", rule, node);
    rules += ' ' + rule;
  }
  if (!rules.empty()) text += fmt::format("To leave that out: --skip-optimization{}\n", rules);
  return text;
}

}  // namespace onnxtrim
