#pragma once

#include <string>
#include <string_view>

#include "onnxtrim/report.h"

namespace onnxtrim {

// As to_html(), for two models of which neither need be the result of a run on the other.
std::string comparison_to_html(const Report& report, std::string_view title);

}  // namespace onnxtrim
