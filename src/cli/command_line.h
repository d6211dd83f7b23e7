#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "onnxtrim/executor.h"

namespace onnxtrim {

class CustomOperators;
struct RuntimeTraces;

// The name of one of ONNX Runtime's execution providers, and its options.
using Provider = std::pair<std::string, std::map<std::string, std::string>>;
constexpr const char* kCpuProvider = "CPUExecutionProvider";

// Writes the first model to the second path, as ONNX Runtime's basic optimisations leave it.
using RuntimeOptimizer = std::function<void(const std::filesystem::path&, const std::filesystem::path&)>;

struct RuntimeSettings {
  std::filesystem::path custom_lib;  // A library of operators, unless empty.
  RuntimeTraces* traces = nullptr;   // Not owned. With it, every session is profiled.
  std::vector<Provider> providers;   // In order of preference. None means the CPU.
};

// What the program around the command line supplies.
class Host {
 public:
  virtual ~Host() = default;
  // Not owned, and null if there is none.
  virtual Executor* executor(const RuntimeSettings& settings) = 0;
  // Those that its executor can use.
  virtual std::vector<std::string> providers() { return {kCpuProvider}; }
  // For CheckOptions::reference.
  virtual Executor* reference() { return nullptr; }
  // Empty if there is none. It has the settings that executor() got.
  virtual RuntimeOptimizer optimizer() { return {}; }
  // Not owned, and null if there are none. Unless it `imports`, only those that were handed over by name count.
  virtual CustomOperators* custom_operators(bool /*imports*/) { return nullptr; }
  virtual bool should_cancel() = 0;
};

// Runs `onnxtrim ARGUMENTS...`, prints what there is to say, and returns the exit status:
// 0 on success, 1 on an error or a check that did not pass, 2 on bad usage and 130 when cancelled.
int run_command_line(const std::vector<std::string>& arguments, Host& host);

}  // namespace onnxtrim
