#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

namespace onnxtrim {

// What the caller knows about operators that ONNX does not define. Only the thread that started the run asks.
class CustomOperators {
 public:
  virtual ~CustomOperators() = default;
  // Whether infer() is worth calling for this operator, at this version of its domain.
  virtual bool knows(const std::string& domain, const std::string& op_type, int64_t version) = 0;
  // Takes a serialized ModelProto of one node, whose inputs have types and whose small constants are initializers.
  // Returns it with the types of the node's outputs in value_info, or nothing.
  virtual std::optional<std::string> infer(const std::string& model) = 0;
};

}  // namespace onnxtrim
