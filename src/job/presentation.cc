#include "job/presentation.h"

#include <fmt/core.h>

namespace onnxtrim {

ReportOptions report_options_for(const Presentation& shown) {
  const bool has_page = !shown.page.empty();
  const bool prints_metrics = !shown.quiet || shown.json;
  return {.metrics = prints_metrics || has_page,
          .diff = shown.diff || has_page,
          .explain = shown.explain || has_page,
          .annotate = shown.annotate,
          .drawing = has_page || shown.draws};
}

std::string format_report(const Report& report, const Presentation& shown, bool in_colour) {
  const bool has_failed = report.check && report.check->verdict != Verdict::Passed;
  std::string text;
  if (!shown.quiet) text = "Finish! Here is the difference:\n" + format_table(report, in_colour);
  if (shown.diff) text += format_diff(*report.diff);
  if (shown.explain) text += format_explanation(report);
  if (shown.quiet && !has_failed) return text;
  for (const std::string& note : report.notes) text += fmt::format("Note: {}\n", note);
  if (report.target) text += format_remaining(*report.target);
  return report.check ? text + format_check(*report.check) : text;
}

}  // namespace onnxtrim
