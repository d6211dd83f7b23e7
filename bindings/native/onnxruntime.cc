#include <onnxruntime_cxx_api.h>

#include <algorithm>
#include <cstdlib>
#include <future>
#include <map>
#include <optional>
#include <stdexcept>
#include <utility>

#include "base/fail.h"
#include "job/profiling.h"
#include "runtime.h"
#include "tensor/element_type.h"

namespace onnxtrim {
namespace {

namespace fs = std::filesystem;

constexpr std::chrono::milliseconds kPollInterval{50};

Ort::Value to_runtime(const HostTensor& tensor) {
  const Ort::AllocatorWithDefaultOptions allocator;
  Ort::Value value = Ort::Value::CreateTensor(allocator, tensor.dims.data(), tensor.dims.size(),
                                              static_cast<ONNXTensorElementDataType>(tensor.element_type));
  for (size_t index = 0; index < tensor.strings.size(); ++index) {
    const std::string& text = tensor.strings[index];
    std::ranges::copy(text, value.GetResizedStringTensorElementBuffer(index, text.size()));
  }
  std::ranges::copy(tensor.bytes, static_cast<char*>(value.GetTensorMutableRawData()));
  return value;
}

// Adds a tensor, the elements of a sequence or optional, or a map's keys and values.
void collect(const Ort::Value& value, std::vector<HostTensor>& tensors) {
  if (value == nullptr || !value.HasValue()) return;
  if (!value.IsTensor()) {
    const Ort::AllocatorWithDefaultOptions allocator;
    for (size_t index = 0; index < value.GetCount(); ++index)
      collect(value.GetValue(static_cast<int>(index), allocator), tensors);
    return;
  }
  const Ort::TensorTypeAndShapeInfo info = value.GetTensorTypeAndShapeInfo();
  HostTensor& tensor = tensors.emplace_back(HostTensor{info.GetElementType(), info.GetShape()});
  const auto type = static_cast<ElementType>(tensor.element_type);
  const auto count = static_cast<int64_t>(info.GetElementCount());
  if (type == ElementType::String) {
    for (int64_t index = 0; index < count; ++index) tensor.strings.push_back(value.GetStringTensorElement(index));
  } else if (count > 0) {
    tensor.bytes.assign(static_cast<const char*>(value.GetTensorRawData()), packed_size(type, count));
  }
}

Ort::Session start_session(const Ort::Env& environment, const Runtime::Source& model,
                           const Ort::SessionOptions& options) {
  if (const auto* path = std::get_if<fs::path>(&model)) return {environment, path->c_str(), options};
  const auto& bytes = std::get<std::string>(model);
  return {environment, bytes.data(), bytes.size(), options};
}

class RuntimeSession final : public Session {
 public:
  RuntimeSession(const Ort::Env& environment, const Runtime::Source& model, Ort::SessionOptions options,
                 RuntimeTraces* traces, ShouldCancel should_cancel)
      : traces_(traces),
        should_cancel_(std::move(should_cancel)),
        options_(std::move(options)),
        session_(start_session(environment, model, options_)) {}
  RuntimeSession(const RuntimeSession&) = delete;
  RuntimeSession& operator=(const RuntimeSession&) = delete;
  ~RuntimeSession() override {
    try {
      if (traces_ != nullptr) traces_->finished.push_back({session_.EndProfilingAllocated(allocator_).get(), start_});
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the run is worth more than this trace.
    }
  }

  std::vector<std::vector<HostTensor>> run(const std::vector<std::pair<std::string, HostTensor>>& inputs) override {
    std::map<std::string, std::vector<Ort::Value>> elements;
    for (const auto& [name, tensor] : inputs) elements[name].push_back(to_runtime(tensor));
    std::vector<const char*> names;
    std::vector<Ort::Value> values;
    for (auto& [name, tensors] : elements) {
      names.push_back(name.c_str());
      values.push_back(is_sequence(name) ? Ort::Value::CreateSequence(tensors) : std::move(tensors.front()));
    }
    std::vector<std::vector<HostTensor>> outputs;
    for (const Ort::Value& output : run_until_cancelled(names, values)) collect(output, outputs.emplace_back());
    return outputs;
  }

