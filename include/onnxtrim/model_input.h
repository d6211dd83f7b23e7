#pragma once

#include <filesystem>
#include <memory>
#include <string_view>
#include <variant>
#include <vector>

namespace onnxtrim {

class ByteSource;

// A serialized ModelProto. The bytes are not copied, so they must outlive the call that takes them.
struct ModelBytes {
  std::string_view bytes;
  std::filesystem::path data_folder;  // Where its external data lies, if it has any.
  // For a binding: raw_data that was left out of the bytes. Such a tensor has a segment that begins at -1 - index.
  std::vector<std::shared_ptr<const ByteSource>> weights;
};

// A file is binary ONNX, or ONNX text when it is called *.onnxtxt. Its external data lies beside it.
using ModelInput = std::variant<std::filesystem::path, ModelBytes>;

}  // namespace onnxtrim
