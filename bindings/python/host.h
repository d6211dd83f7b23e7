#pragma once

#include <nanobind/nanobind.h>

#include <atomic>
#include <chrono>
#include <exception>
#include <optional>

#include "extensions.h"
#include "job/host.h"
#include "onnxtrim/error.h"

namespace onnxtrim {

nanobind::bytes to_bytes(const std::string& bytes);
std::string from_bytes(nanobind::handle object);
// A tensor crosses as the tuple that _arrays.RawTensor describes.
HostTensor tensor_from_python(nanobind::handle tuple);
// None unless something has imported it.
nanobind::object loaded_module(const char* name);

class PythonHost;

// onnx.reference, which loads files only.
class ReferenceExecutor final : public Executor {
 public:
  explicit ReferenceExecutor(PythonHost& host) : host_(host) {}
  bool is_available() override;
  std::unique_ptr<Session> open(const std::variant<std::string, std::filesystem::path>& model) override;

 private:
  PythonHost& host_;
};

// What the interpreter does for one run that has released the GIL: it runs onnxruntime, and it notices Ctrl-C.
class PythonHost final : public Runtime, public Host {
 public:
  bool is_available() override;
  bool can_optimize() override { return is_available(); }
  std::vector<std::string> providers() override;

  Runtime* runtime(const RuntimeSettings& settings) override;
  Executor* reference() override { return &reference_; }
  CustomOperators* custom_operators(bool imports) override { return &operators_.emplace(*this, imports); }
  bool should_cancel() override;
  void answer_promptly() override { is_prompt_ = true; }
  // Raises what cancelled the run, such as KeyboardInterrupt, if anything did.
  void rethrow_interruption() const;

  // Calls into Python. What is no Exception, such as KeyboardInterrupt, cancels the run.
  template <class Call>
  auto interruptibly(const Call& call) {
    const nanobind::gil_scoped_acquire gil;
    try {
      return call();
    } catch (const nanobind::python_error& error) {
      if (error.matches(PyExc_Exception)) throw;
      interrupt();
      throw Error(ErrorKind::Cancelled, "cancelled");
    }
  }

  // The same, but an Exception becomes a std::runtime_error.
  template <class Call>
  auto with_gil(const Call& call) {
    const nanobind::gil_scoped_acquire gil;
    try {
      return interruptibly(call);
    } catch (const nanobind::python_error& error) {
      throw std::runtime_error(nanobind::str(error.value()).c_str());
    }
  }

 protected:
  std::unique_ptr<Session> load(const Source& model, const std::filesystem::path& data_folder, int threads) override;
  void write_optimized(const Source& model, const std::filesystem::path& data_folder,
                       const std::filesystem::path& output) override;

 private:
  using Clock = std::chrono::steady_clock;
  void interrupt();
  bool can_import(const char* module);

  friend ReferenceExecutor;
  ReferenceExecutor reference_{*this};
  RuntimeSettings settings_;
  std::optional<PythonOperators> operators_;
  std::atomic<Clock::time_point> next_poll_;
  std::atomic<bool> interrupted_ = false, is_prompt_ = false;
  std::exception_ptr interruption_;  // Guarded by the GIL.
};

}  // namespace onnxtrim
