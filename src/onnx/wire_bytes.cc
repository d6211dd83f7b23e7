#include "onnx/wire_bytes.h"

#include <algorithm>
#include <mutex>
#include <span>
#include <thread>
#include <utility>

#include "base/addressable.h"
#include "base/fail.h"
#include "base/parallel.h"
#include "tensor/chunks.h"

namespace onnxtrim {
namespace {

// A file takes one write at a time, and so many threads keep it busy.
constexpr int64_t kMostWritingThreads = 4;
constexpr int64_t kLeastBytesPerThread = 2 * kWriteBlock;
// Larger tensors that do not come in chunks are computed one at a time, so that memory does not follow the threads.
constexpr int64_t kLargestComputedAlongside = int64_t{12} << 20;
constexpr int64_t kSmallestSharedRange = int64_t{1} << 20;

bool is_computed_whole(const Payload& payload) {
  return !payload.encoded && payload.tensor.lazy() != nullptr && !comes_in_chunks(payload.tensor);
}

// Cuts the contents into blocks, which several threads fetch and hand over.
class BlockReader {
 public:
  explicit BlockReader(const WireBytes& wire) : wire_(wire), size_(std::ssize(wire.bytes)) {
    int64_t left_out = 0;
    for (const auto& [at, payload] : wire.holes) {
      left_out += payload.size();
      hole_ends_.push_back(static_cast<int64_t>(at) + left_out);
    }
    size_ += left_out;
    const int64_t wanted = std::min(size_ / kLeastBytesPerThread, kMostWritingThreads);
    threads_ = wanted > 1 ? std::clamp<size_t>(std::thread::hardware_concurrency(), 1, wanted) : 1;
  }

  void write_to(FileWriter& file) {
    cut([&](int64_t offset, const SourceRange& range) {
      stop_if_cancelled(file.should_cancel());
      return file.share(offset, range);
    });
    std::vector<Bytes> buffers(threads_);
    for_each_in_parallel(blocks_.size(), threads_, file.should_cancel(), [&](size_t index, size_t thread) {
      const auto& [offset, size, whole] = blocks_[index];
      const auto turn = wait_for_turn(blocks_[index]);
      if (whole != nullptr) return file.write(offset, compute(*whole).view());
      if (buffers[thread].size() == 0) buffers[thread] = Bytes(std::min(size_, kWriteBlock));
      read(offset, buffers[thread].fill().first(size));
      file.write(offset, buffers[thread].view().first(size));
    });
  }

  void copy_to(std::span<std::byte> into, const ShouldCancel& should_cancel) {
    cut([](int64_t /*offset*/, const SourceRange& /*range*/) { return false; });
    for_each_in_parallel(blocks_.size(), threads_, should_cancel, [&](size_t index, size_t /*thread*/) {
      const Block& block = blocks_[index];
      const auto turn = wait_for_turn(block);
      read(block.offset, into.subspan(block.offset, block.size));
    });
  }

 private:
  struct Block {
    int64_t offset = 0, size = 0;
    const Tensor* whole = nullptr;  // If set, the block is this tensor, which would be computed once for each part.
  };

  template <class Share>
  void cut(const Share& share) {
    int64_t done = 0;
    const auto cut_up_to = [&](int64_t end) {
      for (; done < end; done += blocks_.back().size)
        blocks_.push_back({done, std::min(end - done, kWriteBlock - (done % kWriteBlock))});
    };
    for (size_t index = 0; index < hole_ends_.size(); ++index) {
      const Payload& payload = wire_.holes[index].payload;
      const int64_t size = payload.size(), end = hole_ends_[index], start = end - size;
      const bool is_shared =
          size >= kSmallestSharedRange && payload.range() != nullptr && share(start, *payload.range());
      const bool stands_alone =
          size > 0 && start / kWriteBlock != (end - 1) / kWriteBlock && is_computed_whole(payload);
      if (!is_shared && !stands_alone) continue;
      cut_up_to(start);
      if (stands_alone) blocks_.push_back({start, size, &payload.tensor});
      done = end;
    }
    cut_up_to(size_);
  }

  std::unique_lock<std::mutex> wait_for_turn(const Block& block) {
    return block.size > kLargestComputedAlongside ? std::unique_lock(large_block_) : std::unique_lock<std::mutex>();
  }

  static Bytes compute(const Tensor& tensor) {
    Bytes bytes = tensor.load();
    if (static_cast<int64_t>(bytes.size()) != tensor.byte_size())
      fail(ErrorKind::Internal, "a computed tensor has {} bytes instead of {}", bytes.size(), tensor.byte_size());
    return bytes;
  }

  void read(int64_t offset, std::span<std::byte> into) const {
    const auto take = [&](int64_t most) {
      const std::span part = into.first(std::min<int64_t>(most, std::ssize(into)));
      into = into.subspan(part.size());
      offset += std::ssize(part);
      return part;
    };
    for (size_t index = std::ranges::upper_bound(hole_ends_, offset) - hole_ends_.begin(); !into.empty(); ++index) {
      const bool is_last = index == hole_ends_.size();
      const int64_t start = is_last ? size_ : hole_ends_[index] - wire_.holes[index].payload.size();
      if (const int64_t gap = start - offset; gap > 0) {
        const auto* gap_end = reinterpret_cast<const std::byte*>(wire_.bytes.data()) +
                              (is_last ? wire_.bytes.size() : wire_.holes[index].at);
        const std::span part = take(gap);
        std::copy_n(gap_end - gap, part.size(), part.begin());
      }
      if (into.empty()) return;
      const Payload& payload = wire_.holes[index].payload;
      const int64_t within = offset - start;
      const std::span part = take(payload.size() - within);
      if (const SourceRange* range = payload.range()) {
        range->source->read(range->offset + within, part);
      } else if (!part.empty()) {
        payload.tensor.read(within, part);
      }
    }
  }

  const WireBytes& wire_;
  int64_t size_;
  size_t threads_;
  std::vector<int64_t> hole_ends_;  // In the contents.
  std::vector<Block> blocks_;
  std::mutex large_block_;
};

}  // namespace

int64_t WireBytes::size() const {
  int64_t total = std::ssize(bytes);
  for (const Hole& hole : holes) total += hole.payload.size();
  return total;
}

void WireBytes::write_to(FileWriter& file) const { BlockReader(*this).write_to(file); }

std::string WireBytes::to_string(const ShouldCancel& should_cancel) && {
  if (holes.empty()) return std::move(bytes);
  std::string whole(addressable(size()), '\0');
  BlockReader(*this).copy_to(std::as_writable_bytes(std::span(whole)), should_cancel);
  return whole;
}

}  // namespace onnxtrim