 private:
  bool is_sequence(const std::string& input) const {
    for (size_t index = 0; index < session_.GetInputCount(); ++index) {
      if (input != session_.GetInputNameAllocated(index, allocator_).get()) continue;
      const Ort::TypeInfo type = session_.GetInputTypeInfo(index);
      if (type.GetONNXType() != ONNX_TYPE_OPTIONAL) return type.GetONNXType() == ONNX_TYPE_SEQUENCE;
      return type.GetOptionalTypeInfo().GetOptionalElementType().GetONNXType() == ONNX_TYPE_SEQUENCE;
    }
    return false;
  }

  std::vector<Ort::Value> run_until_cancelled(const std::vector<const char*>& names,
                                              const std::vector<Ort::Value>& values) {
    std::vector<Ort::AllocatedStringPtr> owned;
    std::vector<const char*> wanted;
    for (size_t index = 0; index < session_.GetOutputCount(); ++index)
      wanted.push_back(owned.emplace_back(session_.GetOutputNameAllocated(index, allocator_)).get());
    Ort::RunOptions options;
    options.SetRunLogSeverityLevel(ORT_LOGGING_LEVEL_FATAL);
    auto outputs = std::async(std::launch::async, [&] {
      return session_.Run(options, names.data(), values.data(), values.size(), wanted.data(), wanted.size());
    });
    while (outputs.wait_for(kPollInterval) != std::future_status::ready) {
      if (should_cancel_()) options.SetTerminate();
    }
    return outputs.get();
  }

  Profiler::Clock::time_point start_ = Profiler::Clock::now();
  RuntimeTraces* traces_;
  ShouldCancel should_cancel_;
  Ort::AllocatorWithDefaultOptions allocator_;
  Ort::SessionOptions options_;  // They keep the custom library loaded.
  Ort::Session session_;
};

class OnnxRuntime final : public Runtime {
 public:
  OnnxRuntime(RuntimeSettings settings, ShouldCancel should_cancel)
      : settings_(std::move(settings)), should_cancel_(std::move(should_cancel)) {}

  bool is_available() override { return true; }
  bool can_optimize() override { return true; }

 protected:
  std::unique_ptr<Session> load(const Source& model, const fs::path& data_folder, int threads) override {
    Ort::SessionOptions options = session_options(ORT_DISABLE_ALL, data_folder);
    options.SetIntraOpNumThreads(threads);
    options.AddConfigEntry("session.force_spinning_stop", "1");  // Between runs, the cores are ours.
    if (settings_.traces != nullptr) options.EnableProfiling(settings_.traces->next_prefix().c_str());
    return std::make_unique<RuntimeSession>(*environment_, model, std::move(options), settings_.traces, should_cancel_);
  }

  void write_optimized(const Source& model, const fs::path& data_folder, const fs::path& output) override {
    Ort::SessionOptions options = session_options(ORT_ENABLE_BASIC, data_folder);
    options.SetOptimizedModelFilePath(output.c_str());
    options.AddConfigEntry("session.optimized_model_external_initializers_file_name",
                           (output.filename() += ".data").c_str());
    start_session(*environment_, model, options);
  }

 private:
  // The first call starts the runtime.
  Ort::SessionOptions session_options(GraphOptimizationLevel level, const fs::path& data_folder) {
    if (!environment_) environment_.emplace(ORT_LOGGING_LEVEL_FATAL, "onnxtrim").DisableTelemetryEvents();
    Ort::SessionOptions options;
    options.SetGraphOptimizationLevel(level);
    options.SetLogSeverityLevel(ORT_LOGGING_LEVEL_FATAL);
    // How a sum is split among threads would show in the folded bytes.
    options.SetIntraOpNumThreads(1);
    if (!data_folder.empty())
      options.AddConfigEntry("session.model_external_initializers_file_folder_path", data_folder.c_str());
    if (const fs::path& library = settings_.custom_lib; !library.empty())
      options.RegisterCustomOpsLibrary((fs::exists(library) ? fs::absolute(library) : library).c_str());
    return options;
  }

  RuntimeSettings settings_;
  ShouldCancel should_cancel_;
  std::optional<Ort::Env> environment_;
};

}  // namespace

std::unique_ptr<Runtime> make_runtime(const RuntimeSettings& settings, const ShouldCancel& should_cancel) {
  // The call that turns telemetry off takes an environment, so only the variable covers the making of that.
  setenv("ORT_DISABLE_TELEMETRY", "1", /*replace=*/0);
  return std::make_unique<OnnxRuntime>(settings, should_cancel);
}

}  // namespace onnxtrim
