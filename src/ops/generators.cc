// Operators that make a tensor out of attributes or sizes.
#include <array>
#include <cmath>

#include "ops/contents.h"
#include "ops/measured_axes.h"
#include "ops/operator.h"
#include "tensor/movement.h"
#include "tensor/numbers.h"

namespace onnxtrim {
namespace {

Tensor float_tensor(std::span<const float> numbers, Ints dims) {
  return {ElementType::Float, std::move(dims), Bytes::copy_of(std::as_bytes(numbers))};
}

Tensor constant_value(Node node) {
  if (const auto* tensor = node.attribute<Tensor>("value")) return *tensor;
  if (const auto* number = node.attribute<int64_t>("value_int")) return int_tensor({number, 1}, {});
  if (const auto* numbers = node.attribute<Ints>("value_ints")) return int_list(*numbers);
  if (const auto* number = node.attribute<float>("value_float")) return float_tensor({number, 1}, {});
  if (const auto* numbers = node.attribute<std::vector<float>>("value_floats")) {
    return float_tensor(*numbers, {std::ssize(*numbers)});
  }
  if (const auto* text = node.attribute<std::string>("value_string")) return {Ints(), std::vector{*text}};
  if (const auto* texts = node.attribute<std::vector<std::string>>("value_strings"))
    return {Ints{std::ssize(*texts)}, *texts};
  return {};
}

// A sparse constant stays as it is: runtimes differ on whether its result is dense.
void infer_constant(Inference& in) {
  const Tensor value = constant_value(in.node);
  if (!value) return;
  in.set(Shape(value.dims().begin(), value.dims().end()), value.type());
  in.contents.constant = value;
}

Tensor fill_value(Node node) {
  const auto* value = node.attribute<Tensor>("value");
  if (value == nullptr) return scalar_tensor(ElementType::Float, 0);
  return value->count() == 1 ? value->with_dims({}) : Tensor();
}

void infer_constant_of_shape(Inference& in) {
  const Tensor fill = fill_value(in.node);
  if (!fill) return;
  const auto dims = known_elements(in.node.input(0));
  if (dims) {
    for (const Dim dim : *dims) in.require_at_least(dim, 0);
    in.set(dims, fill.type());
  } else {
    in.set_rank(in.dim(0, 0).constant().value_or(-1), fill.type());
  }
  if (byte_width(fill.type()) > 0) in.contents.fill = fill;
}

Computation constant_of_shape_kernel(Node node, size_t /*output*/, const Ints& dims) {
  return {[fill = fill_value(node), dims](auto) { return expand(fill, dims); }};
}

// ONNX Runtime subtracts in the element type, and the specification in exact arithmetic.
Dim float_range_length(Node node) {
  const auto start = single_number(node.input(0)), limit = single_number(node.input(1));
  const auto delta = single_number(node.input(2));
  if (!start || !limit || !delta) return Dim::unknown();
  const auto rounded = numbers_of(scalar_tensor(node.input(0).element_type(), *limit - *start));
  const double length = std::ceil((*limit - *start) / *delta);
  const bool agreed = rounded && std::fabs(length) <= kLargestDim && length == std::ceil(rounded->front() / *delta);
  return agreed ? max(static_cast<int64_t>(length), 0) : Dim::unknown();
}

void infer_range(Inference& in) {
  const ElementType type = in.node.input(0).element_type();
  const Dim start = single_element(in.node.input(0)), limit = single_element(in.node.input(1));
  const Dim delta = single_element(in.node.input(2));
  const Dim length = fits(limit - start, type) ? max(ceil_div(limit - start, delta), 0) : Dim::unknown();
  in.set(Shape{length.is_known() || !is_float(type) ? length : float_range_length(in.node)});
  if (is_integer(type) && start.is_known() && delta.is_known()) in.contents.progression = Progression{start, {delta}};
}

std::optional<Bytes> count_floats(std::span<const Tensor> inputs, int64_t length) {
  const ElementType type = inputs[0].type();
  const auto start = numbers_of(inputs[0]), delta = numbers_of(inputs[2]);
  if (!start || !delta) return std::nullopt;
  std::vector<double> numbers(length);
  for (int64_t i = 0; i < length; ++i) numbers[i] = start->front() + (static_cast<double>(i) * delta->front());
  const Tensor result = number_tensor(numbers, {length}, type);
  // Some runtimes multiply and some keep adding, which agree only while nothing is rounded.
  const auto drifts = [&](double a, double b) { return a + delta->front() != b; };
  if (numbers_of(result) != numbers || std::ranges::adjacent_find(numbers, drifts) != numbers.end())
    return std::nullopt;
  return result.load();
}

Computation range_kernel(Node node, size_t /*output*/, const Ints& dims) {
  const ElementType type = node.input(0).element_type();
  const int64_t length = dims[0];
  if (is_float(type)) return {.run = [length](auto inputs) { return count_floats(inputs, length); }, .can_fail = true};
  const auto start = single_int(node.input(0)), delta = single_int(node.input(2));
  if (!start || !delta) return {};
  return {[=](auto) {
    Ints numbers(length);
    for (int64_t i = 0; i < length; ++i) numbers[i] = *start + (i * *delta);
    return int_tensor(numbers, {length}, type).load();
  }};
}

void infer_shape(Inference& in) {
  const int64_t rank = in.node.input(0).rank();
  if (rank < 0) return in.set_rank(1, ElementType::Int64);
  const auto [start, end] = measured_axes(in.node);
  in.set(Shape{end - start}, ElementType::Int64);
  for (const Dim dim : in.contents.elements.emplace(in.shape()->begin() + start, in.shape()->begin() + end)) {
    in.require_at_least(dim, 0);
    if (dim.is_symbolic()) in.require_at_least(kLargestDim, dim);
  }
}

void infer_size(Inference& in) {
  in.set(Shape(), ElementType::Int64);
  if (in.shape() != nullptr) in.contents.elements = {product(*in.shape())};
}

void infer_typed_like(Inference& in) {
  const auto* type = in.node.attribute<int64_t>("dtype");
  in.set_like(0, type != nullptr ? static_cast<ElementType>(*type) : in.node.input(0).element_type());
}

Computation eye_kernel(Node node, size_t /*output*/, const Ints& dims) {
  const auto type =
      static_cast<ElementType>(node.int_attribute("dtype", static_cast<int64_t>(node.input(0).element_type())));
  if (dims.size() != 2 || !is_computable(type)) return {};
  return {[type, dims, diagonal = node.int_attribute("k", 0)](auto) {
    const Tensor ones(type, dims, expand(scalar_tensor(type, 1), dims));
    return triangle({type, dims, triangle(ones, diagonal, true)}, diagonal, false);
  }};
}

constexpr auto kGeneratorOperators = std::to_array<Operator>({
    {{Op::Constant}, infer_constant},
    {{Op::ConstantOfShape}, infer_constant_of_shape, nullptr, constant_of_shape_kernel},
    {{Op::Range}, infer_range, nullptr, range_kernel},
    {{Op::Shape}, infer_shape},
    {{Op::Size}, infer_size},
    {{Op::EyeLike}, infer_typed_like, nullptr, eye_kernel},
    {{Op::Bernoulli, Op::RandomNormalLike, Op::RandomUniformLike}, infer_typed_like, all_axes},
});

}  // namespace

std::span<const Operator> generator_operators() { return kGeneratorOperators; }

}  // namespace onnxtrim
