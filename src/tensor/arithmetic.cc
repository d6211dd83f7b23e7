#include "tensor/arithmetic.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <functional>
#include <limits>
#include <numeric>

#include "base/checked.h"
#include "tensor/chunks.h"
#include "tensor/movement.h"
#include "tensor/numbers.h"
#include "tensor/walk.h"

namespace onnxtrim {
namespace {

// Runtimes compute some integer operators in double, so they are exact only up to here.
constexpr double kLargestExact = 0x1p53;

template <class T>
struct Operands {
  Bytes a, b;
  Walk<2> walk;
  int64_t count;

  template <class Result = T, class Function>
  Bytes map(const Function& function) {
    Bytes result(count * sizeof(Result));
    if (count == 0) return result;
    Result* out = result.fill<Result>().data();
    const auto row = walk.take_row();
    walk.for_each([&](auto at) {
      const T* x = a.view<T>().data() + at[0];
      const T* y = b.view<T>().data() + at[1];
      const int64_t length = row.length;
      if (row.strides[1] == 0) {
        out = std::transform(x, x + length, out, [&, right = *y](T left) { return function(left, right); });
      } else if (row.strides[0] == 0) {
        out = std::transform(y, y + length, out, [&, left = *x](T right) { return function(left, right); });
      } else {
        out = std::transform(x, x + length, y, out, function);
      }
    });
    return result;
  }

