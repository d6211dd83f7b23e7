#pragma once

#include <vector>

#include "check/runner.h"
#include "onnxtrim/check.h"

namespace onnxtrim {

// Runs both models in pieces, and measures the error in each tensor of the original that the other has too.
// Throws RuntimeRefusal.
LayerComparison compare_layers(const LoadModel& original, const LoadModel& other, const std::vector<Feeds>& feeds,
                               const RunContext& runtime);

}  // namespace onnxtrim
