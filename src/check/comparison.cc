#include "check/comparison.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "check/host_tensor.h"
#include "tensor/numbers.h"

namespace onnxtrim {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

Difference unlike(std::string mismatch) { return {.largest = kInfinity, .mismatch = std::move(mismatch)}; }

double distance(double a, double b) {
  if (a == b || (std::isnan(a) && std::isnan(b))) return 0;
  return std::isfinite(a) && std::isfinite(b) ? std::abs(a - b) : kInfinity;
}

Difference compare_numbers(const std::vector<double>& expected, const std::vector<double>& found,
                           const Tolerance& tolerance) {
  Difference difference;
  // A masked score or a sentinel says nothing about the size of its neighbours' errors.
  constexpr double kSentinel = 1e4;
  double ordinary = 0;
  for (const double number : expected) {
    if (std::abs(number) < kSentinel) ordinary = std::max(ordinary, std::abs(number));
  }
  const double slack = tolerance.absolute + (tolerance.of_scale * ordinary);
  size_t failures = 0, worst = 0;
  for (size_t index = 0; index < expected.size(); ++index) {
    const double error = distance(expected[index], found[index]);
    difference.largest = std::max(difference.largest, error);
    if (error == 0) continue;
    const double excess = error < kInfinity ? error - (tolerance.relative * std::abs(expected[index])) : kInfinity;
    difference.excess = std::max(difference.excess, excess);
    if (error < kInfinity && excess <= slack) continue;
    if (failures++ == 0 || error > distance(expected[worst], found[worst])) worst = index;
  }
  if (failures > 0) {
    difference.mismatch = fmt::format("differs in {} of {} elements; element {} is {:.9g} instead of {:.9g}", failures,
                                      expected.size(), worst, found[worst], expected[worst]);
  }
  return difference;
}

Difference compare_tensors(const HostTensor& expected, const HostTensor& found, const Tolerance& tolerance) {
  const auto type = static_cast<ElementType>(expected.element_type);
  if (found.element_type != expected.element_type) {
    return unlike(fmt::format("has the type {} instead of {}", name_of(static_cast<ElementType>(found.element_type)),
                              name_of(type)));
  }
  if (found.dims != expected.dims) {
    return unlike(
        fmt::format("has the shape [{}] instead of [{}]", fmt::join(found.dims, ","), fmt::join(expected.dims, ",")));
  }
  if (found.bytes == expected.bytes && found.strings == expected.strings) return {};
  const auto old_numbers = numbers_of(from_host(expected)), new_numbers = numbers_of(from_host(found));
  if (old_numbers && new_numbers) {
    Difference difference = compare_numbers(*old_numbers, *new_numbers, is_float(type) ? tolerance : Tolerance());
    // Two large int64 may round to one double.
    if (is_float(type) || !difference.mismatch.empty()) return difference;
  }
  return unlike("has other elements");
}

}  // namespace

Tolerance default_tolerance(ElementType coarsest) {
  if (coarsest == ElementType::BFloat16) return {1e-3, 4e-2, 4e-2};
  if (coarsest == ElementType::Float16) return {1e-4, 5e-3, 5e-3};
  return {1e-5, 1e-4, 1e-5};
}

Difference compare(const std::vector<HostTensor>& expected, const std::vector<HostTensor>& found,
                   const Tolerance& tolerance) {
  if (found.size() != expected.size())
    return unlike(fmt::format("holds {} tensors instead of {}", found.size(), expected.size()));
  Difference total;
  for (size_t index = 0; index < expected.size(); ++index) {
    Difference part = compare_tensors(expected[index], found[index], tolerance);
    total.largest = std::max(total.largest, part.largest);
    total.excess = std::max(total.excess, part.excess);
    if (total.mismatch.empty()) total.mismatch = std::move(part.mismatch);
  }
  return total;
}

}  // namespace onnxtrim
