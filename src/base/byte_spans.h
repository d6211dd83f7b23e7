#pragma once

#include <cstddef>
#include <cstring>
#include <span>

// With GCC 12, std::ranges::copy() and std::ranges::equal() go through spans one byte at a time.
namespace onnxtrim {

// `into` is at least as long.
inline void copy_bytes(std::span<const std::byte> from, std::span<std::byte> into) {
  if (!from.empty()) std::memcpy(into.data(), from.data(), from.size());
}

inline bool equal_bytes(std::span<const std::byte> a, std::span<const std::byte> b) {
  return a.size() == b.size() && (a.empty() || std::memcmp(a.data(), b.data(), a.size()) == 0);
}

}  // namespace onnxtrim
