// The borders of windows, Pads with a constant, and Resize, for targets that have only some of their forms.
#include <algorithm>
#include <array>
#include <cmath>
#include <optional>
#include <vector>

#include "ops/contents.h"
#include "ops/resampling.h"
#include "rewrite/emit.h"
#include "rules/families.h"
#include "rules/lowering/numbers.h"
#include "rules/lowering/regrouping.h"
#include "rules/matching.h"
#include "target/target.h"
#include "tensor/numbers.h"

namespace onnxtrim {
namespace {

// The numbers run along this axis of x, and have its type.
Value emit_along(Rewriter& rw, const std::vector<double>& numbers, Value x, int64_t axis) {
  Ints dims(x.rank() - axis, 1);
  dims[0] = std::ssize(numbers);
  return rw.constant(number_tensor(numbers, dims, x.element_type()));
}

// For each window along the axis, its size divided by the number of its elements that lie in the image.
std::vector<double> border_gains(const Window& window, size_t axis, int64_t size, int64_t count) {
  std::vector<double> gains;
  for (int64_t place = 0; place < count; ++place) {
    const int64_t begin = (place * window.strides[axis]) - window.pads[axis], kernel = window.kernel[axis];
    const int64_t inside = std::min(begin + kernel, size) - std::max<int64_t>(begin, 0);
    gains.push_back(static_cast<double>(kernel) / static_cast<double>(std::max<int64_t>(inside, 1)));
  }
  return gains;
}

// Needs: no window hangs over the padded image. An AveragePool that does not count its pads needs a fixed size.
RULE(lower_window_pads, "a Conv or AveragePool with pads -> Pad, and the same without",
     .roots = {Op::Conv, Op::AveragePool}, .flags = kLowers);
Outcome lower_window_pads(Rewriter& rw, Node node) {
  const auto window = fixed_window_of(node);
  if (rw.limit_broken_by(node) != Limit::Operand || !window || all_are(window->pads, 0)) return kNoMatch;
  if (node.int_attribute("ceil_mode", 0) != 0) return rw.decline("it has ceil_mode");
  const size_t count = window->kernel.size();
  Ints amounts = window->pads;
  for (const size_t side : {count, size_t{0}}) amounts.insert(amounts.begin() + static_cast<int64_t>(side), 2, 0);
  Values inputs = node.inputs();
  inputs[0] = emit_pad(rw, inputs[0], amounts);
  Value y = rw.emit(node.op(), inputs, with_pads(node->attributes, Ints(2 * count)));
  if (node.is(Op::Conv) || node.int_attribute("count_include_pad", 0) != 0) return rw.replace(node, y);
  if (!all_are(window->dilations, 1)) return rw.decline("it is dilated");
  if (!rw.may_round(node.output())) return rw.decline("its result must keep its rounding");
  for (size_t index = 0; index < count; ++index) {
    const auto axis = static_cast<int64_t>(index) + 2;
    const auto size = node.input(0).dim(axis).constant(), windows = y.dim(axis).constant();
    if (!size || !windows) return rw.decline("the size of its image is not fixed");
    if (*windows > kLongestListedAxis) return rw.decline("its image is too large");
    y = rw.emit(Op::Mul, {y, emit_along(rw, border_gains(*window, index, *size, *windows), y, axis)});
  }
  return rw.replace(node, y);
}

// Needs: a constant fill and amounts, and a fixed shape.
RULE(lower_pad_to_concat, "a Pad with a constant -> Concat with constants, and a Slice where it crops",
     .roots = {Op::Pad}, .flags = kLowers);
Outcome lower_pad_to_concat(Rewriter& rw, Node node) {
  const Tensor fill = pad_fill(node);
  const auto symbolic = pad_amounts(node);
  const auto amounts = symbolic ? constants_of(*symbolic) : std::nullopt;
  if (!fill || !amounts) return kNoMatch;
  Value x = node.input(0);
  if (!x.static_dims()) return rw.decline("its shape is not fixed");
  const int64_t rank = x.rank();
  for (int64_t axis = 0; axis < rank && x; ++axis) {
    const int64_t before = (*amounts)[axis], after = (*amounts)[rank + axis], size = x.dim(axis).offset();
    if (std::min(before, after) < -size || std::max(before, after) > kLargestDim) return kNoMatch;
    const SliceRange kept = {axis, std::max<int64_t>(-before, 0), size + std::min<int64_t>(after, 0)};
    if (!provably_at_least(kept.end, kept.start)) return kNoMatch;
    const auto border = [&](int64_t amount) {
      Shape dims = *x.shape();
      dims[axis] = amount;
      return rw.emit(Op::Expand, {rw.constant(fill), emit_dims(rw, dims)});
    };
    Values parts = {before < 0 || after < 0 ? emit_slice(rw, x, {&kept, 1}) : x};
    if (before > 0) parts.insert(parts.begin(), border(before));
    if (after > 0) parts.push_back(border(after));
    x = emit_concat(rw, parts, axis);
  }
  return rw.replace(node, x);
}

// Calls `lower` with the axes that a Resize changes.
template <class Lower>
Outcome with_resized_axes(Rewriter& rw, Node node, const Lower& lower) {
  const auto [axes, obstacle] = resized_axes(node, node.output().shape());
  if (!obstacle.empty()) return rw.decline(obstacle);
  return axes.empty() ? kNoMatch : lower(axes);
}

// The result is empty if a sample is so near to the edge between two pixels that runtimes may pick either.
Ints nearest_pixels(const ResizedAxis& axis, std::string_view rounding) {
  constexpr double kTooNear = 1e-5;
  const bool rounds_up = rounding == "ceil" || rounding == "round_prefer_floor";
  const double shift = rounding.starts_with("round") ? 0.5 : 0;
  Ints pixels;
  for (const float position : axis.positions) {
    const double moved = rounds_up ? position - shift : position + shift, gap = std::abs(moved - std::round(moved));
    if (gap > 0 && gap < kTooNear) return {};
    const auto pixel = static_cast<int64_t>(rounds_up ? std::ceil(moved) : std::floor(moved));
    pixels.push_back(std::clamp<int64_t>(pixel, 0, axis.size - 1));
  }
  return pixels;
}

// Needs: fixed sizes, and each pixel is repeated a whole number of times.
RULE(lower_resize_mapping, "a Resize that repeats pixels -> the same with 'asymmetric' and 'floor'",
     .roots = {Op::Resize}, .flags = kLowers);
Outcome lower_resize_mapping(Rewriter& rw, Node node) {
  if (rw.limit_broken_by(node) != Limit::Operand || node.string_attribute("mode", "nearest") != "nearest")
    return kNoMatch;
  return with_resized_axes(rw, node, [&](const std::vector<ResizedAxis>& axes) {
    std::vector<double> scales(node.input(0).rank(), 1);
    for (const ResizedAxis& axis : axes) {
      const int64_t copies = std::ssize(axis.positions) / axis.size;
      Ints repeated;
      for (int64_t pixel = 0; pixel < axis.size; ++pixel) repeated.insert(repeated.end(), copies, pixel);
      if (copies == 0 || repeated != nearest_pixels(axis, node.string_attribute("nearest_mode", "round_prefer_floor")))
        return kNoMatch;
      scales[axis.axis] = static_cast<double>(copies);
    }
    const Value listed = rw.constant(number_tensor(scales, {std::ssize(scales)}, ElementType::Float));
    const Attributes plain = {{"coordinate_transformation_mode", std::string("asymmetric")},
                              {"mode", std::string("nearest")},
                              {"nearest_mode", std::string("floor")}};
    return rw.replace(node, rw.emit(Op::Resize, {node.input(0), node.input(1), listed}, plain));
  });
}

// Needs: fixed sizes.
RULE(lower_nearest_resize, "a Resize to the nearest pixel -> a Gather for each axis", .roots = {Op::Resize},
     .flags = kLowers);
Outcome lower_nearest_resize(Rewriter& rw, Node node) {
  if (node.string_attribute("mode", "nearest") != "nearest") return kNoMatch;
  return with_resized_axes(rw, node, [&](const std::vector<ResizedAxis>& axes) {
    Value x = node.input(0);
    for (const ResizedAxis& axis : axes) {
      const Ints pixels = nearest_pixels(axis, node.string_attribute("nearest_mode", "round_prefer_floor"));
      if (pixels.empty()) return rw.decline("a sample lies on the edge between two pixels");
      x = emit_gather(rw, x, rw.ints(pixels), axis.axis);
    }
    return rw.replace(node, x);
  });
}

Value emit_interpolated(Rewriter& rw, Node node, Value x, const ResizedAxis& axis) {
  Value sum;
  for (const auto& [pixels, weights] : interpolation_taps(node, axis)) {
    const Value term = rw.emit(
        Op::Mul, {emit_gather(rw, x, rw.ints(pixels), axis.axis), emit_along(rw, weights, node.input(0), axis.axis)});
    sum = sum ? rw.emit(Op::Add, {sum, term}) : term;
  }
  return sum;
}

// Needs: floats, and fixed sizes.
RULE(lower_smooth_resize, "a linear or cubic Resize -> a weighted sum of Gathers for each axis", .roots = {Op::Resize},
     .flags = kLowers | kRounds);
Outcome lower_smooth_resize(Rewriter& rw, Node node) {
  if (node.string_attribute("mode", "nearest") == "nearest") return kNoMatch;
  if (!is_float(node.input(0).element_type())) return rw.decline(kNeedsFloats);
  if (node.int_attribute("exclude_outside", 0) != 0) return rw.decline("it has exclude_outside");
  return with_resized_axes(rw, node, [&](const std::vector<ResizedAxis>& axes) {
    Value x = node.input(0);
    for (const ResizedAxis& axis : axes) x = emit_interpolated(rw, node, x, axis);
    return rw.replace(node, x);
  });
}

// Needs: an odd size, as ONNX Runtime has no other.
RULE(lower_lrn, "LRN -> a sum of shifted squares, Pow and Mul", .roots = {Op::LRN}, .flags = kLowers | kRounds);
Outcome lower_lrn(Rewriter& rw, Node node) {
  constexpr int64_t kWidest = 63;
  const Value x = emit_widened(rw, node.input(0));
  const int64_t size = node.int_attribute("size", 0), rank = x.rank();
  if (rank < 2) return rw.decline("its rank is not known");
  if (size < 1 || size > kWidest || size % 2 == 0) return rw.decline("its size is even, or above 63");
  Ints amounts(2 * rank);
  amounts[1] = amounts[rank + 1] = size / 2;
  const Value squares = emit_pad(rw, rw.emit(Op::Mul, {x, x}), amounts);
  Value sum;
  for (int64_t shift = 0; shift < size; ++shift) {
    const int64_t end = shift + 1 < size ? shift + 1 - size : kInt64Max;
    const Value term = emit_slice(rw, squares, std::array{SliceRange{1, shift, end}});
    sum = sum ? rw.emit(Op::Add, {sum, term}) : term;
  }
  const Value scaled = emit_binary(rw, Op::Mul, sum, node.float_attribute("alpha", 1e-4F) / static_cast<double>(size));
  const Value base = emit_binary(rw, Op::Add, scaled, node.float_attribute("bias", 1));
  const Value y = rw.emit(Op::Mul, {x, emit_binary(rw, Op::Pow, base, -node.float_attribute("beta", 0.75F))});
  return rw.replace(node, emit_cast(rw, y, node.input(0).element_type()));
}

}  // namespace

std::span<const Rule> image_lowerings() {
  return kRuleTable<lower_window_pads_rule, lower_pad_to_concat_rule, lower_resize_mapping_rule,
                    lower_nearest_resize_rule, lower_smooth_resize_rule, lower_lrn_rule>;
}

}  // namespace onnxtrim
