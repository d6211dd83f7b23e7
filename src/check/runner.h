#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "base/cancellation.h"
#include "ir/model.h"
#include "onnxtrim/check.h"
#include "onnxtrim/executor.h"

namespace onnxtrim {

using Feeds = std::vector<std::pair<std::string, HostTensor>>;
using Outputs = std::unordered_map<std::string, std::vector<HostTensor>>;

// Each call gives a fresh, writable copy of one model, whose weights are not loaded.
using LoadModel = std::function<Model()>;

// The copy has its functions inlined where they can be, so that their nodes can be seen and reached.
Model load_inlined(const LoadModel& load, const ShouldCancel& should_cancel);

// The model is writable.
Model load_file(const std::filesystem::path& file, const ShouldCancel& should_cancel);

// Whether the node draws random numbers.
bool draws(Node node);

// The most bytes of weights that the runtime can hold on this machine.
int64_t default_memory_limit();

struct RunContext {
  Executor* executor = nullptr;
  ShouldCancel should_cancel;
  int64_t memory_limit = default_memory_limit();  // A model with more bytes of weights runs in pieces.
  std::function<void(const CheckProgress&)> on_progress;

  void tell(std::string step, int64_t done = 0, int64_t total = 0) const;
  bool needs_pieces(const Model& model) const;
};

// The context that the options ask for.
RunContext run_context(const CheckOptions& options, Executor* executor, ShouldCancel should_cancel);

// A model cannot be loaded or run, which is a finding of the check and not an error.
class RuntimeRefusal : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// A private folder that goes away with this object.
class ScratchFolder {
 public:
  ScratchFolder();
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder();
  const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
};

// A model in the runtime, or one piece of it at a time if it is too large.
// Every run of it draws the same random numbers. Both calls throw RuntimeRefusal.
class Runner {
 public:
  // `model` is writable. `file`, unless empty, holds the same model, and saves writing a copy.
  Runner(const Model& model, std::filesystem::path file, RunContext runtime);
  Outputs run(const Feeds& feeds);

 private:
  template <class Call>
  auto call_runtime(const Call& call) const;
  void open();

  RunContext runtime_;
  std::filesystem::path file_;
  std::vector<std::string> output_names_;
  bool draws_ = false, runs_in_pieces_ = false;
  std::optional<ScratchFolder> scratch_;
  std::unique_ptr<Session> session_;
};

}  // namespace onnxtrim
