#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <new>

namespace onnxtrim {

// So many elements of the widest type have a size that fits size_t. It binds only where that has 32 bits.
constexpr auto kMostAddressableElements = static_cast<int64_t>(std::numeric_limits<size_t>::max() / 16);

// A size to allocate. Converting it unchecked could wrap around to a buffer that is too small.
inline size_t addressable(int64_t bytes) {
  if (bytes > std::numeric_limits<std::ptrdiff_t>::max()) throw std::bad_alloc();
  return static_cast<size_t>(bytes);
}

}  // namespace onnxtrim
