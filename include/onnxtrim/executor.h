#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <utility>
#include <variant>
#include <vector>

namespace onnxtrim {

// A tensor on its way to or from a runtime.
struct HostTensor {
  int32_t element_type = 0;  // A TensorProto.DataType.
  std::vector<int64_t> dims;
  std::string bytes;                 // Laid out as in raw_data.
  std::vector<std::string> strings;  // Instead, for strings.
};

// A loaded model. Whatever it cannot do, it reports by throwing a std::exception.
class Session {
 public:
  virtual ~Session() = default;
  // A sequence or optional comes in as one entry per element. Each output is a list: a tensor alone, or its elements.
  virtual std::vector<std::vector<HostTensor>> run(const std::vector<std::pair<std::string, HostTensor>>& inputs) = 0;
};

// A runtime, which evaluates the operators that onnxtrim has no kernel for. It starts on first use.
class Executor {
 public:
  virtual ~Executor() = default;
  // False when the runtime turns out not to be installed.
  virtual bool is_available() = 0;
  // Loads a serialized model or a file, with the runtime's own optimisations off.
  virtual std::unique_ptr<Session> open(const std::variant<std::string, std::filesystem::path>& model) = 0;
  // The same for the check, which needs speed and not the same bits on every machine.
  virtual std::unique_ptr<Session> open_on_all_cores(const std::filesystem::path& model) { return open(model); }
};

}  // namespace onnxtrim
