#pragma once

#include <functional>
#include <future>
#include <optional>
#include <string>

#include "ir/model.h"

namespace onnxtrim {

// Runs ONNX's checker on a result's skeleton, in a thread of its own. The model must not change meanwhile.
class Validation {
 public:
  explicit Validation(const Model& result);

  // A fault of the result that the input lacked, in one line. Only a faulty result reads the input.
  std::optional<std::string> new_fault(const std::function<Model()>& read_input);
  // Throws it as an Internal error.
  void require_no_new_fault(const std::function<Model()>& read_input);

 private:
  const Model& result_;
  std::future<std::optional<std::string>> fault_;
};

}  // namespace onnxtrim
