#include "cli/presentation.h"

#include "base/fail.h"
#include "base/output_file.h"

namespace onnxtrim {

ReportOptions report_options_for(const Presentation& shown) {
  const bool has_page = !shown.page.empty();
  return {.metrics = !shown.quiet || shown.json || has_page,
          .diff = shown.diff || has_page,
          .explain = shown.explain || has_page,
          .annotate = shown.annotate};
}

std::string format_report(const Report& report, const Presentation& shown, bool in_colour) {
  const bool has_failed = report.check && report.check->verdict != Verdict::Passed;
  std::string text;
  if (!shown.quiet) text = "Finish! Here is the difference:\n" + format_table(report, in_colour);
  if (shown.diff) text += format_diff(*report.diff);
  if (shown.explain) text += format_explanation(report);
  if (shown.quiet && !has_failed) return text;
  for (const std::string& note : report.notes) text += fmt::format("Note: {}\n", note);
  return report.check ? text + format_check(*report.check) : text;
}

void require_valid_page(const Job& job) {
  const std::filesystem::path& page = job.presentation.page;
  if (page.empty()) return;
  require_replaceable(page);
  const auto resolved = [](const std::filesystem::path& path) {
    std::error_code ignored;
    return std::filesystem::weakly_canonical(std::filesystem::absolute(path, ignored), ignored);
  };
  if (resolved(page) == resolved(job.input) || resolved(page) == resolved(job.output))
    fail(ErrorKind::InvalidOption, "the report would replace the model '{}'", page.string());
}

void write_page(const Report& report, const Job& job) {
  if (job.presentation.page.empty()) return;
  const std::string page = to_html(report, job.input.filename().string());
  OutputFile file(job.presentation.page, std::ssize(page), false, job.options.should_cancel);
  file.write(std::as_bytes(std::span(page)));
  file.finish();
  file.publish();
}

}  // namespace onnxtrim
