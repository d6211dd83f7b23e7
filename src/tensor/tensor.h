#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "base/byte_source.h"
#include "tensor/element_type.h"

namespace onnxtrim {

using Ints = std::vector<int64_t>;

// Shared memory, aligned for any element type. Whoever allocates it fills it; after that nobody writes.
class Bytes {
 public:
  Bytes() = default;
  explicit Bytes(size_t size);
  static Bytes copy_of(std::span<const std::byte> bytes);

  size_t size() const { return size_; }
  template <class T = std::byte>
  std::span<const T> view() const {
    return {reinterpret_cast<const T*>(words_.get()), size_ / sizeof(T)};
  }
  template <class T = std::byte>
  std::span<T> fill() {
    return {reinterpret_cast<T*>(words_.get()), size_ / sizeof(T)};
  }

 private:
  std::shared_ptr<uint64_t[]> words_;
  size_t size_ = 0;
};

// How to make a tensor's bytes when they are needed. It cannot fail, unless reading a file does.
struct LazyTensor {
  std::function<Bytes()> make;
  int64_t work = 0;  // Elements that it computes, those of deferred operands included.
  int depth = 1;     // How many lazy tensors deep it runs.
  // Equal for equal lazy tensors over weights in a file; 0 when the bytes are cheap enough to hash instead.
  uint64_t fingerprint = 0;
  // If set, it makes `count` elements from `first` on, without the others. See chunks.h.
  std::function<Bytes(int64_t first, int64_t count)> make_chunk;
};

// A tensor as a file holds it in a field of varints, which the writer copies instead of decoding.
struct Encoding {
  int field = 0;
  SourceRange range;
};

// An immutable array in ONNX's raw layout. Its bytes are in memory, in a range of a file, or deferred.
// Copies share them. The dims have passed checked_element_count().
class Tensor {
 public:
  Tensor() = default;
  Tensor(ElementType type, Ints dims, Bytes bytes);
  Tensor(ElementType type, Ints dims, SourceRange range);
  Tensor(ElementType type, Ints dims, LazyTensor lazy, Encoding encoding = {});
  Tensor(Ints dims, std::vector<std::string> strings);

  explicit operator bool() const { return header_ != nullptr; }
  ElementType type() const { return header_ ? header_->type : ElementType::Undefined; }
  const Ints& dims() const;
  int64_t rank() const { return header_ ? std::ssize(header_->dims) : 0; }
  int64_t count() const { return header_ ? header_->count : 0; }
  int64_t byte_size() const;

  // Reads or computes the bytes, and does not keep them. Safe from several threads.
  Bytes load() const;
  // A part of the bytes. A deferred tensor is computed whole, unless it comes in chunks.
  void read(int64_t offset, std::span<std::byte> into) const;
  const std::vector<std::string>& strings() const;

  bool in_memory() const { return range() == nullptr && lazy() == nullptr; }
  const SourceRange* range() const;
  const LazyTensor* lazy() const;
  const Encoding* encoding() const;

  // The same bytes under other dims with the same count.
  Tensor with_dims(Ints dims) const;
  // The same tensor with its bytes in memory.
  Tensor loaded() const;

  // Whether all elements have the same bytes. It reads them once, however often it is asked.
  // The tensor must not be lazy, and its elements must be whole bytes.
  bool is_uniform() const;
  bool shares_bytes_with(const Tensor& other) const { return *this && other && &storage() == &other.storage(); }
  // A hash of the type, the dims and a sample of the bytes.
  uint64_t fingerprint() const;
  // Same type, dims and bytes, so 0.0 and -0.0 differ and a NaN equals itself.
  friend bool operator==(const Tensor& a, const Tensor& b);

 private:
  struct Storage;
  struct Header {
    ElementType type;
    int64_t count;
    Ints dims;
    std::shared_ptr<const Storage> storage;
  };
  Tensor(ElementType type, Ints dims, std::shared_ptr<const Storage> storage);
  const Storage& storage() const;

  std::shared_ptr<const Header> header_;
};

struct SparseTensor {
  Tensor values;
  Tensor indices;
  Ints dims;
  friend bool operator==(const SparseTensor&, const SparseTensor&) = default;
};

}  // namespace onnxtrim
