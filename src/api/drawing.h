#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>

#include "onnxtrim/inspect.h"

namespace onnxtrim {

enum class DrawnState : uint8_t { AsRead, Edited };

// Reads and infers a model of its own, so that a run in progress is not disturbed. The options give the target.
std::shared_ptr<const Drawing> draw_input(const ModelInput& input, const Options& options, DrawnState state,
                                          const std::map<std::string, int64_t>& examples);

}  // namespace onnxtrim
