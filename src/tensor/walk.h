#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "tensor/tensor.h"

namespace onnxtrim {

// The strides of a dense array, in elements.
inline Ints dense_strides(std::span<const int64_t> dims) {
  Ints strides(dims.size(), 1);
  for (size_t axis = dims.size(); axis-- > 1;) strides[axis - 1] = strides[axis] * dims[axis];
  return strides;
}

// The strides at which an array of `dims` is read when broadcast to `rank` dims.
inline Ints broadcast_strides(std::span<const int64_t> dims, size_t rank) {
  Ints strides = dense_strides(dims);
  for (size_t axis = 0; axis < dims.size(); ++axis) {
    if (dims[axis] == 1) strides[axis] = 0;
  }
  strides.insert(strides.begin(), rank - dims.size(), 0);
  return strides;
}

// Steps through an index space in N arrays at once, each at its own strides.
template <size_t N>
class Walk {
 public:
  using Offsets = std::array<int64_t, N>;
  struct Axis {
    int64_t length = 1;
    Offsets strides{};
  };

  // Neighbouring axes are merged where all arrays allow, which makes the rows long.
  Walk(std::span<const int64_t> dims, const std::array<Ints, N>& strides) {
    for (size_t index = 0; index < dims.size(); ++index) {
      if (dims[index] == 1) continue;
      Axis axis{dims[index]};
      bool merges = !axes.empty();
      for (size_t array = 0; array < N; ++array) {
        axis.strides[array] = strides[array][index];
        merges = merges && axes.back().strides[array] == axis.strides[array] * axis.length;
      }
      if (merges) {
        axis.length *= axes.back().length;
        axes.pop_back();
      }
      axes.push_back(axis);
    }
  }

  // Removes the innermost axis, for the caller to loop over.
  Axis take_row() {
    if (axes.empty()) return {};
    const Axis row = axes.back();
    axes.pop_back();
    return row;
  }

  template <class Visit>
  void for_each(const Visit& visit) const {
    int64_t count = 1;
    for (const Axis& axis : axes) count *= axis.length;
    if (count > 0) for_each(0, count, visit);
  }

  // Visits (offsets, length) of each stretch of a row that lies among `count` elements from `first` on.
  template <class Visit>
  void for_each_stretch(const Axis& row, int64_t first, int64_t count, const Visit& visit) const {
    int64_t skipped = first % row.length;
    for_each(first / row.length, (skipped + count + row.length - 1) / row.length, [&](Offsets offsets) {
      for (size_t array = 0; array < N; ++array) offsets[array] += skipped * row.strides[array];
      const int64_t length = std::min(row.length - skipped, count);
      visit(offsets, length);
      count -= length;
      skipped = 0;
    });
  }

  std::vector<Axis> axes;

 private:
  template <class Visit>
  void for_each(int64_t first, int64_t count, const Visit& visit) const {
    Ints index(axes.size());
    Offsets offsets{};
    for (size_t axis = axes.size(); first > 0 && axis-- > 0; first /= axes[axis].length) {
      index[axis] = first % axes[axis].length;
      for (size_t array = 0; array < N; ++array) offsets[array] += index[axis] * axes[axis].strides[array];
    }
    for (; count > 0; --count) {
      visit(offsets);
      for (size_t axis = axes.size(); axis-- > 0;) {
        const bool wraps = ++index[axis] == axes[axis].length;
        const int64_t steps = wraps ? 1 - axes[axis].length : 1;
        for (size_t array = 0; array < N; ++array) offsets[array] += steps * axes[axis].strides[array];
        if (!wraps) break;
        index[axis] = 0;
      }
    }
  }
};

}  // namespace onnxtrim
