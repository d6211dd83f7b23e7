// Operators that work element by element, with or without broadcasting. Their kernels also run on pieces of a tensor,
// so they take the dims from their operands.
#include <array>
#include <cmath>

#include "ops/contents.h"
#include "ops/elementwise_values.h"
#include "ops/operator.h"
#include "tensor/arithmetic.h"
#include "tensor/movement.h"
#include "tensor/numbers.h"

namespace onnxtrim {
namespace {

constexpr OpSet kPredicates = {Op::Equal,          Op::Less,  Op::LessOrEqual, Op::Greater,
                               Op::GreaterOrEqual, Op::IsNaN, Op::IsInf};

ElementType result_type(Node node) {
  if (kPredicates.contains(node.op())) return ElementType::Bool;
  if (node.is(Op::Cast)) return static_cast<ElementType>(node.int_attribute("to", 0));
  if (node.is(Op::CastLike)) return node.input(1).element_type();
  if (node.is(Op::Pow) || !has_trait(node.op(), kBroadcasts)) return node.input(0).element_type();
  for (size_t input = node.is(Op::Where) ? 1 : 0; input < node.inputs().size(); ++input) {
    if (node.input(input).element_type() != ElementType::Undefined) return node.input(input).element_type();
  }
  return ElementType::Undefined;
}

void infer_pointwise(Inference& in) {
  in.set_like(0, result_type(in.node));
  infer_elementwise_values(in);
}

void infer_broadcasting(Inference& in) {
  std::optional<Shape> shape = Shape();
  for (const Value input : in.node.inputs()) {
    shape = shape && input.shape() != nullptr ? std::optional(in.broadcast(*shape, *input.shape())) : std::nullopt;
  }
  in.set(shape, result_type(in.node));
  infer_elementwise_values(in);
}

Computation cast_kernel(Node node, size_t /*output*/, const Ints& /*dims*/) {
  const ElementType from = node.input(0).element_type(), to = result_type(node);
  if (!is_computable(from) || !is_computable(to)) return {};
  return {.run = [=](std::span<const Tensor> inputs) { return convert(inputs[0].load(), from, to); },
          .can_fail = is_float(from) && is_integer(to)};
}

struct Pointwise {
  Op op;
  double (*on_floats)(double);
  bool approximate = false;
  int64_t (*on_ints)(int64_t) = nullptr;
};

constexpr int64_t negated(int64_t x) { return static_cast<int64_t>(0 - static_cast<uint64_t>(x)); }

template <class T>
constexpr T sign_of(T x) {
  return static_cast<T>(static_cast<int>(x > 0) - static_cast<int>(x < 0));
}

constexpr auto kPointwiseKernels = std::to_array<Pointwise>({
    {Op::Abs, [](double x) { return std::fabs(x); }, false, [](int64_t x) { return x < 0 ? negated(x) : x; }},
    {Op::Neg, [](double x) { return -x; }, false, negated},
    {Op::Relu, [](double x) { return x < 0 ? 0 : x; }, false, [](int64_t x) { return std::max<int64_t>(x, 0); }},
    {Op::Not, nullptr, false, [](int64_t x) { return 1 - x; }},
    {Op::BitwiseNot, nullptr, false, [](int64_t x) { return ~x; }},
    {Op::Sign, [](double x) { return std::isnan(x) ? x : sign_of(x); }, false, sign_of<int64_t>},
    {Op::IsNaN, [](double x) { return std::isnan(x) ? 1.0 : 0.0; }},
    {Op::Floor, [](double x) { return std::floor(x); }},
    {Op::Ceil, [](double x) { return std::ceil(x); }},
    {Op::Round, [](double x) { return std::nearbyint(x); }},
    {Op::Sqrt, [](double x) { return std::sqrt(x); }},
    {Op::Reciprocal, [](double x) { return 1 / x; }},
    {Op::Exp, [](double x) { return std::exp(x); }, true},
    {Op::Log, [](double x) { return std::log(x); }, true},
    {Op::Sin, [](double x) { return std::sin(x); }, true},
    {Op::Cos, [](double x) { return std::cos(x); }, true},
    {Op::Tanh, [](double x) { return std::tanh(x); }, true},
    {Op::Erf, [](double x) { return std::erf(x); }, true},
    {Op::Sigmoid, [](double x) { return 1 / (1 + std::exp(-x)); }, true},
    {Op::Softplus, [](double x) { return std::max(x, 0.0) + std::log1p(std::exp(-std::fabs(x))); }, true},
});

// Near 0, runtimes compute Exp as 1 plus a small part, and err only in that part before they round once. So they all
// agree unless the result lies that close to the middle between two floats. Flows keep their scales as such logarithms.
bool rounds_alike_everywhere(Node node) {
  constexpr double kSmall = 0x1p-3, kLeastMargin = 0x1p-6;
  if (!node.is(Op::Exp) || node.input(0).element_type() != ElementType::Float) return false;
  const auto numbers = constant_numbers(node.input(0), kMostElements);
  return numbers && std::ranges::all_of(*numbers, [](double x) {
           const double units = std::ldexp(std::exp(x), x < 0 ? 24 : 23);
           const double from_tie = std::fabs(units - std::floor(units) - 0.5);
           return std::fabs(x) < kSmall && from_tie > kLeastMargin + (2 * std::fabs(x));
         });
}

Computation pointwise_kernel(Node node, size_t /*output*/, const Ints& /*dims*/) {
  const auto* found = std::ranges::find(kPointwiseKernels, node.op(), &Pointwise::op);
  const ElementType type = node.input(0).element_type();
  if (found == kPointwiseKernels.end() || !is_computable(type)) return {};
  // In 16 bits, runtimes differ on the sign of a NaN.
  if (node.is(Op::Sign) && is_float(type) && byte_width(type) == 2) return {};
  if (is_float(type) && found->on_floats != nullptr) {
    return {.run = [found, to = result_type(node)](auto inputs) { return map_floats(inputs[0], found->on_floats, to); },
            .approximate = found->approximate && !rounds_alike_everywhere(node)};
  }
  if (is_float(type) || found->on_ints == nullptr) return {};
  return {[found](std::span<const Tensor> inputs) { return map_ints(inputs[0], found->on_ints); }};
}

bool has_one_computable_type(Node node) {
  const ElementType type = node.input(0).element_type();
  const auto fits_in = [&](Value input) { return !input || input.element_type() == type; };
  return is_computable(type) && std::ranges::all_of(node.inputs(), fits_in);
}

Computation clip_kernel(Node node, size_t /*output*/, const Ints& /*dims*/) {
  const auto is_bound = [](Value bound) { return !bound || bound.rank() == 0; };
  if (node.opset() < 11 || !has_one_computable_type(node) || !is_bound(node.input(1)) || !is_bound(node.input(2)))
    return {};
  const auto run = [](std::span<const Tensor> inputs) {
    const ElementType type = inputs[0].type();
    const Ints& dims = inputs[0].dims();
    std::optional<Bytes> bytes = inputs[0].load();
    for (size_t side = 1; bytes && side <= 2; ++side) {
      Tensor bound = side < inputs.size() ? inputs[side] : Tensor();
      // A missing bound is the largest finite number, so it clips infinity.
      if (!bound && is_float(type)) bound = scalar_tensor(type, float_format(type).largest * (side == 1 ? -1 : 1));
      if (bound) bytes = combine(side == 1 ? Binary::Max : Binary::Min, {type, dims, *bytes}, bound, dims);
    }
    return bytes;
  };
  return {.run = run, .can_fail = true};
}

std::optional<Binary> binary_of(Node node) {
  switch (node.op()) {
    case Op::Add:
    case Op::Sum: return Binary::Add;
    case Op::Sub: return Binary::Sub;
    case Op::Mul: return Binary::Mul;
    case Op::Div: return Binary::Div;
    case Op::Mod: return node.int_attribute("fmod", 0) != 0 ? Binary::TruncatedMod : Binary::FloorMod;
    case Op::Pow: return Binary::Pow;
    case Op::Min: return Binary::Min;
    case Op::Max: return Binary::Max;
    case Op::And:
    case Op::BitwiseAnd: return Binary::And;
    case Op::Or:
    case Op::BitwiseOr: return Binary::Or;
    case Op::Xor:
    case Op::BitwiseXor: return Binary::Xor;
    case Op::Equal: return Binary::Equal;
    case Op::Less:
    case Op::Greater: return Binary::Less;
    case Op::LessOrEqual:
    case Op::GreaterOrEqual: return Binary::LessOrEqual;
    default: return std::nullopt;
  }
}

// Such a power needs no rounding, as in the `int(patches ** 0.5)` of a vision transformer.
bool is_whole_power(Node node) {
  const auto is_small_whole = [](double x) { return x >= 0 && x < 0x1p24 && x == std::floor(x); };
  const auto base = single_number(node.input(0)), exponent = single_number(node.input(1));
  return base && exponent && is_small_whole(*base) && (*exponent == 0.5 || is_small_whole(*exponent)) &&
         is_small_whole(std::pow(*base, *exponent));
}

Computation binary_kernel(Node node, size_t /*output*/, const Ints& /*dims*/) {
  const auto operation = binary_of(node);
  const auto is_typed = [](Value input) { return is_computable(input.element_type()); };
  const bool is_variadic = node.is(Op::Sum) || node.is(Op::Min) || node.is(Op::Max);
  const bool has_operands = is_variadic || node.inputs().size() == 2;
  if (!operation || !has_operands || !std::ranges::all_of(node.inputs(), is_typed)) return {};
  if (!node.is(Op::Pow) && !has_one_computable_type(node)) return {};
  const bool swaps = node.is(Op::Greater) || node.is(Op::GreaterOrEqual);
  const auto run = [=](std::span<const Tensor> inputs) -> std::optional<Bytes> {
    const Ints dims = broadcast_dims(inputs);
    Tensor result = inputs.size() > 2 ? Tensor(inputs[0].type(), dims, expand(inputs[0], dims)) : inputs[0];
    for (const Tensor& next : inputs.subspan(1)) {
      auto bytes = swaps ? combine(*operation, next, result, dims) : combine(*operation, result, next, dims);
      if (!bytes || &next == &inputs.back()) return bytes;
      result = Tensor(result.type(), dims, *bytes);
    }
    return result.load();
  };
  const ElementType type = node.input(0).element_type();
  const bool is_total = *operation <= Binary::Mul || (*operation == Binary::Div && is_float(type));
  return {.run = run,
          .can_fail = !is_total,
          .approximate = is_float(type) && (node.is(Op::Pow) ? !is_whole_power(node) : node.inputs().size() > 2)};
}

Computation where_kernel(Node node, size_t /*output*/, const Ints& /*dims*/) {
  if (node.input(0).element_type() != ElementType::Bool || node.inputs().size() != 3) return {};
  return {
      [](std::span<const Tensor> inputs) { return select(inputs[0], inputs[1], inputs[2], broadcast_dims(inputs)); }};
}

constexpr auto kElementwiseOperators = std::to_array<Operator>({
    {{Op::Cast, Op::CastLike}, infer_pointwise, all_axes, cast_kernel},
    {{Op::Clip}, infer_pointwise, all_axes, clip_kernel},
    {{Op::Where}, infer_broadcasting, broadcast_axes, where_kernel},
    {OpSet::with_trait(kPointwise), infer_pointwise, all_axes, pointwise_kernel},
    {OpSet::with_trait(kBroadcasts), infer_broadcasting, broadcast_axes, binary_kernel},
});

}  // namespace

std::span<const Operator> elementwise_operators() { return kElementwiseOperators; }

}  // namespace onnxtrim
