#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>

namespace onnxtrim {

enum class ErrorKind : std::uint8_t {
  InvalidModel,   // The input is not a usable ONNX model.
  InvalidOption,  // An option makes no sense, or none for this model.
  Io,             // A file cannot be read or written.
  Cancelled,
  Internal,  // A fault of onnxtrim's own.
};

// The one exception that onnxtrim throws. Its message is a single printable line.
class Error : public std::runtime_error {
 public:
  Error(ErrorKind kind, const std::string& message) : std::runtime_error(message), kind_(kind) {}
  ErrorKind kind() const { return kind_; }

 private:
  ErrorKind kind_;
};

}  // namespace onnxtrim
