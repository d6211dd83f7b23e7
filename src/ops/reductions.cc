// The Reduce family, ArgMax and ArgMin.
#include <array>

#include "ops/operands.h"
#include "ops/operator.h"
#include "tensor/arithmetic.h"

namespace onnxtrim {
namespace {

void set_reduced(Inference& in, const std::optional<Ints>& axes, ElementType element) {
  const bool keeps = in.node.int_attribute("keepdims", 1) != 0;
  if (!axes || in.shape() == nullptr) return in.set_rank(keeps ? in.node.input(0).rank() : -1, element);
  Shape shape;
  for (int64_t axis = 0; axis < in.node.input(0).rank(); ++axis) {
    const bool reduced = std::ranges::binary_search(*axes, axis);
    if (!reduced || keeps) shape.push_back(reduced ? Dim(1) : in.dim(0, axis));
  }
  in.set(shape, element);
}

Dim reduce_elements(Op op, std::span<const Dim> elements) {
  if (op == Op::ReduceProd) return product(elements);
  if (op != Op::ReduceSum && op != Op::ReduceMin && op != Op::ReduceMax) return Dim::unknown();
  Dim result = elements[0];
  for (const Dim element : elements.subspan(1)) {
    switch (op) {
      case Op::ReduceMin: result = min(result, element); break;
      case Op::ReduceMax: result = max(result, element); break;
      default: result = result + element;
    }
  }
  return result;
}

void infer_reduction(Inference& in) {
  const Value data = in.node.input(0);
  const auto axes = reduced_axes(in.node);
  set_reduced(in, axes, data.element_type());
  if (!axes || !data || !data->contents.elements || data->contents.elements->empty()) return;
  if (std::ssize(*axes) == data.rank() && is_integer(data.element_type())) {
    in.contents.elements = {reduce_elements(in.node.op(), *data->contents.elements)};
  }
}

Computation reduction_kernel(Node node, size_t /*output*/, const Ints& /*dims*/) {
  const auto axes = reduced_axes(node);
  const ElementType type = node.input(0).element_type();
  if (!axes || !is_computable(type)) return {};
  Reduction reduction{};
  switch (node.op()) {
    case Op::ReduceSum: reduction = Reduction::Sum; break;
    case Op::ReduceMean: reduction = Reduction::Mean; break;
    case Op::ReduceProd: reduction = Reduction::Product; break;
    case Op::ReduceMin: reduction = Reduction::Min; break;
    case Op::ReduceMax: reduction = Reduction::Max; break;
    default: return {};
  }
  std::vector<bool> reduced(node.input(0).rank());
  for (const int64_t axis : *axes) reduced[axis] = true;
  return {.run = [=](std::span<const Tensor> inputs) { return reduce(reduction, inputs[0], reduced); },
          .can_fail = true,
          .approximate = is_float(type) && reduction != Reduction::Min && reduction != Reduction::Max};
}

void infer_arg_extremum(Inference& in) {
  const auto axis = axis_of(in.node);
  set_reduced(in, axis ? std::optional(Ints{*axis}) : std::nullopt, ElementType::Int64);
}

AxisMap reduction_axes(Node node) {
  AxisMap labels = has_trait(node.op(), kReduces) ? all_axes_but(node, reduced_axes(node)) : all_but_named_axis(node);
  if (labels && node.int_attribute("keepdims", 1) == 0) labels->outputs[0] = without_unlabelled(labels->outputs[0]);
  return labels;
}

constexpr auto kReductionOperators = std::to_array<Operator>({
    {OpSet::with_trait(kReduces), infer_reduction, reduction_axes, reduction_kernel},
    {{Op::ArgMax, Op::ArgMin}, infer_arg_extremum, reduction_axes},
});

}  // namespace

std::span<const Operator> reduction_operators() { return kReductionOperators; }

}  // namespace onnxtrim