  template <class Predicate>
  bool any(const Predicate& predicate) const {
    return std::ranges::any_of(a.view<T>(), predicate) || std::ranges::any_of(b.view<T>(), predicate);
  }
};

template <class T>
std::optional<Bytes> compare(Binary operation, Operands<T>& operands) {
  switch (operation) {
    case Binary::Equal: return operands.template map<uint8_t>(std::equal_to<>());
    case Binary::Less: return operands.template map<uint8_t>(std::less<>());
    case Binary::LessOrEqual: return operands.template map<uint8_t>(std::less_equal<>());
    default: break;
  }
  if (operands.any([](T x) { return std::isnan(x); })) return std::nullopt;
  if (operation == Binary::Min) return operands.map([](T x, T y) { return std::min(x, y); });
  if (operation == Binary::Max) return operands.map([](T x, T y) { return std::max(x, y); });
  return std::nullopt;
}

template <class T>
std::optional<Bytes> combine_floats(Binary operation, Operands<T> operands) {
  switch (operation) {
    case Binary::Add: return operands.map(std::plus<>());
    case Binary::Sub: return operands.map(std::minus<>());
    case Binary::Mul: return operands.map(std::multiplies<>());
    case Binary::Div: return operands.map(std::divides<>());
    case Binary::TruncatedMod: return operands.map([](T x, T y) { return std::fmod(x, y); });
    case Binary::Pow: return operands.map([](T x, T y) { return std::pow(x, y); });
    default: return compare(operation, operands);
  }
}

std::optional<Bytes> divide_ints(Binary operation, Operands<int64_t>& operands, ElementType type) {
  const auto divisors = operands.b.view<int64_t>();
  const auto contains = [](auto numbers, int64_t n) { return std::ranges::find(numbers, n) != numbers.end(); };
  if (contains(divisors, 0)) return std::nullopt;
  if (contains(divisors, -1) && contains(operands.a.view<int64_t>(), integer_range(type).lowest)) return std::nullopt;
  if (operation == Binary::Div) return operands.map(std::divides<>());
  if (operation == Binary::FloorMod) {
    return operands.map([](int64_t x, int64_t y) { return x % y != 0 && (x < 0) != (y < 0) ? (x % y) + y : x % y; });
  }
  if (operands.any([](int64_t x) { return std::fabs(static_cast<double>(x)) >= kLargestExact; })) return std::nullopt;
  return operands.map(std::modulus<>());
}

std::optional<Bytes> combine_ints(Binary operation, Operands<int64_t> operands, ElementType type) {
  switch (operation) {
    // Unsigned, because runtimes wrap around.
    case Binary::Add: return operands.map(std::plus<uint64_t>());
    case Binary::Sub: return operands.map(std::minus<uint64_t>());
    case Binary::Mul: return operands.map(std::multiplies<uint64_t>());
    case Binary::And: return operands.map(std::bit_and<>());
    case Binary::Or: return operands.map(std::bit_or<>());
    case Binary::Xor: return operands.map(std::bit_xor<>());
    case Binary::Div:
    case Binary::FloorMod:
    case Binary::TruncatedMod: return divide_ints(operation, operands, type);
    default: return compare(operation, operands);
  }
}

// An integer result that was computed in double must be whole, and small enough to be exact.
std::optional<Bytes> from_doubles(const Bytes& bytes, ElementType type) {
  const auto is_exact = [](double x) { return std::fabs(x) < kLargestExact && std::trunc(x) == x; };
  if (is_integer(type) && !std::ranges::all_of(bytes.view<double>(), is_exact)) return std::nullopt;
  return convert(bytes, ElementType::Double, type);
}

Bytes load_as(const Tensor& tensor, ElementType lane) {
  return convert(tensor.load(), tensor.type(), lane).value_or(Bytes());
}

double reduce_row(Reduction reduction, std::span<const double> row) {
  switch (reduction) {
    case Reduction::Min: return std::ranges::min(row);
    case Reduction::Max: return std::ranges::max(row);
    case Reduction::Product: return std::accumulate(row.begin(), row.end(), 1.0, std::multiplies<>());
    case Reduction::Sum: return std::accumulate(row.begin(), row.end(), 0.0);
    default: return std::accumulate(row.begin(), row.end(), 0.0) / static_cast<double>(row.size());
  }
}

template <class Change>
Bytes change_rows(const Tensor& data, int64_t length, const Change& change) {
  Bytes result = Bytes::copy_of(load_as(data, ElementType::Double).view());
  for (int64_t first = 0; first < data.count(); first += length) change(result.fill<double>().subspan(first, length));
  return result;
}

template <class T>
Bytes multiply_in(const Tensor& a, const Tensor& b) {
  const int64_t inner = a.dims().back(), columns = b.dims().back(), rows = a.count() / inner;
  const int64_t rows_per_batch = b.rank() == 2 ? rows : a.dims()[a.rank() - 2];
  const Bytes left = to_lane(a.load(), a.type()), right = to_lane(b.load(), b.type());
  Bytes result(rows * columns * sizeof(double));
  std::ranges::fill(result.fill<double>(), 0.0);
  for (int64_t row = 0; row < rows; ++row) {
    double* sums = result.fill<double>().data() + (row * columns);
    const T* matrix = right.view<T>().data() + (row / rows_per_batch * inner * columns);
    for (int64_t k = 0; k < inner; ++k) {
      const double factor = left.view<T>()[(row * inner) + k];
      for (int64_t column = 0; column < columns; ++column) sums[column] += factor * matrix[(k * columns) + column];
    }
  }
  return result;
}

// Without its sign, a float's bits order like its magnitude, with infinity and NaN on top.
template <class Bits>
Bytes largest_bits(const Tensor& data, const Ints& groups) {
  Bytes result(checked_element_count(groups).value_or(0) * sizeof(Bits));
  std::ranges::fill(result.fill<Bits>(), 0);
  if (data.count() == 0) return result;
  Walk<1> walk(data.dims(), {broadcast_strides(groups, data.dims().size())});
  const auto row = walk.take_row();
  const auto larger = [](Bits best, Bits x) { return std::max<Bits>(best, x & std::numeric_limits<Bits>::max()); };
  for_each_chunk(data, [&](int64_t first, int64_t count) {
    const Bytes chunk = load_chunk(data, first, count);
    const Bits* in = chunk.view<Bits>().data();
    walk.for_each_stretch(row, first, count, [&](auto at, int64_t length) {
      Bits* out = result.fill<Bits>().data() + at[0];
      if (row.strides[0] == 0) {
        *out = std::accumulate(in, in + length, *out, larger);
      } else {
        std::transform(out, out + length, in, out, larger);
      }
      in += length;
    });
  });
  return result;
}

}  // namespace

std::optional<Bytes> combine(Binary operation, const Tensor& a, const Tensor& b, const Ints& dims) {
  const ElementType lane = operation == Binary::Pow ? ElementType::Double : lane_of(a.type());
  const Walk<2> walk(dims, {broadcast_strides(a.dims(), dims.size()), broadcast_strides(b.dims(), dims.size())});
  const Bytes left = load_as(a, lane), right = load_as(b, lane);
  const int64_t count = checked_element_count(dims).value_or(0);
  std::optional<Bytes> result;
  switch (lane) {
    case ElementType::Float: result = combine_floats<float>(operation, {left, right, walk, count}); break;
    case ElementType::Double: result = combine_floats<double>(operation, {left, right, walk, count}); break;
    default: result = combine_ints(operation, {left, right, walk, count}, a.type());
  }
  if (!result || operation >= Binary::Equal) return result;
  return lane == ElementType::Double ? from_doubles(*result, a.type()) : convert(*result, lane, a.type());
}

std::optional<Bytes> map_floats(const Tensor& data, double (*function)(double), ElementType to) {
  const Bytes numbers = load_as(data, ElementType::Double);
  Bytes result(numbers.size());
  std::ranges::transform(numbers.view<double>(), result.fill<double>().begin(), function);
  return convert(result, ElementType::Double, to);
}

std::optional<Bytes> map_ints(const Tensor& data, int64_t (*function)(int64_t)) {
  const Bytes numbers = load_as(data, ElementType::Int64);
  Bytes result(numbers.size());
  std::ranges::transform(numbers.view<int64_t>(), result.fill<int64_t>().begin(), function);
  return convert(result, ElementType::Int64, data.type());
}

std::optional<Bytes> reduce(Reduction reduction, const Tensor& data, const std::vector<bool>& reduced_axes) {
  if (data.count() == 0) return std::nullopt;
  StridedView rows;
  int64_t length = 1;
  const Ints strides = dense_strides(data.dims());
  for (const bool reduced : {false, true}) {
    for (size_t axis = 0; axis < strides.size(); ++axis) {
      if (reduced_axes[axis] != reduced) continue;
      rows.dims.push_back(data.dims()[axis]);
      rows.strides.push_back(strides[axis]);
      if (reduced) length *= data.dims()[axis];
    }
  }
  const Bytes bytes = load_as(Tensor(data.type(), rows.dims, read_view(data, rows)), ElementType::Double);
  const auto numbers = bytes.view<double>();
  // Sums of such integers stay exact; on the way to a larger one, rounding could pass unseen.
  const double limit = is_float(data.type()) ? HUGE_VAL : kLargestExact / static_cast<double>(length);
  if (!std::ranges::all_of(numbers, [&](double x) { return std::fabs(x) < limit; })) return std::nullopt;
  Bytes result(bytes.size() / length);
  for (size_t i = 0; i < result.view<double>().size(); ++i) {
    result.fill<double>()[i] = reduce_row(reduction, numbers.subspan(i * length, length));
  }
  return from_doubles(result, data.type());
}

Bytes softmax_rows(const Tensor& data, int64_t length) {
  return change_rows(data, length, [](std::span<double> row) {
    const double largest = reduce_row(Reduction::Max, row);
    for (double& x : row) x = std::exp(x - largest);
    const double sum = reduce_row(Reduction::Sum, row);
    for (double& x : row) x /= sum;
  });
}

Bytes standardize_rows(const Tensor& data, int64_t length, double epsilon) {
  return change_rows(data, length, [=](std::span<double> row) {
    const double mean = reduce_row(Reduction::Mean, row);
    for (double& x : row) x -= mean;
    const double variance = std::inner_product(row.begin(), row.end(), row.begin(), 0.0) / static_cast<double>(length);
    const double deviation = std::sqrt(variance + epsilon);
    for (double& x : row) x /= deviation;
  });
}

std::optional<Bytes> multiply_matrices(const Tensor& a, const Tensor& b) {
  const Bytes sums = a.type() == ElementType::Double ? multiply_in<double>(a, b) : multiply_in<float>(a, b);
  return convert(sums, ElementType::Double, a.type());
}

std::vector<double> largest_magnitudes(const Tensor& data, const Ints& groups) {
  Bytes largest;
  switch (byte_width(data.type())) {
    case 2: largest = largest_bits<int16_t>(data, groups); break;
    case 4: largest = largest_bits<int32_t>(data, groups); break;
    default: largest = largest_bits<int64_t>(data, groups);
  }
  return numbers_of(Tensor(data.type(), groups, largest)).value_or(std::vector<double>());
}

bool has_moderate_floats(const Tensor& data) {
  constexpr double kLargestModerate = 0x1p40;
  return data.type() == ElementType::Float && data.count() > 0 && largest_magnitudes(data, {}).at(0) < kLargestModerate;
}

double largest_finite_magnitude(const Tensor& data) {
  constexpr auto kInfinityBits = std::bit_cast<int32_t>(std::numeric_limits<float>::infinity());
  int32_t largest = 0;
  for_each_chunk(data, [&](int64_t first, int64_t count) {
    const Bytes floats = *convert(load_chunk(data, first, count), data.type(), ElementType::Float);
    const auto words = floats.view<int32_t>();
    largest = std::accumulate(words.data(), words.data() + words.size(), largest, [](int32_t best, int32_t word) {
      const int32_t magnitude = word & INT32_MAX;
      return std::max(best, magnitude < kInfinityBits ? magnitude : 0);
    });
  });
  return std::bit_cast<float>(largest);
}

}  // namespace onnxtrim
