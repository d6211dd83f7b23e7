#pragma once

#include <functional>
#include <string_view>

#include "check/runner.h"
#include "onnxtrim/check.h"

namespace onnxtrim {

// Runs a writable model piece by piece on the check's inputs, and shows each float tensor that is no weight, as often
// as it is computed. It reaches into Ifs and Loops, but not into Scans or calls. Throws RuntimeRefusal.
void visit_inner_tensors(const Model& model, const CheckOptions& options, const RunContext& runtime,
                         const std::function<void(std::string_view name, const HostTensor&)>& visit);

}  // namespace onnxtrim
