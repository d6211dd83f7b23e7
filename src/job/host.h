#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "onnxtrim/executor.h"

// What the program around a job supplies.
namespace onnxtrim {

class CustomOperators;
struct RuntimeTraces;

// The name of one of ONNX Runtime's execution providers, and its options.
using Provider = std::pair<std::string, std::map<std::string, std::string>>;
constexpr const char* kCpuProvider = "CPUExecutionProvider";

struct RuntimeSettings {
  std::filesystem::path custom_lib;  // A library of operators, unless empty.
  RuntimeTraces* traces = nullptr;   // Not owned. With it, every session is profiled.
  std::vector<Provider> providers;   // In order of preference. None means the CPU.
};

// A front's runtime. A model whose IR version it finds too new is offered again, labelled with the newest that it
// takes.
class Runtime : public Executor {
 public:
  using Source = std::variant<std::string, std::filesystem::path>;

  std::unique_ptr<Session> open(const Source& model) final;
  std::unique_ptr<Session> open_on_all_cores(const std::filesystem::path& model) final;
  // Writes the model as ONNX Runtime's basic optimisations leave it.
  void optimize(const Source& input, const std::filesystem::path& output);
  virtual bool can_optimize() { return false; }
  virtual std::vector<std::string> providers() { return {kCpuProvider}; }
  // It is unlimited until a model has been too new.
  int64_t newest_ir_version() const { return newest_ir_version_; }

 protected:
  // The external data of serialized bytes lies in `data_folder`, which is otherwise empty.
  virtual std::unique_ptr<Session> load(const Source& model, const std::filesystem::path& data_folder, int threads) = 0;
  virtual void write_optimized(const Source& /*model*/, const std::filesystem::path& /*data_folder*/,
                               const std::filesystem::path& /*output*/) {}

 private:
  int64_t newest_ir_version_ = INT64_MAX;
};

class Host {
 public:
  virtual ~Host() = default;
  // Not owned, and null if there is none.
  virtual Runtime* runtime(const RuntimeSettings& settings) = 0;
  // For CheckOptions::reference.
  virtual Executor* reference() { return nullptr; }
  // Not owned, and null if there are none. Unless it `imports`, only those that were handed over by name count.
  virtual CustomOperators* custom_operators(bool /*imports*/) { return nullptr; }
  // A command is about to simplify several models.
  virtual void begin_several_jobs() {}
  // Where asking is costly, the answer may be a little out of date.
  virtual bool should_cancel() = 0;
  // From now until the next job asks for its runtime(), it may not be.
  virtual void answer_promptly() {}
};

// Throws Cancelled if that was asked for at any time before.
void stop_if_cancelled_by_now(Host& host);

}  // namespace onnxtrim
