// Operators that cut a tensor up or put one together.
#include <array>
#include <ranges>

#include "ops/contents.h"
#include "ops/operands.h"
#include "ops/operator.h"
#include "tensor/movement.h"
#include "tensor/walk.h"

namespace onnxtrim {
namespace {

// Slice keeps the rank; each listed axis shrinks to the length of its clamped range.
void infer_slice(Inference& in) {
  const auto ranges = slice_ranges(in.node);
  if (!ranges) return in.set_rank(in.node.input(0).rank());
  Shape shape = *in.shape();
  auto progression = progression_of(in.node.input(0));
  for (const SliceRange& range : *ranges) {
    const Span span = clamp_range(range, shape[range.axis]);
    shape[range.axis] = span.length;
    if (!progression) continue;
    Dim& stride = progression->strides[range.axis];
    progression->base = progression->base + stride * span.first;
    stride = stride * range.step;
  }
  in.set(shape);
  in.contents.progression = progression;
}

Computation cut_kernel(Node node, const Ints& dims, std::span<const SliceRange> ranges) {
  const auto from = node.input(0).static_dims();
  if (!from) return {};
  StridedView view{dims, dense_strides(*from)};
  for (const SliceRange& range : ranges) {
    const auto first = clamp_range(range, (*from)[range.axis]).first.constant();
    if (!first) return {};
    if (dims[range.axis] > 0) view.offset += *first * view.strides[range.axis];
    if (dims[range.axis] > 1) view.strides[range.axis] *= range.step;
  }
  return {[view](std::span<const Tensor> inputs) { return read_view(inputs[0], view); }};
}

Computation slice_kernel(Node node, size_t /*output*/, const Ints& dims) {
  const auto ranges = slice_ranges(node);
  return ranges ? cut_kernel(node, dims, *ranges) : Computation();
}

void infer_split(Inference& in) {
  const auto axis = axis_of(in.node);
  const auto sizes = split_sizes(in.node);
  for (size_t output = 0; output < in.results.size(); ++output) in.set_rank(in.node.input(0).rank(), {}, output);
  if (!axis || !sizes) return;
  Shape shape = *in.shape();
  Dim total = 0;
  for (size_t output = 0; output < sizes->size(); ++output) {
    shape[*axis] = (*sizes)[output];
    in.require_at_least(shape[*axis], 0);
    total = total + shape[*axis];
    in.set(shape, {}, output);
  }
  in.require_equal(total, in.dim(0, *axis));
}

Computation split_kernel(Node node, size_t output, const Ints& dims) {
  // Each output costs a look at all the sizes, so a wider Split is left to the runtime, which cuts it in one go.
  constexpr size_t kMostOutputs = 1024;
  if (node.outputs().size() > kMostOutputs) return {};
  const auto axis = axis_of(node);
  const auto sizes = split_sizes(node);
  if (!axis || !sizes) return {};
  SliceRange range{*axis, 0, kInt64Max};
  for (size_t earlier = 0; earlier < output; ++earlier) range.start = range.start + (*sizes)[earlier];
  return cut_kernel(node, dims, {&range, 1});
}

void infer_plain_concat(Inference& in) { infer_concat(in, in.node.inputs()); }

Computation concat_kernel(Node node, size_t /*output*/, const Ints& /*dims*/) {
  const auto axis = axis_of(node);
  if (!axis) return {};
  return {[axis = *axis](std::span<const Tensor> inputs) { return concatenate(inputs, axis); }};
}

// PyTorch models work out "same" pads in floats, which hold whole numbers up to 2^24. The largest number on the way
// is the padded side, which we assume to be no larger.
void assume_modest_image(Inference& in) {
  constexpr int64_t kLargestPaddedSide = int64_t{1} << 24;
  constexpr size_t kMostReaders = 8;
  const Value padded = in.node.output();
  if (!padded || in.node.input(0).rank() != 4) return;
  if (!in.node.input(1).producer() || in.node.input(1).is_constant()) return;
  for (const Use& use : padded->uses | std::views::take(kMostReaders)) {
    const auto window =
        use.slot == 0 && has_trait(use.node.op(), kConvolves | kPools) ? window_of(use.node) : std::nullopt;
    for (size_t axis = 0; window && window->kernel.size() == 2 && axis < 2; ++axis) {
      const Dim side = in.dim(0, static_cast<int64_t>(axis) + 2);
      const int64_t largest = kLargestPaddedSide + 1 - window->extent(axis);
      if (side.bounds().low < largest) in.require_at_least(largest, side);
    }
  }
}

void infer_pad(Inference& in) {
  assume_modest_image(in);
  const auto amounts = pad_amounts(in.node);
  if (!amounts) return in.set_rank(in.node.input(0).rank());
  Shape shape = *in.shape();
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    shape[axis] = shape[axis] + (*amounts)[axis] + (*amounts)[shape.size() + axis];
    in.require_at_least(shape[axis], 0);
  }
  in.set(shape);
  const Tensor fill = fill_of(in.node.input(0));
  if (fill && fill == pad_fill(in.node)) in.contents.fill = fill;
}

Computation pad_kernel(Node node, size_t /*output*/, const Ints& dims) {
  const auto amounts = pad_amounts(node);
  auto numbers = amounts ? constants_of(*amounts) : std::nullopt;
  const Tensor fill = pad_fill(node);
  if (!numbers || !fill || fill.type() != node.input(0).element_type()) return {};
  if (std::ranges::any_of(*numbers, [](int64_t amount) { return amount < 0; })) return {};
  numbers->resize(dims.size());
  return {
      [dims, begins = *numbers, fill](std::span<const Tensor> inputs) { return pad(inputs[0], dims, begins, fill); }};
}

Computation trilu_kernel(Node node, size_t /*output*/, const Ints& dims) {
  const auto diagonal = node.input(1) ? single_int(node.input(1)) : 0;
  if (!diagonal || dims.size() < 2) return {};
  const bool upper = node.int_attribute("upper", 1) != 0;
  return {[=](std::span<const Tensor> inputs) { return triangle(inputs[0], *diagonal, upper); }};
}

AxisMap slice_axes(Node node) {
  const auto ranges = slice_ranges(node);
  if (!ranges) return std::nullopt;
  Ints axes;
  for (const SliceRange& range : *ranges) axes.push_back(range.axis);
  return all_axes_but(node, axes);
}

AxisMap pad_axes(Node node) {
  const auto amounts = pad_amounts(node);
  if (!amounts) return std::nullopt;
  Ints axes = first_axes(node.input(0).rank());
  std::erase_if(axes,
                [&](int64_t axis) { return (*amounts)[axis] == 0 && (*amounts)[(amounts->size() / 2) + axis] == 0; });
  return all_axes_but(node, axes);
}

AxisMap concat_axes(Node node) { return all_axes_but_one(node, axis_of(node), node.inputs().size()); }

AxisMap trilu_axes(Node node) {
  const int64_t rank = node.input(0).rank();
  return rank >= 2 ? all_axes_but(node, Ints{rank - 2, rank - 1}) : std::nullopt;
}

constexpr auto kSlicingOperators = std::to_array<Operator>({
    {{Op::Slice}, infer_slice, slice_axes, slice_kernel},
    {{Op::Split}, infer_split, all_but_named_axis, split_kernel},
    {{Op::Concat}, infer_plain_concat, concat_axes, concat_kernel},
    {{Op::Pad}, infer_pad, pad_axes, pad_kernel},
    {{Op::Trilu}, infer_like_input, trilu_axes, trilu_kernel},
});

}  // namespace

void infer_concat(Inference& in, std::span<const Value> parts) {
  if (parts.empty()) return;
  const ElementType element = parts[0].element_type();
  const auto ranked = std::ranges::find_if(parts, [](Value part) { return part.rank() >= 0; });
  in.set_rank(-1, element);
  if (ranked == parts.end()) return;
  Shape shape = *ranked->shape();
  const auto axis = normalize_axis(in.node.int_attribute("axis", 0), std::ssize(shape));
  const auto has_other_rank = [&](Value part) { return part.rank() >= 0 && part.rank() != std::ssize(shape); };
  if (!axis || std::ranges::any_of(parts, has_other_rank)) return in.reject();
  shape[*axis] = 0;
  for (const Value part : parts) {
    shape[*axis] = shape[*axis] + part.dim(*axis);
    for (int64_t other = 0; other < part.rank(); ++other) {
      if (other == *axis) continue;
      in.require_equal(shape[other], part.dim(other));
      if (part.dim(other).is_constant()) shape[other] = part.dim(other);
    }
  }
  in.set(shape, element);
}

std::span<const Operator> slicing_operators() { return kSlicingOperators; }

}  // namespace onnxtrim
