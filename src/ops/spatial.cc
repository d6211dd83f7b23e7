// Operators over an image's spatial axes: convolutions, pools and resampling.
#include <array>
#include <cmath>

#include "ops/contents.h"
#include "ops/operands.h"
#include "ops/operator.h"
#include "ops/pooled_size.h"
#include "ops/resampling.h"

namespace onnxtrim {
namespace {

// How far the window can move along an axis.
Dim travel(const Window& window, size_t axis, Dim size) {
  return size + window.pads[axis] + window.pads[window.kernel.size() + axis] - window.extent(axis);
}

// Only ONNX Runtime's own operators have this layout.
bool has_channels_last(Node node) {
  return node.op_type().starts_with("Nhwc") || node.int_attribute("channels_last", 0) != 0;
}

size_t first_spatial_axis(Node node) { return has_channels_last(node) ? 1 : 2; }
Dim input_channels(Node node) { return node.input(0).dim(has_channels_last(node) ? -1 : 1); }

// Batch, channels, and unknown spatial dims.
std::optional<Shape> image_shape(const Inference& in, int64_t rank, Dim channels) {
  if (rank < 3) return std::nullopt;
  Shape shape(rank, Dim::unknown());
  shape[0] = in.dim(0, 0);
  shape[has_channels_last(in.node) ? rank - 1 : 1] = channels;
  return shape;
}

void infer_conv(Inference& in) {
  const Value weights = weights_of(in.node);
  auto shape = image_shape(in, std::max(in.node.input(0).rank(), weights.rank()), weights.dim(0));
  const Dim group_size = weights.dim(in.node.op_type() == "NhwcConv" ? -1 : 1);
  in.require_equal(input_channels(in.node), group_size * in.node.int_attribute("group", 1));
  const auto window = window_of(in.node);
  const size_t first = first_spatial_axis(in.node);
  for (size_t axis = 0; shape && window && axis < window->kernel.size() && axis + 2 < shape->size(); ++axis) {
    const Dim size = in.dim(0, static_cast<int64_t>(first + axis));
    const Dim room = window->pads_by_input_size() ? size - 1 : travel(*window, axis, size);
    in.require_at_least(room, 0);
    (*shape)[first + axis] = floor_div(room, window->strides[axis]) + 1;
  }
  if (in.node.is(Op::ConvInteger)) return in.set(shape, ElementType::Int32);
  in.set(shape, in.node.input(in.node.op_type() == "QLinearConv" ? 7 : 0).element_type());
}

Dim transposed_size(const Window& window, size_t axis, Dim size, int64_t extra) {
  const Dim stride = window.strides[axis];
  const Dim full = stride * (size - 1) + extra + window.extent(axis);
  if (!window.pads_by_input_size()) return full - window.pads[axis] - window.pads[window.kernel.size() + axis];
  // Where SAME would need negative pads, or meets output_padding, runtimes part ways with the specification.
  return extra == 0 && provably_at_least(window.extent(axis), stride) ? size * stride : Dim::unknown();
}

void infer_conv_transpose(Inference& in) {
  const Value weights = in.node.input(1);
  const Dim channels = weights.dim(1) * in.node.int_attribute("group", 1);
  auto shape = image_shape(in, std::max(in.node.input(0).rank(), weights.rank()), channels);
  in.require_equal(in.dim(0, 1), weights.dim(0));
  const auto window = window_of(in.node);
  if (shape && window && window->kernel.size() + 2 == shape->size()) {
    const size_t count = window->kernel.size();
    const Ints fixed = in.node.ints_attribute("output_shape"),
               extra = in.node.ints_attribute("output_padding", Ints(count));
    for (size_t axis = 0; axis < count; ++axis) {
      Dim& size = (*shape)[axis + 2];
      if (fixed.size() == count) size = fixed[axis];
      if (fixed.empty() && extra.size() == count) {
        size = transposed_size(*window, axis, in.dim(0, static_cast<int64_t>(axis) + 2), extra[axis]);
      }
      in.require_at_least(size, 0);
    }
  }
  in.set(shape);
}

Dim pooled_size(Node pool, const Window& window, size_t axis, Dim size) {
  const bool rounds_up = pool.int_attribute("ceil_mode", 0) != 0;
  const int64_t stride = window.strides[axis];
  if (window.auto_pad != "NOTSET") {
    // Runtimes differ on auto_pad together with dilations or ceil_mode.
    const bool disputed = window.pads_by_input_size() ? window.dilations[axis] != 1 : rounds_up;
    if (disputed || (rounds_up && window.kernel[axis] < stride)) return Dim::unknown();
    if (window.pads_by_input_size()) return ceil_div(size, stride);
  }
  const Dim room = travel(window, axis, size);
  // A window that is a little larger than the input still counts once, as the division truncates.
  if (!rounds_up) return truncating_div(room, stride) + 1;
  // Runtimes drop a last window that would start in the end padding. The specification follows from opset 22 on.
  const Dim count = ceil_div(room, stride) + 1;
  if (window.pads[window.kernel.size() + axis] + stride <= window.extent(axis)) return count;
  const Dim kept = max(min(count, ceil_div(size + window.pads[axis], stride)), count - 1);
  return kept == count || pool.opset() >= 22 ? kept : Dim::unknown();
}

// floor(size * scale), where the product's rounding cannot matter.
Dim scaled_size(Value data, Dim size, double scale) {
  if (!std::isfinite(scale) || scale <= 0 || scale >= kLargestDim) return Dim::unknown();
  if (const auto number = size.constant()) {
    const double exact = std::floor(static_cast<double>(*number) * scale);
    const bool agreed =
        exact <= kLargestDim && exact == std::floor(static_cast<float>(*number) * static_cast<float>(scale));
    return agreed ? Dim(static_cast<int64_t>(exact)) : Dim::unknown();
  }
  constexpr int64_t kFinest = 64;
  const double parts = scale * kFinest;
  const bool is_exact =
      parts == std::floor(parts) && (scale == 1 || scales_exactly(data, size, static_cast<int64_t>(parts)));
  return is_exact ? floor_div(size * static_cast<int64_t>(parts), kFinest) : Dim::unknown();
}

std::optional<std::vector<double>> scales_of(Node node) {
  if (const auto* listed = node.attribute<std::vector<float>>("scales"))
    return std::vector<double>(listed->begin(), listed->end());
  return constant_numbers(node.input(scales_slot(node)), kMostElements);
}

void infer_resize(Inference& in) {
  const int64_t rank = in.node.input(0).rank();
  const auto axes = normalize_axes(in.node.ints_attribute("axes", first_axes(rank)), rank);
  if (!axes) return in.set_rank(rank);
  auto sizes = known_elements(in.node.input(3));
  auto scales = scales_of(in.node);
  if (!sizes || sizes->size() != axes->size()) sizes.reset();
  if (in.node.string_attribute("keep_aspect_ratio_policy", "stretch") != "stretch") sizes.reset();
  if (!scales || scales->size() != axes->size()) scales.reset();
  if (in.node.string_attribute("coordinate_transformation_mode", "") == "tf_crop_and_resize") scales.reset();

  Shape shape = *in.shape();
  for (size_t i = 0; i < axes->size(); ++i) {
    Dim& size = shape[(*axes)[i]];
    const Dim by_scale = scales ? scaled_size(in.node.input(0), size, (*scales)[i]) : Dim::unknown();
    size = sizes ? (*sizes)[i] : by_scale;
    in.require_at_least(size, 0);
  }
  in.set(shape);
  const bool only_picks = in.node.string_attribute("mode", "nearest") == "nearest" &&
                          in.node.string_attribute("coordinate_transformation_mode", "") != "tf_crop_and_resize";
  if (only_picks) in.contents.fill = in.node.input(0)->contents.fill;
}

void infer_roi_align(Inference& in) {
  in.require_equal(in.dim(1, 0), in.dim(2, 0));
  in.set(Shape{in.dim(1, 0), in.dim(0, 1), in.node.int_attribute("output_height", 1),
               in.node.int_attribute("output_width", 1)});
}

void infer_grid_sample(Inference& in) {
  auto shape = image_shape(in, std::max(in.node.input(0).rank(), in.node.input(1).rank()), in.dim(0, 1));
  in.require_equal(in.dim(0, 0), in.dim(1, 0));
  for (int64_t axis = 2; shape && axis < std::ssize(*shape); ++axis) (*shape)[axis] = in.dim(1, axis - 1);
  in.set(shape);
}

// MaxPool's indices count through the whole tensor, so only the first output has labels.
AxisMap pool_axes(Node /*node*/) { return AxisLabels{.inputs = {Ints{0, 1}}, .outputs = {Ints{0, 1}}}; }

AxisMap grid_sample_axes(Node /*node*/) { return AxisLabels{.inputs = {Ints{0}, Ints{0}}, .outputs = {Ints{0}}}; }

AxisMap resize_axes(Node node) {
  const Value data = node.input(0);
  auto axes = normalize_axes(node.ints_attribute("axes", first_axes(data.rank())), data.rank());
  if (!axes) return std::nullopt;
  const auto* listed = node.attribute<std::vector<float>>("scales");
  const auto scales = listed != nullptr ? std::vector<double>(listed->begin(), listed->end())
                                        : constant_numbers(node.input(scales_slot(node)));
  const bool is_plain = node.string_attribute("keep_aspect_ratio_policy", "stretch") == "stretch" &&
                        node.string_attribute("coordinate_transformation_mode", "") != "tf_crop_and_resize";
  Ints resampled;
  for (size_t index = 0; index < axes->size(); ++index) {
    const int64_t axis = (*axes)[index];
    const bool is_kept = scales && scales->size() == axes->size()
                             ? (*scales)[index] == 1
                             : node.input(3) && provably_equal(data.dim(axis), node.output().dim(axis));
    if (!is_plain || !is_kept) resampled.push_back(axis);
  }
  return all_axes_but(node, resampled);
}

constexpr auto kSpatialOperators = std::to_array<Operator>({
    {OpSet::with_trait(kConvolves), infer_conv, only_batch_axis},
    {{Op::ConvTranspose}, infer_conv_transpose, only_batch_axis},
    {OpSet::with_trait(kPools), infer_pool, pool_axes},
    {{Op::GlobalAveragePool, Op::GlobalMaxPool, Op::GlobalLpPool}, infer_global_pool, pool_axes},
    {{Op::Resize, Op::Upsample}, infer_resize, resize_axes, resize_kernel},
    {{Op::RoiAlign}, infer_roi_align},
    {{Op::GridSample}, infer_grid_sample, grid_sample_axes},
});

}  // namespace

bool has_disputed_size(Node node) {
  const auto window = node.int_attribute("ceil_mode", 0) != 0 ? window_of(node) : std::nullopt;
  for (size_t axis = 0; window && axis < window->kernel.size(); ++axis) {
    const Dim size = node.input(0).dim(static_cast<int64_t>(first_spatial_axis(node) + axis));
    if (size.is_constant() && !pooled_size(node, *window, axis, size).is_known()) return true;
  }
  return false;
}

void infer_pool(Inference& in) {
  const auto window = window_of(in.node);
  auto shape =
      image_shape(in, window ? std::ssize(window->kernel) + 2 : in.node.input(0).rank(), input_channels(in.node));
  const size_t first = first_spatial_axis(in.node);
  for (size_t axis = 0; shape && window && axis < window->kernel.size(); ++axis) {
    const Dim size = in.dim(0, static_cast<int64_t>(first + axis));
    in.require_at_least(size, 1);
    const Dim pooled = pooled_size(in.node, *window, axis, size.resolved());
    (*shape)[first + axis] = provably_at_least(pooled, 0) ? pooled : in.fresh(first + axis);
  }
  in.set(shape);
  in.set(shape, ElementType::Int64, 1);
}

void infer_global_pool(Inference& in) {
  auto shape = image_shape(in, in.node.input(0).rank(), input_channels(in.node));
  for (size_t axis = 0; shape && axis + 2 < shape->size(); ++axis) (*shape)[first_spatial_axis(in.node) + axis] = 1;
  in.set(shape);
}

std::span<const Operator> spatial_operators() { return kSpatialOperators; }

}  // namespace onnxtrim
