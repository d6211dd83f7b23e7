#include "ops/resampling.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>

#include "ops/contents.h"
#include "ops/operands.h"
#include "tensor/arithmetic.h"
#include "tensor/movement.h"
#include "tensor/numbers.h"

namespace onnxtrim {
namespace {

// Where the samples of one axis lie in the input. It is worked out in float, as runtimes do, so that ties fall alike.
std::optional<std::vector<float>> sample_positions(std::string_view mapping, int64_t from, int64_t to, float scale) {
  std::vector<float> positions;
  for (int64_t index = 0; index < to; ++index) {
    const auto place = static_cast<float>(index);
    if (mapping == "asymmetric") {
      positions.push_back(place / scale);
    } else if (mapping == "half_pixel" || mapping == "pytorch_half_pixel") {
      positions.push_back(to == 1 && mapping != "half_pixel" ? 0 : ((place + 0.5F) / scale) - 0.5F);
    } else if (mapping == "tf_half_pixel_for_nn") {
      positions.push_back((place + 0.5F) / scale);
    } else if (mapping == "align_corners") {
      positions.push_back(to == 1 ? 0 : place * static_cast<float>(from - 1) / static_cast<float>(to - 1));
    } else {
      return std::nullopt;
    }
  }
  return positions;
}

// Keys' kernel, at a distance of at most 2.
double cubic_weight(double distance, double a) {
  if (distance <= 1) return ((((a + 2) * distance) - (a + 3)) * distance * distance) + 1;
  return a * (distance - 1) * (distance - 2) * (distance - 2);
}

Tensor interpolate(const Tensor& data, int64_t axis, const std::vector<Tap>& taps) {
  Ints dims = data.dims(), weight_dims(data.rank() - axis, 1);
  dims[axis] = weight_dims[0] = std::ssize(taps[0].pixels);
  const auto tensor_of = [&](const std::optional<Bytes>& bytes) { return Tensor(data.type(), dims, bytes.value()); };
  Tensor sum;
  for (const auto& [pixels, weights] : taps) {
    const Tensor picked = tensor_of(gather(data, int_list(pixels), axis));
    const Tensor term = tensor_of(combine(Binary::Mul, picked, number_tensor(weights, weight_dims, data.type()), dims));
    sum = sum ? tensor_of(combine(Binary::Add, sum, term, dims)) : term;
  }
  return sum;
}

}  // namespace

ResizedAxes resized_axes(Node resize, const Shape* result) {
  constexpr int kFirstOpsetOfMappings = 11;
  const Value x = resize.input(0);
  if (resize.opset() < kFirstOpsetOfMappings) return {.obstacle = "runtimes differ on it before opset 11"};
  if (resize.int_attribute("antialias", 0) != 0) return {.obstacle = "it has antialiasing"};
  if (resize.string_attribute("keep_aspect_ratio_policy", "stretch") != "stretch") return {};
  const auto axes = normalize_axes(resize.ints_attribute("axes", first_axes(x.rank())), x.rank());
  const auto scales = resize.input(3) ? std::nullopt : constant_numbers(resize.input(2));
  if (!axes || result == nullptr || std::ssize(*result) != x.rank()) return {.obstacle = "its rank is not known"};
  if (!resize.input(3) && (!scales || scales->size() != axes->size())) return {.obstacle = "its scales are not fixed"};
  const std::string_view mapping = resize.string_attribute("coordinate_transformation_mode", "half_pixel");
  ResizedAxes resized;
  for (size_t index = 0; index < axes->size(); ++index) {
    const int64_t axis = (*axes)[index];
    if (scales ? (*scales)[index] == 1 : provably_equal(x.dim(axis), (*result)[axis])) continue;
    const int64_t from = x.dim(axis).constant().value_or(0), to = (*result)[axis].constant().value_or(0);
    if (from == 0 || to == 0) return {.obstacle = "the size of its image is not fixed"};
    if (std::max(from, to) > kLongestListedAxis) return {.obstacle = "its image is too large"};
    // ONNX Runtime copies an image that keeps its size, and the specification does not.
    if (from == to) return {.obstacle = "runtimes differ on a scale that keeps the size"};
    const float scale =
        scales ? static_cast<float>((*scales)[index]) : static_cast<float>(to) / static_cast<float>(from);
    auto positions = sample_positions(mapping, from, to, scale);
    if (!positions) return {.obstacle = "it crops, or centres its samples"};
    resized.axes.push_back({axis, from, std::move(*positions)});
  }
  return resized;
}

std::vector<Tap> interpolation_taps(Node resize, const ResizedAxis& axis) {
  const bool is_cubic = resize.string_attribute("mode", "") == "cubic";
  const int64_t reach = is_cubic ? 2 : 1;
  const double coefficient = resize.float_attribute("cubic_coeff_a", -0.75F);
  std::vector<Tap> taps;
  for (int64_t offset = 1 - reach; offset <= reach; ++offset) {
    Tap& tap = taps.emplace_back();
    for (double position : axis.positions) {
      if (!is_cubic) position = std::clamp(position, 0.0, static_cast<double>(axis.size - 1));
      const double pixel = std::floor(position) + static_cast<double>(offset), distance = std::abs(position - pixel);
      tap.pixels.push_back(std::clamp<int64_t>(static_cast<int64_t>(pixel), 0, axis.size - 1));
      tap.weights.push_back(is_cubic ? cubic_weight(distance, coefficient) : 1 - distance);
    }
  }
  return taps;
}

// Vision transformers fit their table of positions to the image in this way.
Computation resize_kernel(Node node, size_t /*output*/, const Ints& dims) {
  const std::string_view mode = node.string_attribute("mode", "nearest");
  const bool is_smooth = node.is(Op::Resize) && (mode == "linear" || mode == "cubic");
  if (!is_smooth || node.int_attribute("exclude_outside", 0) != 0) return {};
  const Shape result(dims.begin(), dims.end());
  std::vector<ResizedAxis> axes = resized_axes(node, &result).axes;
  if (axes.empty() || !has_moderate_floats(node.input(0).constant())) return {};
  // With the axes that shrink first, nothing on the way is larger than both the data and the result.
  std::ranges::stable_partition(axes, [](const ResizedAxis& axis) { return std::ssize(axis.positions) < axis.size; });
  std::vector<std::pair<int64_t, std::vector<Tap>>> steps;
  steps.reserve(axes.size());
  for (const ResizedAxis& axis : axes) steps.emplace_back(axis.axis, interpolation_taps(node, axis));
  const auto run = [steps = std::move(steps)](std::span<const Tensor> inputs) {
    Tensor data = inputs[0].loaded();
    for (const auto& [axis, taps] : steps) data = interpolate(data, axis, taps);
    return data.load();
  };
  return {.run = run, .approximate = true};
}

}  // namespace onnxtrim
