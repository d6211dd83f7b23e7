#pragma once

#include <string>
#include <vector>

#include "edit/precision/hazards.h"

namespace onnxtrim {

// What stays float32 and why, for a plan that has not been carried out yet.
std::vector<std::string> notes_on_float16(const TypeGroups& groups, const HalfPlan& plan, const Options& options);
// For a result whose outputs have moved too far.
std::string advice_on_drift(const Options& options);

}  // namespace onnxtrim
