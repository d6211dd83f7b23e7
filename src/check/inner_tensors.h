#pragma once

#include <filesystem>
#include <functional>
#include <string_view>
#include <vector>

#include "check/runner.h"
#include "onnxtrim/check.h"

namespace onnxtrim {

// Whether an analysed value holds floats, or its type is not known.
bool may_be_float(Value value);

// What the check would give this model, in at least one run. `file`, unless empty, holds it. Throws RuntimeRefusal.
std::vector<Feeds> find_feeds(const LoadModel& load, const std::filesystem::path& file, CheckOptions options,
                              const RunContext& runtime);

// Runs a writable model piece by piece on the check's inputs, and shows each float tensor that is no weight, as often
// as it is computed. It reaches into Ifs and Loops, but not into Scans or calls. Throws RuntimeRefusal.
void visit_inner_tensors(const Model& model, const CheckOptions& options, const RunContext& runtime,
                         const std::function<void(std::string_view name, const HostTensor&)>& visit);

}  // namespace onnxtrim
