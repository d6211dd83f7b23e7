#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "job/host.h"

namespace onnxtrim {

// As the first argument, it tells that the command began in another process, which has printed its first lines.
constexpr std::string_view kRestarted = "--restarted";

// Runs `onnxtrim ARGUMENTS...`, prints what there is to say, and returns the exit status:
// 0 on success, 1 on an error or a check that did not pass, 2 on bad usage and 130 when cancelled.
int run_command_line(const std::vector<std::string>& arguments, Host& host);

}  // namespace onnxtrim
