#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

namespace onnxtrim {

// Bytes that stay where they are until someone needs them: a file, or a caller's buffer.
class ByteSource {
 public:
  ByteSource() = default;
  ByteSource(const ByteSource&) = delete;
  ByteSource& operator=(const ByteSource&) = delete;
  virtual ~ByteSource() = default;

  virtual int64_t size() const = 0;
  // Fills `into` or throws. Safe from several threads.
  virtual void read(int64_t offset, std::span<std::byte> into) const = 0;
};

struct SourceRange {
  std::shared_ptr<const ByteSource> source;
  int64_t offset = 0;
  int64_t length = 0;
};

}  // namespace onnxtrim
