#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "onnxtrim/executor.h"

namespace onnxtrim {

class CustomOperators;
struct RuntimeTraces;

struct RuntimeSettings {
  std::filesystem::path custom_lib;  // A library of operators, unless empty.
  RuntimeTraces* traces = nullptr;   // Not owned. With it, every session is profiled.
};

// What the program around the command line supplies.
class Host {
 public:
  virtual ~Host() = default;
  // Not owned, and null if there is none.
  virtual Executor* executor(const RuntimeSettings& settings) = 0;
  // Not owned, and null if there are none. Unless it `imports`, only those that were handed over by name count.
  virtual CustomOperators* custom_operators(bool /*imports*/) { return nullptr; }
  virtual bool should_cancel() = 0;
};

// Runs `onnxtrim ARGUMENTS...`, prints what there is to say, and returns the exit status:
// 0 on success, 1 on an error or a check that did not pass, 2 on bad usage and 130 when cancelled.
int run_command_line(const std::vector<std::string>& arguments, Host& host);

}  // namespace onnxtrim
