#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace onnxtrim {

uint64_t hash_bytes(std::span<const std::byte> bytes, uint64_t seed = 0);

constexpr uint64_t hash_mix(uint64_t seed, uint64_t word) {
  const uint64_t mixed = (seed ^ word) * 0x9E3779B97F4A7C15ULL;
  return (mixed ^ (mixed >> 29U)) + 1;
}

}  // namespace onnxtrim
