#pragma once

#include <memory>

#include "base/cancellation.h"
#include "cli/command_line.h"
#include "onnxtrim/executor.h"

namespace onnxtrim {

// ONNX Runtime, or null in a build without it.
std::unique_ptr<Executor> make_runtime(const RuntimeSettings& settings, const ShouldCancel& should_cancel);

}  // namespace onnxtrim
