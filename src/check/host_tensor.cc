#include "check/host_tensor.h"

#include <random>

#include "base/checked.h"
#include "tensor/walk.h"

namespace onnxtrim {

std::string gather_strided(const void* first, const Ints& dims, const Ints& strides, int64_t width) {
  std::string bytes;
  const int64_t count = checked_element_count(dims).value();
  if (count == 0) return bytes;
  bytes.reserve(count * width);
  Walk<1> walk(dims, {strides});
  const int64_t run = !walk.axes.empty() && walk.axes.back().strides[0] == 1 ? walk.take_row().length : 1;
  walk.for_each([&](auto at) { bytes.append(static_cast<const char*>(first) + (at[0] * width), run * width); });
  return bytes;
}

void nudge(std::span<std::byte> bytes, ElementType type, uint32_t seed) {
  if (!is_float(type)) return;
  std::mt19937 random(seed);
  for (size_t at = 0; at < bytes.size(); at += byte_width(type)) {
    if (bytes[at] != std::byte{0}) bytes[at] ^= static_cast<std::byte>(random() % 2);
  }
}

}  // namespace onnxtrim
