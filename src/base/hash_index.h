#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <utility>
#include <vector>

namespace onnxtrim {

// Handles by a hash of what they stand for, in one array: a lookup costs one cache miss where the standard
// containers cost three. T is a handle or pointer, and null is no entry.
template <class T>
class HashIndex {
 public:
  explicit HashIndex(size_t expected = 0) : slots_(std::bit_ceil(std::max<size_t>(expected * 3 / 2, 8))) {}

  // The first entry under this hash that matches, or null. It may be overwritten until the next add().
  template <class Matches>
  T* find(uint64_t hash, const Matches& matches) {
    for (size_t at = wrap(hash); slots_[at].second; at = wrap(at + 1)) {
      if (slots_[at].first == hash && matches(slots_[at].second)) return &slots_[at].second;
    }
    return nullptr;
  }

  void add(uint64_t hash, T entry) {
    if (++count_ * 4 > slots_.size() * 3) {
      for (const auto& slot : std::exchange(slots_, std::vector<Slot>(slots_.size() * 2))) {
        if (slot.second) place(slot);
      }
    }
    place({hash, entry});
  }

 private:
  using Slot = std::pair<uint64_t, T>;
  size_t wrap(uint64_t at) const { return static_cast<size_t>(at & (slots_.size() - 1)); }
  void place(const Slot& slot) {
    size_t at = wrap(slot.first);
    while (slots_[at].second) at = wrap(at + 1);
    slots_[at] = slot;
  }

  std::vector<Slot> slots_;
  size_t count_ = 0;
};

}  // namespace onnxtrim
