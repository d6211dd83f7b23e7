#include "api/parts.h"

#include "base/memory_source.h"
#include "onnx/encoder.h"
#include "onnx/reader.h"

namespace onnxtrim {
namespace {

// Up to here, callers of onnxsim get the whole model.
constexpr int64_t kLargestFileReadWhole = int64_t{100} << 20;

}  // namespace

std::string read_without_weights(const std::filesystem::path& path) {
  const auto file = std::make_shared<const InputFile>(path);
  if (file->size() > kLargestFileReadWhole) {
    const LoadedModel loaded = read_model(path);
    const std::string location = path.filename().string();
    const auto in_place = [&](const Tensor& tensor) {
      return tensor.range() != nullptr ? ExternalPlace{location, tensor.range()->offset} : ExternalPlace();
    };
    if (loaded.files.data.empty()) return encode_model(loaded.model, in_place).to_string();
  }
  return read_all({file, 0, file->size()});
}

}  // namespace onnxtrim
