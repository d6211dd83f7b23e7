#include "tensor/chunks.h"

#include <algorithm>

#include "base/byte_spans.h"
#include "base/checked.h"
#include "tensor/movement.h"

namespace onnxtrim {
namespace {

// An operand that is broadcast is fetched anew for every chunk.
bool is_cheap(const Tensor& operand) {
  const int64_t work = operand.lazy() != nullptr ? operand.lazy()->work : operand.count();
  return byte_width(operand.type()) > 0 && (operand.in_memory() || work <= kChunkElements);
}

}  // namespace

bool comes_in_chunks(const Tensor& tensor) {
  return byte_width(tensor.type()) > 0 && (tensor.lazy() == nullptr || tensor.lazy()->make_chunk);
}

Bytes load_chunk(const Tensor& tensor, int64_t first, int64_t count) {
  if (count == tensor.count()) return tensor.load();
  if (const LazyTensor* lazy = tensor.lazy()) return lazy->make_chunk(first, count);
  const int width = byte_width(tensor.type());
  Bytes chunk(count * width);
  tensor.read(first * width, chunk.fill());
  return chunk;
}

void make_chunked(LazyTensor& lazy, const ElementwiseKernel& kernel, const std::vector<Tensor>& operands,
                  ElementType type, const Ints& dims) {
  const int64_t total = checked_element_count(dims).value_or(0);
  const auto suits = [&](const Tensor& operand) {
    return operand && (operand.count() == total ? comes_in_chunks(operand) : is_cheap(operand));
  };
  if (total <= kChunkElements || !std::ranges::all_of(operands, suits) ||
      std::ranges::count(operands, total, &Tensor::count) == 0)
    return;

  lazy.make_chunk = [=](int64_t first, int64_t count) {
    std::vector<Tensor> chunks;
    for (const Tensor& operand : operands) {
      if (operand.count() == 1) {
        chunks.push_back(operand.with_dims({}));
      } else {
        chunks.emplace_back(
            operand.type(), Ints{count},
            operand.count() == total ? load_chunk(operand, first, count) : expand_chunk(operand, dims, first, count));
      }
    }
    return kernel(chunks);
  };
  lazy.make = [make_chunk = lazy.make_chunk, total, width = byte_width(type)] {
    Bytes whole(total * width);
    for (int64_t first = 0; first < total; first += kChunkElements) {
      const Bytes chunk = make_chunk(first, std::min(kChunkElements, total - first));
      copy_bytes(chunk.view(), whole.fill().subspan(first * width));
    }
    return whole;
  };
}

}  // namespace onnxtrim
