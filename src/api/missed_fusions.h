#pragma once

#include <vector>

#include "ir/model.h"
#include "onnxtrim/model_input.h"
#include "onnxtrim/options.h"
#include "onnxtrim/report.h"

namespace onnxtrim {

// Adds the fused operators that `result` goes without for want of a higher opset or of the target for ONNX Runtime.
// It finds them by simplifying the input again with each, so the remedy that it names is known to work.
void add_missed_fusions(const Model& result, const ModelInput& input, const Options& options,
                        std::vector<Obstacle>& obstacles);

}  // namespace onnxtrim
