// The Reduce family, ArgMax, ArgMin and CumSum.
#include <algorithm>
#include <array>
#include <cmath>

#include "ops/contents.h"
#include "ops/operands.h"
#include "ops/operator.h"
#include "tensor/arithmetic.h"
#include "tensor/numbers.h"
#include "tensor/walk.h"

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

// Weight normalization divides each filter by such a norm.
Computation norm_kernel(Op op, const std::vector<bool>& reduced, const Ints& dims) {
  const auto run = [=](std::span<const Tensor> inputs) -> std::optional<Bytes> {
    constexpr ElementType kWide = ElementType::Double;
    const Tensor& data = inputs[0];
    const auto terms = map_floats(
        data, op == Op::ReduceL1 ? +[](double x) { return std::fabs(x); } : +[](double x) { return x * x; }, kWide);
    const auto sums = reduce(Reduction::Sum, {kWide, data.dims(), terms.value()}, reduced);
    if (!sums) return std::nullopt;
    if (op != Op::ReduceL2) return convert(*sums, kWide, data.type());
    return map_floats({kWide, dims, *sums}, [](double x) { return std::sqrt(x); }, data.type());
  };
  return {.run = run, .can_fail = true, .approximate = true};
}

Computation reduction_kernel(Node node, size_t /*output*/, const Ints& dims) {
  const auto axes = reduced_axes(node);
  const ElementType type = node.input(0).element_type();
  if (!axes || !is_computable(type)) return {};
  std::vector<bool> reduced(node.input(0).rank());
  for (const int64_t axis : *axes) reduced[axis] = true;
  Reduction reduction{};
  switch (node.op()) {
    case Op::ReduceL1:
    case Op::ReduceL2:
    case Op::ReduceSumSquare:
      if (!is_float(type) || axes->empty() || node.input(0).constant().count() == 0) return {};
      return norm_kernel(node.op(), reduced, dims);
    case Op::ReduceSum: reduction = Reduction::Sum; break;
    case Op::ReduceMean: reduction = Reduction::Mean; break;
    case Op::ReduceProd: reduction = Reduction::Product; break;
    case Op::ReduceMin: reduction = Reduction::Min; break;
    case Op::ReduceMax: reduction = Reduction::Max; break;
    default: return {};
  }
  return {.run = [=](std::span<const Tensor> inputs) { return reduce(reduction, inputs[0], reduced); },
          .can_fail = true,
          .approximate = is_float(type) && reduction != Reduction::Min && reduction != Reduction::Max};
}

void infer_arg_extremum(Inference& in) {
  const auto axis = axis_of(in.node);
  set_reduced(in, axis ? std::optional(Ints{*axis}) : std::nullopt, ElementType::Int64);
}

// The elements along an axis, at one index of all the others.
struct Line {
  int64_t first, stride, length;
  int64_t operator[](int64_t index) const { return first + (index * stride); }
};

// The tensor must not be empty.
template <class Visit>
void for_each_line(const Tensor& data, int64_t axis, bool backwards, const Visit& visit) {
  const int64_t stride = dense_strides(data.dims())[axis], length = data.dims()[axis];
  for (int64_t block = 0; block < data.count(); block += stride * length) {
    for (int64_t first = block; first < block + stride; ++first)
      visit(backwards ? Line{first + ((length - 1) * stride), -stride, length} : Line{first, stride, length});
  }
}

// Runtimes differ on where a NaN ranks.
template <class T>
std::optional<Bytes> find_extremes(const Tensor& data, const std::vector<T>& numbers, int64_t axis, bool largest,
                                   bool last) {
  if (std::ranges::any_of(numbers, [](T x) { return std::isnan(x); })) return std::nullopt;
  Ints found;
  for_each_line(data, axis, last, [&](Line line) {
    int64_t best = 0;
    for (int64_t index = 1; index < line.length; ++index) {
      const T number = numbers[line[index]], record = numbers[line[best]];
      if (largest ? number > record : number < record) best = index;
    }
    found.push_back(last ? line.length - 1 - best : best);
  });
  return int_list(found).load();
}

Computation arg_extremum_kernel(Node node, size_t /*output*/, const Ints& /*dims*/) {
  const auto axis = axis_of(node);
  if (!axis || !is_computable(node.input(0).element_type()) || node.input(0).constant().count() == 0) return {};
  const bool largest = node.is(Op::ArgMax), last = node.int_attribute("select_last_index", 0) != 0;
  const auto run = [=](std::span<const Tensor> inputs) {
    const Tensor& data = inputs[0];
    return is_float(data.type()) ? find_extremes(data, numbers_of(data).value(), *axis, largest, last)
                                 : find_extremes(data, ints_of(data).value(), *axis, largest, last);
  };
  return {.run = run, .can_fail = true};
}

std::optional<int64_t> summed_axis(Node node) {
  const auto axis = single_int(node.input(1));
  return axis ? normalize_axis(*axis, node.input(0).rank()) : std::nullopt;
}

// It adds one element after the other in their own type, as runtimes do.
template <class T>
Bytes running_sums(const Tensor& data, int64_t axis, bool exclusive, bool reverse) {
  const Bytes terms = data.load();
  Bytes sums(terms.size());
  const std::span<const T> in = terms.view<T>();
  const std::span<T> out = sums.fill<T>();
  for_each_line(data, axis, reverse, [&](Line line) {
    out[line[0]] = exclusive ? T{} : in[line[0]];
    for (int64_t index = 1; index < line.length; ++index)
      out[line[index]] = out[line[index - 1]] + in[line[exclusive ? index - 1 : index]];
  });
  return sums;
}

Computation cum_sum_kernel(Node node, size_t /*output*/, const Ints& /*dims*/) {
  const auto axis = summed_axis(node);
  if (!axis || node.input(0).constant().count() == 0) return {};
  const bool exclusive = node.int_attribute("exclusive", 0) != 0, reverse = node.int_attribute("reverse", 0) != 0;
  const auto with = [&](auto* sum) -> Computation {
    return {[=](std::span<const Tensor> inputs) { return sum(inputs[0], *axis, exclusive, reverse); }};
  };
  switch (node.input(0).element_type()) {
    case ElementType::Float: return with(running_sums<float>);
    case ElementType::Double: return with(running_sums<double>);
    // Unsigned, because runtimes wrap around.
    case ElementType::Int32: return with(running_sums<uint32_t>);
    case ElementType::Int64: return with(running_sums<uint64_t>);
    default: return {};
  }
}

AxisMap cum_sum_axes(Node node) { return all_axes_but_one(node, summed_axis(node)); }

AxisMap reduction_axes(Node node) {
  AxisMap labels = has_trait(node.op(), kReduces) ? all_axes_but(node, reduced_axes(node)) : all_but_named_axis(node);
  if (labels && node.int_attribute("keepdims", 1) == 0) labels->outputs[0] = without_unlabelled(labels->outputs[0]);
  return labels;
}

constexpr auto kReductionOperators = std::to_array<Operator>({
    {OpSet::with_trait(kReduces), infer_reduction, reduction_axes, reduction_kernel},
    {{Op::ArgMax, Op::ArgMin}, infer_arg_extremum, reduction_axes, arg_extremum_kernel},
    {{Op::CumSum}, infer_like_input, cum_sum_axes, cum_sum_kernel},
});

}  // namespace

std::span<const Operator> reduction_operators() { return kReductionOperators; }

}  // namespace onnxtrim
