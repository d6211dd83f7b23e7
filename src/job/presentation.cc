#include "job/presentation.h"

#include <fmt/core.h>

#include <cstdint>

namespace onnxtrim {

ReportOptions report_options_for(const Presentation& shown) {
  const bool has_page = !shown.page.empty();
  const bool prints_metrics = !shown.quiet || shown.json || shown.formulas;
  return {.metrics = prints_metrics || has_page,
          .diff = shown.diff || has_page || !shown.fates_of.empty(),
          .explain = shown.explain || has_page,
          .annotate = shown.annotate,
          .drawing = has_page || shown.draws};
}

std::string format_report(const Report& report, const Presentation& shown, bool in_colour) {
  const bool has_failed = report.check && report.check->verdict != Verdict::Passed;
  std::string text;
  if (!shown.quiet) text = "Finish! Here is the difference:\n" + format_table(report, in_colour);
  if (shown.formulas) text += format_formulas(report);
  if (shown.diff) text += format_diff(*report.diff, shown.lists_all ? SIZE_MAX : kUsualDiffLimit);
  if (!shown.fates_of.empty()) text += format_fates(*report.diff, shown.fates_of);
  if (shown.explain) text += format_explanation(report);
  if (shown.quiet && !has_failed) return text;
  for (const std::string& note : report.notes) text += fmt::format("Note: {}\n", note);
  if (report.target) text += format_remaining(*report.target);
  return report.check ? text + format_check(*report.check) : text;
}

}  // namespace onnxtrim
