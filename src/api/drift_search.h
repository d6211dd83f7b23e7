#pragma once

#include <string>

#include "check/converted.h"
#include "edit/precision/hazards.h"
#include "onnxtrim/check.h"

namespace onnxtrim {

struct DriftFindings {
  Stretch kept;         // It is empty unless rounding in it moves the outputs too far.
  Drift drift;          // With that stretch kept.
  std::string failure;  // Unless it is empty, the models could not be compared.
};

// Converts copies of a writable model, and runs them with float16 rounded as on a GPU. If the outputs move too far, it
// looks for a short stretch of the graph that prevents that by staying float32.
DriftFindings search_drift(const Model& model, const Peaks& peaks, const Options& options, const CheckOptions& inputs);

}  // namespace onnxtrim
