#pragma once

#include <chrono>
#include <memory>
#include <string>
#include <string_view>

namespace onnxtrim {

// Records where one run spends time and memory. CPU time and memory are those of the whole process.
// It serves one thread, and samples memory in a thread of its own.
class Profiler {
 public:
  using Clock = std::chrono::steady_clock;

  explicit Profiler(std::chrono::milliseconds sampling_interval = std::chrono::milliseconds(5));
  Profiler(const Profiler&) = delete;
  Profiler& operator=(const Profiler&) = delete;
  ~Profiler();

  // Stages nest.
  void begin_stage(std::string_view name);
  void end_stage();
  void add_attempt(std::string_view rule, Clock::duration time, bool changed);
  // Takes in a trace of ONNX Runtime's, whose times count from `start`. Text that is no trace is ignored.
  void add_runtime_trace(std::string_view json, Clock::time_point start);

  // In Chrome's trace format, of the stages that have ended.
  std::string trace() const;
  // A table of stages and one of rules, in lines of plain text.
  std::string summary() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace onnxtrim
