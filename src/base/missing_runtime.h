#pragma once

#include <string_view>

#include "onnxtrim/executor.h"

namespace onnxtrim {

// Ends a sentence about what a step needs. Installing a package helps only a front that has an executor to use it.
inline std::string_view missing_runtime(const Executor* executor) {
  return executor != nullptr ? "ONNX Runtime (pip install onnxruntime)"
                             : "ONNX Runtime, and this program has no runtime";
}

}  // namespace onnxtrim
