#pragma once

#include <filesystem>
#include <string_view>
#include <variant>

namespace onnxtrim {

// A serialized ModelProto. The bytes are not copied, so they must outlive the call that takes them.
struct ModelBytes {
  std::string_view bytes;
  std::filesystem::path data_folder;  // Where its external data lies, if it has any.
};

// A file is binary ONNX, or ONNX text when it is called *.onnxtxt. Its external data lies beside it.
using ModelInput = std::variant<std::filesystem::path, ModelBytes>;

}  // namespace onnxtrim
