#pragma once

#include <functional>
#include <string>
#include <vector>

#include "onnxtrim/executor.h"

namespace onnxtrim {

// Runs `onnxtrim ARGUMENTS...`, prints what there is to say, and returns the exit status:
// 0 on success, 1 on an error, 2 on bad usage and 130 when cancelled. `executor` may be null.
int run_command_line(const std::vector<std::string>& arguments, Executor* executor,
                     std::function<bool()> should_cancel = {});

}  // namespace onnxtrim
