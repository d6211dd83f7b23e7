// Operators that show the same elements in another shape or order, or more than once.
#include <array>

#include "ops/contents.h"
#include "ops/operands.h"
#include "ops/operator.h"
#include "ops/reshape.h"
#include "tensor/movement.h"
#include "tensor/walk.h"

namespace onnxtrim {
namespace {

void infer_identity(Inference& in) {
  if (!in.node.input(0) || in.results.empty()) return;
  in.results[0] = in.node.input(0)->type;
  in.contents = in.node.input(0)->contents;
}

void infer_flatten(Inference& in) {
  const auto axis = axis_of(in.node);
  if (!axis) return in.set_rank(2);
  const std::span dims(*in.shape());
  in.set(Shape{product(dims.first(*axis)), product(dims.subspan(*axis))});
}

void infer_squeeze(Inference& in) {
  const auto axes = squeezed_axes(in.node);
  const int64_t rank = in.node.input(0).rank(), count = in.dim(1, 0).constant().value_or(0);
  const bool adds = in.node.is(Op::Unsqueeze);
  if (!axes) return in.set_rank(rank < 0 || count == 0 ? -1 : rank + (adds ? count : -count));
  Shape shape = *in.shape();
  for (size_t i = 0; i < axes->size(); ++i) {
    if (adds) {
      shape.insert(shape.begin() + (*axes)[i], 1);
    } else {
      const auto removed = shape.begin() + (*axes)[axes->size() - 1 - i];
      in.require_equal(*removed, 1);
      shape.erase(removed);
    }
  }
  in.set(shape);
}

// A progression survives where only dims of 1 come and go.
template <ShapeRule InferShape>
void infer_view(Inference& in) {
  InferShape(in);
  const Value data = in.node.input(0);
  const auto progression = data.is_constant() ? std::nullopt : progression_of(data);
  if (!progression || in.results.empty() || !in.results[0].shape) return;
  Shape strides;
  int64_t axis = 0;
  for (const Dim dim : *in.results[0].shape) {
    while (data.dim(axis) == 1) ++axis;
    if (dim != 1 && !provably_equal(dim, data.dim(axis))) return;
    strides.push_back(dim == 1 ? Dim(0) : progression->strides[axis++]);
  }
  while (data.dim(axis) == 1) ++axis;
  if (axis == data.rank()) in.contents.progression = Progression{progression->base, strides};
}

Computation same_bytes_kernel(Node /*node*/, size_t /*output*/, const Ints& /*dims*/) {
  return {[](std::span<const Tensor> inputs) { return inputs[0].load(); }};
}

Computation view_kernel(StridedView view) {
  return {[view = std::move(view)](std::span<const Tensor> inputs) { return read_view(inputs[0], view); }};
}

void infer_transpose(Inference& in) {
  const auto perm = permutation_of(in.node);
  if (!perm || in.shape() == nullptr) return in.set_rank(perm ? std::ssize(*perm) : -1);
  in.set(permuted(*in.shape(), *perm));
  if (const auto& progression = in.node.input(0)->contents.progression) {
    in.contents.progression = Progression{progression->base, permuted(progression->strides, *perm)};
  }
}

Computation transpose_kernel(Node node, size_t /*output*/, const Ints& dims) {
  const auto perm = permutation_of(node);
  const auto from = node.input(0).static_dims();
  return perm && from ? view_kernel({dims, permuted(dense_strides(*from), *perm)}) : Computation();
}

void infer_expand(Inference& in) {
  auto target = known_elements(in.node.input(1));
  if (const auto length = in.dim(1, 0).constant(); !target && length && *length <= kMostElements) {
    target = Shape(*length, Dim::unknown());
  }
  if (!target || in.shape() == nullptr) return in.set_rank(-1);
  for (const Dim entry : *target) in.require_at_least(entry, 0);
  const Shape shape = in.broadcast(*in.shape(), *target);
  in.set(shape);
  in.contents.progression = broadcast_progression(in.node.input(0), shape);
}

Computation expand_kernel(Node /*node*/, size_t /*output*/, const Ints& dims) {
  return {[dims](std::span<const Tensor> inputs) { return expand(inputs[0], dims); }};
}

void infer_tile(Inference& in) {
  const auto repeats = known_elements(in.node.input(1));
  if (!repeats || in.shape() == nullptr) return in.set_rank(in.node.input(0).rank());
  in.set_like(0);
  if (repeats->size() != in.shape()->size()) return in.reject();
  Shape shape = *in.shape();
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    in.require_at_least((*repeats)[axis], 0);
    shape[axis] = shape[axis] * (*repeats)[axis];
  }
  in.set(shape);
}

Computation tile_kernel(Node node, size_t /*output*/, const Ints& /*dims*/) {
  const auto repeats = constant_ints(node.input(1));
  const auto from = node.input(0).static_dims();
  if (!repeats || !from) return {};
  StridedView view;
  const Ints strides = dense_strides(*from);
  for (size_t axis = 0; axis < from->size(); ++axis) {
    view.dims.insert(view.dims.end(), {(*from)[axis] == 0 ? 0 : (*repeats)[axis], (*from)[axis]});
    view.strides.insert(view.strides.end(), {0, strides[axis]});
  }
  return view_kernel(view);
}

void infer_depth_and_space(Inference& in) {
  const Dim block = in.node.int_attribute("blocksize", 0);
  if (in.node.input(0).rank() != 4 || !provably_positive(block)) return in.set_rank(4);
  const Shape& x = *in.shape();
  const auto divided = [&](Dim size, Dim divisor) {
    const Dim quotient = floor_div(size, divisor);
    in.require_equal(quotient * divisor, size);
    return quotient;
  };
  if (in.node.is(Op::DepthToSpace))
    return in.set(Shape{x[0], divided(x[1], block * block), x[2] * block, x[3] * block});
  in.set(Shape{x[0], x[1] * block * block, divided(x[2], block), divided(x[3], block)});
}

AxisMap reshape_axes(Node node) {
  if (node.output().rank() < 0) return std::nullopt;
  const SharedEnds ends = shared_ends(*node.input(0).shape(), *node.output().shape());
  const auto labels_for = [&](int64_t rank) {
    Ints labels = labels_from_end(rank);
    for (int64_t axis = 0; axis < rank - ends.tail; ++axis) labels[axis] = axis < ends.head ? axis : kNoLabel;
    return labels;
  };
  return AxisLabels{{labels_for(node.input(0).rank())}, {labels_for(node.output().rank())}};
}

AxisMap squeeze_axes(Node node) {
  const auto axes = squeezed_axes(node);
  if (!axes) return std::nullopt;
  const Ints labels = labels_from_end(node.input(0).rank());
  if (node.is(Op::Squeeze))
    return AxisLabels{{unlabelled(labels, *axes)}, {without_unlabelled(unlabelled(labels, *axes))}};
  Ints result = labels;
  for (const int64_t axis : *axes) result.insert(result.begin() + axis, kNoLabel);
  return AxisLabels{{labels}, {result}};
}

AxisMap transpose_axes(Node node) {
  const Ints labels = labels_from_end(node.input(0).rank());
  const auto perm = permutation_of(node);
  return perm ? AxisLabels{{labels}, {permuted(labels, *perm)}} : AxisMap();
}

// Expand and Tile keep the axes that keep their size.
AxisMap repetition_axes(Node node) {
  const Value data = node.input(0), result = node.output();
  if (result.rank() < data.rank()) return std::nullopt;
  Ints from = labels_from_end(data.rank()), to = labels_from_end(result.rank());
  for (int64_t axis = -data.rank(); axis < 0; ++axis) {
    if (provably_equal(data.dim(axis), result.dim(axis))) continue;
    from.end()[axis] = kNoLabel;
    // A label that no input has would say that the result is the same all along the axis.
    if (data.dim(axis) != 1) to.end()[axis] = kNoLabel;
  }
  return AxisLabels{{from}, {to}};
}

constexpr auto kViewOperators = std::to_array<Operator>({
    {{Op::Identity}, infer_identity, all_axes},
    {{Op::Reshape}, infer_view<infer_reshape>, reshape_axes, same_bytes_kernel},
    {{Op::Flatten}, infer_view<infer_flatten>, reshape_axes, same_bytes_kernel},
    {{Op::Squeeze, Op::Unsqueeze}, infer_view<infer_squeeze>, squeeze_axes, same_bytes_kernel},
    {{Op::Transpose}, infer_transpose, transpose_axes, transpose_kernel},
    {{Op::Expand}, infer_expand, repetition_axes, expand_kernel},
    {{Op::Tile}, infer_tile, repetition_axes, tile_kernel},
    {{Op::DepthToSpace, Op::SpaceToDepth}, infer_depth_and_space, only_batch_axis},
});

}  // namespace

std::span<const Operator> view_operators() { return kViewOperators; }

}  // namespace onnxtrim
