#pragma once

#include <string>
#include <string_view>
#include <utility>

#include "base/byte_source.h"
#include "base/byte_spans.h"

namespace onnxtrim {

class MemorySource final : public ByteSource {
 public:
  // The caller keeps these bytes alive.
  explicit MemorySource(std::string_view borrowed) : bytes_(borrowed) {}
  explicit MemorySource(std::string&& owned) : owned_(std::move(owned)), bytes_(owned_) {}

  int64_t size() const override { return std::ssize(bytes_); }
  void read(int64_t offset, std::span<std::byte> into) const override {
    copy_bytes(std::as_bytes(std::span(bytes_)).subspan(offset, into.size()), into);
  }

 private:
  std::string owned_;
  std::string_view bytes_;
};

inline std::string read_all(const SourceRange& range) {
  std::string bytes(range.length, '\0');
  range.source->read(range.offset, std::as_writable_bytes(std::span(bytes)));
  return bytes;
}

}  // namespace onnxtrim
