#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "onnxtrim/report.h"

namespace onnxtrim {

// What a run prints and writes besides the model.
struct Presentation {
  bool quiet = false, json = false, lists_all = false;
  std::vector<std::string> fates_of;  // Parts of the names of nodes to look up.
  bool formulas = false;
  bool explain = false, diff = false, annotate = false;
  std::filesystem::path page;  // Unless empty.
  bool draws = false;          // The caller may ask for a page later.
  std::vector<std::string> tensor_patterns;
};

ReportOptions report_options_for(const Presentation& shown);
// What the command prints.
std::string format_report(const Report& report, const Presentation& shown, bool in_colour);

}  // namespace onnxtrim
