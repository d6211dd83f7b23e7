// Operators that take indices or find them.
#include <array>

#include "ops/contents.h"
#include "ops/operands.h"
#include "ops/operator.h"
#include "tensor/movement.h"
#include "tensor/numbers.h"
#include "tensor/walk.h"

namespace onnxtrim {
namespace {

// An index must lie within the axis, so a position table bounds the sequence that looks into it.
void require_indices_in_range(Inference& in, Value indices, Dim size) {
  if (size.is_constant() && indices.is_constant()) return;
  const auto progression = progression_of(indices);
  if (!progression || !std::ranges::all_of(*indices.shape(), provably_positive)) return;
  const auto [least, greatest] = extremes(*progression, *indices.shape());
  in.require_at_least(size, greatest + 1);
  in.require_at_least(least, -size);
}

void infer_gather(Inference& in) {
  const auto axis = axis_of(in.node);
  if (!axis || in.shape(1) == nullptr) return in.set_rank(-1);
  Shape shape = *in.shape();
  require_indices_in_range(in, in.node.input(1), shape[*axis]);
  shape.insert(shape.erase(shape.begin() + *axis), in.shape(1)->begin(), in.shape(1)->end());
  in.set(shape);
}

void infer_gather_elements(Inference& in) { in.set_like(1, in.node.input(0).element_type()); }

void infer_gather_nd(Inference& in) {
  const int64_t batch = in.node.int_attribute("batch_dims", 0), depth = in.dim(1, -1).constant().value_or(-1);
  const int64_t rank = in.node.input(0).rank();
  if (depth < 0 || batch < 0 || batch >= in.node.input(1).rank() || depth > rank - batch) return in.set_rank(-1);
  Shape shape(in.shape(1)->begin(), in.shape(1)->end() - 1);
  shape.insert(shape.end(), in.shape()->begin() + batch + depth, in.shape()->end());
  in.set(shape);
  // Exporters stack one tensor of coordinates per axis. Runtimes check none of them when the result is empty.
  const Node stack = in.node.input(1).producer(Op::Concat);
  if (!stack || std::ssize(stack.inputs()) != depth || !std::ranges::all_of(shape, provably_positive) ||
      !std::ranges::all_of(stack.inputs(), [](Value column) { return column.dim(-1) == 1; }) ||
      axis_of(stack) != in.node.input(1).rank() - 1)
    return;
  for (int64_t axis = 0; axis < depth; ++axis) require_indices_in_range(in, stack.input(axis), in.dim(0, batch + axis));
}

Computation indexing_kernel(Node node, size_t /*output*/, const Ints& /*dims*/) {
  const auto axis = axis_of(node);
  const bool scatters = node.is(Op::Scatter) || node.is(Op::ScatterElements) || node.is(Op::ScatterND);
  if (!axis || !node.input(1) || (scatters && !node.input(2))) return {};
  if (node.string_attribute("reduction", "none") != "none" || node.int_attribute("batch_dims", 0) != 0) return {};
  const auto run = [op = node.op(), axis = *axis](std::span<const Tensor> in) {
    switch (op) {
      case Op::Gather: return gather(in[0], in[1], axis);
      case Op::GatherElements: return gather_elements(in[0], in[1], axis);
      case Op::GatherND: return gather_nd(in[0], in[1]);
      case Op::ScatterND: return scatter_nd(in[0], in[1], in[2]);
      default: return scatter_elements(in[0], in[1], in[2], axis);
    }
  };
  return {.run = run, .can_fail = true};
}

void infer_one_hot(Inference& in) {
  const ElementType element = in.node.input(2).element_type();
  const int64_t rank = in.node.input(0).rank();
  const auto axis = normalize_axis(in.node.int_attribute("axis", -1), rank + 1);
  if (!axis) return in.set_rank(-1, element);
  Shape shape = *in.shape();
  const Dim depth = single_element(in.node.input(1));
  in.require_at_least(depth, 0);
  shape.insert(shape.begin() + *axis, depth);
  in.set(shape, element);
}

void infer_top_k(Inference& in) {
  const auto axis = axis_of(in.node);
  std::optional<Shape> shape;
  if (axis) {
    const Dim k = in.node.opset() < 10 ? in.node.int_attribute("k", 0) : single_element(in.node.input(1));
    in.require_at_least(k, 0);
    in.require_at_least(in.dim(0, *axis), k);
    shape = *in.shape();
    (*shape)[*axis] = k.is_known() ? k : in.fresh(*axis);
  }
  in.set(shape);
  in.set(shape, ElementType::Int64, 1);
}

constexpr int64_t kMostSearched = int64_t{1} << 16;

// For a scalar, ONNX Runtime gives one row and the specification none.
void infer_non_zero(Inference& in) {
  const int64_t rank = in.node.input(0).rank();
  if (rank == 1 && !in.node.input(0).is_constant() && uniform_number(in.node.input(0)).value_or(0) != 0) {
    in.contents.progression = Progression{0, {0, 1}};
    return in.set(Shape{1, in.dim(0, 0)}, ElementType::Int64);
  }
  const auto numbers = rank > 0 ? constant_numbers(in.node.input(0), kMostSearched) : std::nullopt;
  const Dim count = numbers ? std::ssize(*numbers) - std::ranges::count(*numbers, 0.0) : Dim::unknown();
  in.set(Shape{rank > 0 ? Dim(rank) : Dim::unknown(), count}, ElementType::Int64);
}

Computation non_zero_kernel(Node node, size_t /*output*/, const Ints& dims) {
  auto numbers = constant_numbers(node.input(0), kMostSearched);
  if (!numbers) return {};
  return {[dims, numbers = std::move(*numbers)](std::span<const Tensor> inputs) {
    const Ints& from = inputs[0].dims();
    const Ints strides = dense_strides(from);
    Ints coordinates;
    for (size_t axis = 0; axis < from.size(); ++axis) {
      for (int64_t at = 0; at < std::ssize(numbers); ++at) {
        if (numbers[at] != 0) coordinates.push_back(at / strides[axis] % from[axis]);
      }
    }
    return int_tensor(coordinates, dims).load();
  }};
}

void infer_non_max_suppression(Inference& in) { in.set(Shape{Dim::unknown(), 3}, ElementType::Int64); }

void infer_compress(Inference& in) {
  if (in.node.attribute<int64_t>("axis") == nullptr) return in.set_rank(1);
  const auto axis = axis_of(in.node);
  if (!axis) return in.set_rank(-1);
  Shape shape = *in.shape();
  shape[*axis] = Dim::unknown();
  in.set(shape);
}

AxisMap gather_axes(Node node) {
  const auto axis = axis_of(node);
  if (!axis) return std::nullopt;
  const Ints data = unlabelled(labels_from_end(node.input(0).rank()), {*axis}),
             indices = first_axes(node.input(1).rank());
  Ints result = data;
  result.insert(result.erase(result.begin() + *axis), indices.begin(), indices.end());
  return AxisLabels{{data, indices}, {result}};
}

AxisMap gather_elements_axes(Node node) {
  const auto axis = axis_of(node);
  if (!axis) return std::nullopt;
  const Ints labels = labels_from_end(node.input(0).rank());
  return AxisLabels{{unlabelled(labels, {*axis}), labels}, {labels}};
}

AxisMap gather_nd_axes(Node node) {
  const int64_t shared = node.int_attribute("batch_dims", 0), rank = node.input(0).rank();
  const int64_t depth = node.input(1).dim(-1).constant().value_or(-1);
  if (shared < 0 || depth < 0 || shared >= node.input(1).rank() || depth > rank - shared) return std::nullopt;
  const Ints indices = first_axes(node.input(1).rank() - 1), rest = labels_from_end(rank - shared - depth);
  Ints data = first_axes(shared), result = indices;
  data.resize(shared + depth, kNoLabel);
  data.insert(data.end(), rest.begin(), rest.end());
  result.insert(result.end(), rest.begin(), rest.end());
  return AxisLabels{{data, indices}, {result}};
}

AxisMap scatter_axes(Node node) { return all_axes_but_one(node, axis_of(node), 3); }

AxisMap one_hot_axes(Node node) {
  const Ints labels = labels_from_end(node.input(0).rank());
  const auto axis = normalize_axis(node.int_attribute("axis", -1), std::ssize(labels) + 1);
  if (!axis) return std::nullopt;
  Ints result = labels;
  result.insert(result.begin() + *axis, kNoLabel);
  return AxisLabels{{labels}, {result}};
}

constexpr auto kIndexingOperators = std::to_array<Operator>({
    {{Op::Gather}, infer_gather, gather_axes, indexing_kernel},
    {{Op::GatherElements}, infer_gather_elements, gather_elements_axes, indexing_kernel},
    {{Op::GatherND}, infer_gather_nd, gather_nd_axes, indexing_kernel},
    {{Op::Scatter, Op::ScatterElements}, infer_like_input, scatter_axes, indexing_kernel},
    {{Op::ScatterND}, infer_like_input, nullptr, indexing_kernel},
    {{Op::OneHot}, infer_one_hot, one_hot_axes},
    {{Op::TopK}, infer_top_k, all_but_named_axis},
    {{Op::NonZero}, infer_non_zero, nullptr, non_zero_kernel},
    {{Op::NonMaxSuppression}, infer_non_max_suppression},
    {{Op::Compress}, infer_compress},
});

}  // namespace

std::span<const Operator> indexing_operators() { return kIndexingOperators; }

}  // namespace onnxtrim
