#pragma once

#include <span>
#include <string>
#include <vector>

#include "onnxtrim/inspect.h"

namespace onnxtrim {

// The nodes' results whose names hold one of the patterns, in the order of the file.
std::vector<InnerTensor> find_tensors(const Drawing& drawing, std::span<const std::string> patterns);

}  // namespace onnxtrim
