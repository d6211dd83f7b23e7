#include "onnx/wire_bytes.h"

#include <gtest/gtest.h>

#include <atomic>
#include <numeric>
#include <stdexcept>

#include "base/memory_source.h"
#include "onnxtrim/error.h"

namespace onnxtrim {
namespace {

Bytes counting_from(int64_t first, int64_t count) {
  Bytes bytes(count * sizeof(int64_t));
  std::iota(bytes.fill<int64_t>().begin(), bytes.fill<int64_t>().end(), first);
  return bytes;
}

TEST(WireBytes, FillsEveryKindOfHoleAcrossTheBordersOfBlocks) {
  WireBytes wire;
  std::string expected;
  std::atomic<int> computed = 0;
  int wholes = 0;
  for (const int64_t count : {0, 1, 20'000, 32'768, 100'001, 600'000}) {
    const Bytes numbers = counting_from(0, count);
    const std::string text(numbers.view<char>().begin(), numbers.view<char>().end());
    const auto make_all = [count] { return counting_from(0, count); };
    const auto make = [&computed, make_all] {
      ++computed;
      return make_all();
    };
    const SourceRange range{std::make_shared<const MemorySource>("ab" + text), 2, std::ssize(text)};
    const Ints dims{count};
    for (const Tensor& tensor :
         {Tensor(ElementType::Int64, dims, numbers), Tensor(ElementType::Int64, dims, range),
          Tensor(ElementType::Int64, dims, LazyTensor{.make = make}),
          Tensor(ElementType::Int64, dims, LazyTensor{.make = make_all, .make_chunk = counting_from})}) {
      const std::string gap(wire.holes.size() % 3, '-');
      wire.bytes += gap;
      wire.holes.push_back({wire.bytes.size(), {tensor}});
      expected += gap + text;
    }
    wholes += count > 0 ? 1 : 0;
  }
  wire.bytes += "end";
  EXPECT_TRUE(std::move(wire).to_string() == expected + "end");
  EXPECT_EQ(computed, wholes);
}

TEST(WireBytes, ThrowsWhatAnyThreadThrew) {
  constexpr int64_t kCount = 1 << 20;
  const auto make_chunk = [](int64_t first, int64_t count) {
    if (first <= kCount / 2 && kCount / 2 < first + count) throw std::runtime_error("the file is gone");
    return counting_from(first, count);
  };
  WireBytes wire{.holes = {{0, {Tensor(ElementType::Int64, {kCount}, LazyTensor{.make_chunk = make_chunk})}}}};
  EXPECT_THROW(std::move(wire).to_string(), std::runtime_error);
}

TEST(WireBytes, RefusesAComputedTensorOfTheWrongSize) {
  const auto make = [] { return counting_from(0, 3); };
  WireBytes wire{.holes = {{0, {Tensor(ElementType::Int64, {4}, LazyTensor{.make = make})}}}};
  EXPECT_THROW(std::move(wire).to_string(), Error);
}

}  // namespace
}  // namespace onnxtrim
