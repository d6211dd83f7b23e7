#pragma once

#include <memory>

#include "base/cancellation.h"
#include "cli/command_line.h"
#include "onnxtrim/executor.h"

namespace onnxtrim {

class Runtime : public Executor {
 public:
  virtual RuntimeOptimizer optimizer() = 0;
};

// ONNX Runtime, or null in a build without it.
std::unique_ptr<Runtime> make_runtime(const RuntimeSettings& settings, const ShouldCancel& should_cancel);

}  // namespace onnxtrim
