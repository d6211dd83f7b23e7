#pragma once

#include <string_view>
#include <vector>

#include "ops/operator.h"

// Which pixels a Resize of fixed sizes reads.
namespace onnxtrim {

// Nothing is listed for each pixel of a longer axis.
constexpr int64_t kLongestListedAxis = int64_t{1} << 16;

struct ResizedAxis {
  int64_t axis, size;  // The size is the input's.
  std::vector<float> positions;
};

struct ResizedAxes {
  std::vector<ResizedAxis> axes;  // Those that change. It is empty if they cannot be told.
  std::string_view obstacle;      // It tells why not, where a user may care.
};
// `result` is the shape of the node's output, or null.
ResizedAxes resized_axes(Node resize, const Shape* result);

// One term of the weighted sum that gives each sample of an axis.
struct Tap {
  Ints pixels;
  std::vector<double> weights;
};
// The Resize is linear or cubic, and has no exclude_outside.
std::vector<Tap> interpolation_taps(Node resize, const ResizedAxis& axis);

Computation resize_kernel(Node node, size_t output, const Ints& dims);

}  // namespace onnxtrim
