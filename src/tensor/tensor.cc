#include "tensor/tensor.h"

#ifdef __linux__
#include <sys/mman.h>
#endif

#include <algorithm>
#include <array>
#include <atomic>
#include <cstring>
#include <variant>

#include "base/addressable.h"
#include "base/byte_spans.h"
#include "base/checked.h"
#include "base/fail.h"
#include "base/hash.h"
#include "tensor/chunks.h"

namespace onnxtrim {
namespace {

constexpr int64_t kSampleBytes = 512;
constexpr int64_t kCompareChunk = int64_t{1} << 18;

// The largest buffers come fresh from the system, and faulting them in page by page takes longer than filling them.
std::shared_ptr<uint64_t[]> allocate(size_t size) {
#ifdef __linux__
  constexpr size_t kHugePage = size_t{2} << 20U, kNeverReused = size_t{32} << 20U;
  if (size >= kNeverReused) {
    size_t room = size + kHugePage;
    const auto block = std::make_shared_for_overwrite<std::byte[]>(room);
    void* start = block.get();
    std::align(kHugePage, size, start, room);
    ::madvise(start, size, MADV_HUGEPAGE);
    return {block, static_cast<uint64_t*>(start)};
  }
#endif
  return std::make_shared_for_overwrite<uint64_t[]>((size + 7) / 8);
}

// Small tensors are hashed whole, so that many nearly equal ones do not collide.
uint64_t sample_hash(const Tensor& tensor) {
  const int64_t size = tensor.byte_size();
  if (size <= 8 * kSampleBytes) return hash_bytes(tensor.load().view());
  uint64_t hash = 0;
  std::array<std::byte, kSampleBytes> sample{};
  for (const int64_t offset : {int64_t{0}, size / 2, size - kSampleBytes}) {
    tensor.read(offset, sample);
    hash = hash_bytes(sample, hash);
  }
  return hash;
}

bool same_bytes(const Tensor& a, const Tensor& b) {
  if (a.in_memory() && b.in_memory()) return equal_bytes(a.load().view(), b.load().view());
  const int64_t size = a.byte_size();
  Bytes left(std::min(size, kCompareChunk)), right(left.size());
  for (int64_t offset = 0; offset < size; offset += kCompareChunk) {
    const auto length = static_cast<size_t>(std::min(size - offset, kCompareChunk));
    a.read(offset, left.fill().first(length));
    b.read(offset, right.fill().first(length));
    if (!equal_bytes(left.view().first(length), right.view().first(length))) return false;
  }
  return true;
}

// Most weights differ within their first elements, so the chunks start small. They overlap by one element.
bool repeats_one_element(const Tensor& tensor) {
  const int64_t size = tensor.byte_size(), width = byte_width(tensor.type());
  for (int64_t offset = 0, chunk = 256; offset + width < size; chunk = std::min<int64_t>(chunk * 16, 1 << 20)) {
    Bytes bytes(std::min(chunk, size - offset));
    tensor.read(offset, bytes.fill());
    if (std::memcmp(bytes.view().data(), bytes.view().data() + width, bytes.size() - width) != 0) return false;
    offset += static_cast<int64_t>(bytes.size()) - width;
  }
  return true;
}

void copy_part(const Bytes& bytes, int64_t size, int64_t offset, std::span<std::byte> into) {
  if (static_cast<int64_t>(bytes.size()) != size)
    fail(ErrorKind::Internal, "a computed tensor has {} bytes instead of {}", bytes.size(), size);
  copy_bytes(bytes.view().subspan(offset, into.size()), into);
}

// The part may begin and end within an element.
void read_in_chunks(const Tensor& tensor, int64_t offset, std::span<std::byte> into) {
  const int64_t width = byte_width(tensor.type());
  while (!into.empty()) {
    const int64_t skipped = offset % width;
    const int64_t count = std::min((skipped + std::ssize(into) + width - 1) / width, kChunkElements + 1);
    const std::span part = into.first(std::min<int64_t>((count * width) - skipped, std::ssize(into)));
    copy_part(load_chunk(tensor, offset / width, count), count * width, skipped, part);
    offset += std::ssize(part);
    into = into.subspan(part.size());
  }
}

enum class Uniformity : uint8_t { Unread, Uniform, Varied };

Tensor computed(const Tensor& tensor) { return tensor.lazy() != nullptr ? tensor.loaded() : tensor; }

}  // namespace

struct Tensor::Storage {
  struct Deferred {
    LazyTensor lazy;
    Encoding encoding;
  };
  using Place = std::variant<Bytes, SourceRange, std::unique_ptr<Deferred>, std::vector<std::string>>;
  explicit Storage(Place where) : place(std::move(where)) {}
  const Deferred* deferred() const {
    const auto* found = std::get_if<std::unique_ptr<Deferred>>(&place);
    return found != nullptr ? found->get() : nullptr;
  }

