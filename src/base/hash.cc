#include "base/hash.h"

#include <xxhash.h>

namespace onnxtrim {

uint64_t hash_bytes(std::span<const std::byte> bytes, uint64_t seed) {
  return bytes.empty() ? seed : XXH3_64bits_withSeed(bytes.data(), bytes.size(), seed);
}

}  // namespace onnxtrim
