#pragma once

#include <string>
#include <vector>

#include "base/cancellation.h"
#include "base/file_writer.h"
#include "tensor/tensor.h"

namespace onnxtrim {

// A tensor's bytes, in raw layout or in the tensor's Encoding.
struct Payload {
  Tensor tensor;
  bool encoded = false;

  const SourceRange* range() const { return encoded ? &tensor.encoding()->range : tensor.range(); }
  int64_t size() const { return encoded ? range()->length : tensor.byte_size(); }
};

// The contents of a file, with holes where large payloads go. Those are fetched block by block, on several cores.
struct WireBytes {
  struct Hole {
    size_t at = 0;  // In `bytes`.
    Payload payload;
  };
  std::string bytes;
  std::vector<Hole> holes;

  int64_t size() const;
  void write_to(FileWriter& file) const;
  std::string to_string(const ShouldCancel& should_cancel = {}) &&;
};

}  // namespace onnxtrim
