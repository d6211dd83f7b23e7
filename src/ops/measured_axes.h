#pragma once

#include <algorithm>
#include <utility>

#include "ir/model.h"

namespace onnxtrim {

// The first axis that a Shape node reports, and the one after its last. The input's rank is known.
inline std::pair<int64_t, int64_t> measured_axes(Node shape) {
  const int64_t rank = shape.input(0).rank();
  const auto clamped = [rank](int64_t axis) { return std::clamp<int64_t>(axis < 0 ? axis + rank : axis, 0, rank); };
  const int64_t start = clamped(shape.int_attribute("start", 0));
  return {start, std::max(start, clamped(shape.int_attribute("end", rank)))};
}

}  // namespace onnxtrim
