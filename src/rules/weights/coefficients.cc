#include "rules/weights/coefficients.h"

#include <algorithm>
#include <cmath>

#include "ops/contents.h"
#include "rewrite/emit.h"
#include "tensor/chunks.h"
#include "tensor/numbers.h"

namespace onnxtrim {
namespace {

constexpr int64_t kMostCoefficients = int64_t{1} << 18;

template <class Predicate>
bool holds_for_all(const Tensor& coefficients, const Predicate& predicate) {
  if (!coefficients) return false;
  const Bytes numbers = convert(coefficients.load(), coefficients.type(), ElementType::Double).value();
  return std::ranges::all_of(numbers.view<double>(), predicate);
}

bool is_normal(const Tensor& coefficients, ElementType type) {
  const FloatFormat format = float_format(type);
  return holds_for_all(coefficients, [&](double x) {
    return x == 0 || (format.smallest_normal <= std::fabs(x) && std::fabs(x) <= format.largest);
  });
}

double half_precision(ElementType type) { return std::ldexp(1.0, float_format(type).digits / 2); }

bool stays_in_range(const Tensor& weights, const Tensor& factors) {
  const FloatFormat format = float_format(weights.type());
  // Trained networks have dead channels, whose underflow is lost beside a weight of this size.
  // In float16 they cannot be told from small live ones.
  const double healthy =
      weights.type() == ElementType::Float16 ? HUGE_VAL : std::ldexp(format.smallest_normal, 2 * format.digits);
  const Bytes factor_bytes = factors.load();
  const auto factor = [&](size_t channel) { return std::fabs(factor_bytes.view<double>()[channel]); };

  // Factors up to 1 cannot overflow, so the first weight may spare reading the others.
  if (weights.range() != nullptr && largest_of(factors) <= 1) {
    const double first = largest_of(Tensor(weights.type(), {}, load_chunk(weights, 0, 1)));
    if (first * factor(0) > healthy) return true;
  }
  const std::vector<double> before = largest_magnitudes(weights, factors.dims());
  double largest = 0;
  bool underflows = false;
  for (size_t channel = 0; channel < before.size(); ++channel) {
    const double after = before[channel] * factor(channel);
    if (!std::isfinite(after) || after > format.largest) return false;
    largest = std::max(largest, after);
    const bool shrinks = before[channel] != 0 && factor(channel) != 0 && factor(channel) < 1;
    underflows |= shrinks && after < format.smallest_normal;
  }
  return !underflows || largest >= healthy;
}

// Factors along one channel axis may flush a channel of the other, such as a small filter beside a large one.
bool flushes_a_channel(const Tensor& weights, const Tensor& scaled, const Tensor& factors) {
  constexpr double kHarmlessFactor = 0.25;
  const auto is_harmless = [](double factor) { return std::fabs(factor) >= kHarmlessFactor; };
  if (weights.type() != ElementType::Float16 || holds_for_all(factors, is_harmless)) return false;
  Ints channels = {weights.dims()[0], 1, 1, 1};
  const size_t other_axis = factors.dims()[1] == weights.dims()[1] && factors.dims()[2] == 1 ? 2 : 1;
  channels[other_axis] = weights.dims()[other_axis];
  const std::vector<double> before = largest_magnitudes(weights, channels),
                            after = largest_magnitudes(scaled, channels);
  const double smallest = float_format(weights.type()).smallest_normal;
  for (size_t channel = 0; channel < before.size(); ++channel) {
    if (after[channel] < std::min(smallest, before[channel] * kHarmlessFactor)) return true;
  }
  return false;
}

}  // namespace

double largest_of(const Tensor& coefficients) {
  return coefficients ? largest_magnitudes(coefficients, {})[0] : HUGE_VAL;
}

Tensor doubles(const std::vector<double>& numbers, Ints dims) {
  return number_tensor(numbers, std::move(dims), ElementType::Double);
}

bool is_finite(const Tensor& coefficients) {
  return holds_for_all(coefficients, [](double x) { return std::isfinite(x); });
}

bool is_exact_in(const Tensor& coefficients, ElementType type) {
  const auto numbers = numbers_of(coefficients);
  return numbers && numbers == numbers_of(number_tensor(*numbers, coefficients.dims(), type));
}

Tensor coefficients_of(Value constant) {
  const auto numbers = is_float(constant.element_type()) ? constant_numbers(constant, kMostCoefficients) : std::nullopt;
  const Tensor coefficients = numbers && !numbers->empty() ? doubles(*numbers, constant.constant().dims()) : Tensor();
  return is_finite(coefficients) ? coefficients : Tensor();
}

Tensor compute(Binary operation, const Tensor& a, const Tensor& b) {
  if (!a || !b) return {};
  Ints dims(std::max(a.rank(), b.rank()), 1);
  for (const Tensor* operand : {&a, &b}) {
    for (int64_t axis = -operand->rank(); axis < 0; ++axis) {
      const int64_t dim = operand->dims().end()[axis];
      int64_t& result = dims.end()[axis];
      if (dim != 1 && result != 1 && dim != result) return {};
      if (dim != 1) result = dim;
    }
  }
  if (checked_element_count(dims) != std::max(a.count(), b.count())) return {};
  const auto bytes = combine(operation, a, b, dims);
  return bytes ? Tensor(a.type(), dims, *bytes) : Tensor();
}

bool is_all(const Tensor& coefficients, double number) {
  return holds_for_all(coefficients, [&](double x) { return x == number; });
}

bool is_large_shift(const Tensor& shift, ElementType type) { return largest_of(shift) > half_precision(type); }

bool may_cancel(double size, ElementType type) { return size > std::ldexp(1.0, float_format(type).digits / 4); }

bool magnifies_shift(const Tensor& shift, const Tensor& scale, ElementType type) {
  // The original rounds x at the shift's size too, so there is some slack: a bias near 1 may be scaled to 255.
  constexpr double kSlack = 4;
  return largest_of(scale) > 1 && may_cancel(largest_of(compute(Binary::Mul, shift, scale)) / kSlack, type);
}

Tensor add_shifts(const Tensor& first, const Tensor& second, ElementType type) {
  if (is_large_shift(first, type) || is_large_shift(second, type)) return {};
  // (1 - x) + 1e-9 is not 0 at x = 1.
  const double added = largest_of(second);
  if (added != 0 && added * half_precision(type) < largest_of(first)) return {};
  return compute(Binary::Add, first, second);
}

Value store_shift(Rewriter& rw, const Tensor& coefficients, ElementType type) {
  const double largest = float_format(type).largest;
  if (!holds_for_all(coefficients, [&](double x) { return std::fabs(x) <= largest; })) return {};
  return rw.constant(number_tensor(coefficients.load().view<double>(), coefficients.dims(), type));
}

Value store_factor(Rewriter& rw, const Tensor& coefficients, ElementType type) {
  return is_normal(coefficients, type) ? store_shift(rw, coefficients, type) : Value();
}

Value scale_weights(Rewriter& rw, Value weights, const Ints& view, const Tensor& factors) {
  const Tensor data = weights.constant();
  if (!data || !stays_in_range(data.with_dims(view), factors)) return {};
  const bool needs_double = data.type() == ElementType::Double || !is_normal(factors, ElementType::Float);
  const ElementType lane = needs_double ? ElementType::Double : ElementType::Float;
  const Value wide = emit_cast(rw, rw.fold(Op::Reshape, {weights, rw.ints(view)}), lane);
  const Value scaled = emit_cast(rw, rw.fold(Op::Mul, {wide, store_shift(rw, factors, lane)}), data.type());
  if (!scaled.is_constant() || flushes_a_channel(data.with_dims(view), scaled.constant(), factors)) return {};
  return rw.fold(Op::Reshape, {scaled, rw.ints(data.dims())});
}

Value add_weights(Rewriter& rw, Value a, Value b) {
  if (!a || !b) return a ? a : b;
  if (!a.is_constant() || !b.is_constant() || !is_float(a.element_type()) || a.element_type() != b.element_type())
    return {};
  const double bound = largest_of(a.constant()) + largest_of(b.constant());
  return bound <= float_format(a.element_type()).largest ? rw.fold(Op::Add, {a, b}) : Value();
}

}  // namespace onnxtrim
