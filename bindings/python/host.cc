#include "host.h"

#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <future>
#include <utility>

#include "base/fail.h"
#include "job/profiling.h"

namespace onnxtrim {
namespace {

namespace nb = nanobind;

// Taking the GIL can mean waiting for another thread, so it is done seldom.
constexpr std::chrono::milliseconds kPollInterval{100};

nb::object runtime_module() { return nb::module_::import_("onnxtrim._runtime"); }

nb::object path_or_none(const std::filesystem::path& path) { return path.empty() ? nb::none() : nb::cast(path); }

nb::object to_python(const Runtime::Source& model) {
  const auto* bytes = std::get_if<std::string>(&model);
  return bytes != nullptr ? to_bytes(*bytes) : nb::cast(std::get<std::filesystem::path>(model));
}

nb::tuple to_python(const HostTensor& tensor) {
  nb::list strings;
  for (const std::string& text : tensor.strings) strings.append(to_bytes(text));
  return nb::make_tuple(tensor.element_type, tensor.dims, to_bytes(tensor.bytes), strings);
}

class PythonSession final : public Session {
 public:
  PythonSession(PythonHost& host, nb::object session, RuntimeTraces* traces, Profiler::Clock::time_point start)
      : host_(host), session_(std::move(session)), traces_(traces), start_(start) {}
  PythonSession(const PythonSession&) = delete;
  PythonSession& operator=(const PythonSession&) = delete;
  ~PythonSession() override {
    const nb::gil_scoped_acquire gil;
    try {
      const auto end_profiling = [&] { return nb::cast<std::filesystem::path>(session_.attr("end_profiling")()); };
      if (traces_ != nullptr) traces_->finished.push_back({host_.with_gil(end_profiling), start_});
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the run is worth more than this trace.
    }
    session_.reset();
  }

  std::vector<std::vector<HostTensor>> run(const std::vector<std::pair<std::string, HostTensor>>& inputs) override {
    return host_.with_gil([&] {
      nb::list feeds;
      for (const auto& [name, tensor] : inputs) feeds.append(nb::make_tuple(name, to_python(tensor)));
      std::vector<std::vector<HostTensor>> outputs;
      const nb::object results = session_.attr("run")(feeds);
      for (const nb::handle tensors : results) {
        auto& output = outputs.emplace_back();
        for (const nb::handle tensor : tensors) output.push_back(tensor_from_python(tensor));
      }
      return outputs;
    });
  }

 private:
  PythonHost& host_;
  nb::object session_;
  RuntimeTraces* traces_;
  Profiler::Clock::time_point start_;
};

}  // namespace

nb::bytes to_bytes(const std::string& bytes) { return nb::bytes(bytes.data(), bytes.size()); }

std::string from_bytes(nb::handle object) {
  const auto bytes = nb::cast<nb::bytes>(object);
  return {bytes.c_str(), bytes.size()};
}

nb::object loaded_module(const char* name) {
  PyObject* module = PyDict_GetItemString(PyImport_GetModuleDict(), name);
  return module != nullptr ? nb::borrow(module) : nb::none();
}

HostTensor tensor_from_python(nb::handle tuple) {
  HostTensor tensor{nb::cast<int32_t>(tuple[0]), nb::cast<std::vector<int64_t>>(tuple[1]), from_bytes(tuple[2])};
  for (const nb::handle text : tuple[3]) tensor.strings.push_back(from_bytes(text));
  return tensor;
}

Runtime* PythonHost::runtime(const RuntimeSettings& settings) {
  settings_ = settings;
  is_prompt_ = false;
  return this;
}

std::vector<std::string> PythonHost::providers() {
  if (!is_available()) return Runtime::providers();
  return with_gil([] { return nb::cast<std::vector<std::string>>(runtime_module().attr("available_providers")()); });
}

void PythonHost::write_optimized(const Source& model, const std::filesystem::path& data_folder,
                                 const std::filesystem::path& output) {
  with_gil([&] {
    runtime_module().attr("optimize")(to_python(model), path_or_none(data_folder), path_or_none(settings_.custom_lib),
                                      output);
  });
}

// A compiled module that Ctrl-C hits while it starts reports an ImportError instead. Python handles signals only in the
// main thread, so another does the import. It must not be the first to import `threading`, or it would pass for that
// one.
bool PythonHost::can_import(const char* module) {
  interruptibly([] { nb::module_::import_("threading"); });
  const auto import = [&] {
    const nb::gil_scoped_acquire gil;
    try {
      return nb::module_::import_(module).is_valid();
    } catch (const nb::python_error&) {
      return false;
    }
  };
  return std::async(import).get();
}

bool PythonHost::is_available() { return can_import("onnxtrim._runtime"); }

bool ReferenceExecutor::is_available() { return host_.can_import("onnxtrim._reference"); }

std::unique_ptr<Session> ReferenceExecutor::open(const std::variant<std::string, std::filesystem::path>& model) {
  return host_.with_gil([&] {
    nb::object session =
        nb::module_::import_("onnxtrim._reference").attr("Session")(std::get<std::filesystem::path>(model));
    return std::make_unique<PythonSession>(host_, std::move(session), nullptr, Profiler::Clock::now());
  });
}

std::unique_ptr<Session> PythonHost::load(const Source& model, const std::filesystem::path& data_folder, int threads) {
  return with_gil([&] {
    RuntimeTraces* traces = settings_.traces;
    const nb::object prefix = traces != nullptr ? nb::cast(traces->next_prefix()) : nb::none();
    const nb::object make_session = runtime_module().attr("Session");
    const auto start = Profiler::Clock::now();
    nb::object session = make_session(to_python(model), path_or_none(data_folder), path_or_none(settings_.custom_lib),
                                      prefix, settings_.providers, threads);
    return std::make_unique<PythonSession>(*this, std::move(session), traces, start);
  });
}

void PythonHost::interrupt() {
  interruption_ = std::current_exception();
  interrupted_ = true;
}

bool PythonHost::should_cancel() {
  const Clock::time_point now = Clock::now();
  if (interrupted_ || (now < next_poll_.load() && !is_prompt_)) return interrupted_;
  next_poll_ = now + kPollInterval;
  const nb::gil_scoped_acquire gil;
  try {
    if (PyErr_CheckSignals() != 0) throw nb::python_error();
    if (const nb::object shutdown = loaded_module("onnxtrim._shutdown"); !shutdown.is_none())
      shutdown.attr("stop_if_exiting")();
  } catch (const nb::python_error&) {
    interrupt();
  }
  return interrupted_;
}

void PythonHost::rethrow_interruption() const {
  if (interruption_) std::rethrow_exception(interruption_);
}

}  // namespace onnxtrim
