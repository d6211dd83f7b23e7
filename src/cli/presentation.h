#pragma once

#include <string>

#include "cli/arguments.h"
#include "onnxtrim/report.h"

// What the command makes of a run's report.
namespace onnxtrim {

ReportOptions report_options_for(const Presentation& shown);
std::string format_report(const Report& report, const Presentation& shown, bool in_colour);

// Both do nothing unless the job asks for a page. The first throws before any work is done.
void require_valid_page(const Job& job);
void write_page(const Report& report, const Job& job);

}  // namespace onnxtrim