  Place place;
  mutable std::atomic<uint64_t> sampled = 0;
  mutable std::atomic<Uniformity> uniformity = Uniformity::Unread;
};

Bytes::Bytes(size_t size) : words_(allocate(size)), size_(size) {}

Bytes Bytes::copy_of(std::span<const std::byte> bytes) {
  Bytes copy(bytes.size());
  copy_bytes(bytes, copy.fill());
  return copy;
}

Tensor::Tensor(ElementType type, Ints dims, std::shared_ptr<const Storage> storage)
    : header_(std::make_shared<const Header>(
          Header{type, checked_element_count(dims).value_or(0), std::move(dims), std::move(storage)})) {}

Tensor::Tensor(ElementType type, Ints dims, Bytes bytes)
    : Tensor(type, std::move(dims), std::make_shared<const Storage>(std::move(bytes))) {}

Tensor::Tensor(ElementType type, Ints dims, SourceRange range)
    : Tensor(type, std::move(dims), std::make_shared<const Storage>(std::move(range))) {}

Tensor::Tensor(ElementType type, Ints dims, LazyTensor lazy, Encoding encoding)
    : Tensor(type, std::move(dims),
             std::make_shared<const Storage>(
                 std::make_unique<Storage::Deferred>(Storage::Deferred{std::move(lazy), std::move(encoding)}))) {}

Tensor::Tensor(Ints dims, std::vector<std::string> strings)
    : Tensor(ElementType::String, std::move(dims), std::make_shared<const Storage>(std::move(strings))) {}

const Tensor::Storage& Tensor::storage() const { return *header_->storage; }

const Ints& Tensor::dims() const {
  static const Ints none;
  return header_ ? header_->dims : none;
}

int64_t Tensor::byte_size() const {
  if (const auto* bytes = std::get_if<Bytes>(&storage().place)) return static_cast<int64_t>(bytes->size());
  if (const SourceRange* in_file = range()) return in_file->length;
  if (lazy() != nullptr) return packed_size(type(), count());
  int64_t size = 0;
  for (const std::string& text : strings()) size += std::ssize(text);
  return size;
}

Bytes Tensor::load() const {
  if (const auto* bytes = std::get_if<Bytes>(&storage().place)) return *bytes;
  const size_t size = addressable(byte_size());
  if (const LazyTensor* deferred = lazy()) return deferred->make();
  const auto& in_file = std::get<SourceRange>(storage().place);
  Bytes bytes(size);
  in_file.source->read(in_file.offset, bytes.fill());
  return bytes;
}

void Tensor::read(int64_t offset, std::span<std::byte> into) const {
  if (const SourceRange* in_file = range()) {
    in_file->source->read(in_file->offset + offset, into);
  } else if (lazy() != nullptr && comes_in_chunks(*this)) {
    read_in_chunks(*this, offset, into);
  } else {
    copy_part(load(), byte_size(), offset, into);
  }
}

const std::vector<std::string>& Tensor::strings() const { return std::get<std::vector<std::string>>(storage().place); }
const SourceRange* Tensor::range() const { return std::get_if<SourceRange>(&storage().place); }
const LazyTensor* Tensor::lazy() const {
  return storage().deferred() != nullptr ? &storage().deferred()->lazy : nullptr;
}
const Encoding* Tensor::encoding() const {
  const auto* deferred = storage().deferred();
  return deferred != nullptr && deferred->encoding.field != 0 ? &deferred->encoding : nullptr;
}

Tensor Tensor::with_dims(Ints dims) const {
  return !*this || dims == this->dims() ? *this : Tensor(type(), std::move(dims), header_->storage);
}
Tensor Tensor::loaded() const { return in_memory() ? *this : Tensor(type(), dims(), load()); }

bool Tensor::is_uniform() const {
  std::atomic<Uniformity>& known = storage().uniformity;
  if (known == Uniformity::Unread) known = repeats_one_element(*this) ? Uniformity::Uniform : Uniformity::Varied;
  return known == Uniformity::Uniform;
}

uint64_t Tensor::fingerprint() const {
  uint64_t hash = storage().sampled.load(std::memory_order_relaxed);
  if (hash == 0) {
    if (type() == ElementType::String) {
      for (const std::string& text : strings()) hash = hash_bytes(std::as_bytes(std::span(text)), hash);
    } else {
      hash = lazy() != nullptr && lazy()->fingerprint != 0 ? lazy()->fingerprint : sample_hash(computed(*this));
    }
    storage().sampled.store(hash, std::memory_order_relaxed);
  }
  for (const int64_t dim : dims()) hash = hash_mix(hash, dim);
  return hash_mix(hash, static_cast<uint64_t>(type()));
}

bool operator==(const Tensor& a, const Tensor& b) {
  if (!a || !b) return !a == !b;
  if (a.type() != b.type() || a.dims() != b.dims()) return false;
  if (a.shares_bytes_with(b)) return true;
  if (a.byte_size() != b.byte_size()) return false;
  return a.type() == ElementType::String ? a.strings() == b.strings() : same_bytes(computed(a), computed(b));
}

}  // namespace onnxtrim
