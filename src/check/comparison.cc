#include "check/comparison.h"

#include "analysis/value_range.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "check/host_tensor.h"
#include "check/neighbours.h"
#include "tensor/arithmetic.h"
#include "tensor/numbers.h"

namespace onnxtrim {
namespace {

// A masked score or a sentinel says nothing about the size of its neighbours' errors.
constexpr double kSentinel = 1e4;
// Beyond this share of an output's scale, the margin on noise would let real mistakes through.
constexpr double kLoudestNoise = 0.02, kFaintestNoise = 1e-6;
// The absolute tolerance holds in full for numbers of this size, and shrinks with them to this share of itself.
constexpr double kSmall = 0.01;
constexpr int64_t kLeastForScale = 8, kLeastForNoise = 4;

using Numbers = std::vector<double>;

Difference unlike(std::string mismatch) { return {.largest = kInfinity, .mismatch = std::move(mismatch)}; }

double distance(double a, double b) {
  if (a == b || (std::isnan(a) && std::isnan(b))) return 0;
  return std::isfinite(a) && std::isfinite(b) ? std::abs(a - b) : kInfinity;
}

Numbers ordinary_magnitudes(Numbers numbers) {
  for (double& number : numbers) number = std::abs(number) < kSentinel ? std::abs(number) : 0;
  return numbers;
}

// For each element, the error that may come on top of its relative tolerance.
Numbers slack_for(const Numbers& expected, const Ints& dims, const Tolerance& tolerance, const Numbers& noise) {
  Numbers slack(expected.size(), tolerance.absolute);
  if (tolerance.of_scale == 0) return slack;
  const Numbers magnitudes = ordinary_magnitudes(expected);
  const Numbers near = largest_in_slices(magnitudes, expected, dims, 0);
  const Numbers usual = largest_in_slices(magnitudes, expected, dims, kLeastForScale);
  for (size_t index = 0; index < slack.size(); ++index) {
    if (tolerance.absolute_shrinks && usual[index] > 0 && usual[index] < kSmall)
      slack[index] *= std::max(usual[index] / kSmall, kSmall);
    slack[index] += tolerance.of_scale * near[index];
  }
  if (noise.size() != expected.size()) return slack;
  const Numbers by_place = largest_in_slices(noise, expected, dims, kLeastForNoise);
  const Numbers by_size = largest_among_smaller(noise, expected, kLeastForNoise);
  for (size_t index = 0; index < slack.size(); ++index)
    slack[index] += tolerance.noise_margin * std::min(by_place[index], by_size[index]);
  return slack;
}

Difference compare_numbers(const Numbers& expected, const Numbers& found, const Ints& dims, const Tolerance& tolerance,
                           const Numbers& noise) {
  Difference difference;
  const double least_slack = tolerance.absolute * (tolerance.absolute_shrinks ? kSmall : 1);
  Numbers slack;  // It is worked out for the first element that needs it.
  size_t failures = 0, worst = 0;
  double worst_error = 0;
  for (size_t index = 0; index < expected.size(); ++index) {
    const double error = distance(expected[index], found[index]);
    if (error == 0) continue;
    difference.largest = std::max(difference.largest, error);
    if (error < kInfinity) {
      const double excess = error - (tolerance.relative * std::abs(expected[index]));
      if (excess <= least_slack) continue;
      if (slack.empty()) slack = slack_for(expected, dims, tolerance, noise);
      if (excess <= slack[index]) continue;
    }
    ++failures;
    if (error > worst_error) worst = index;
    worst_error = std::max(worst_error, error);
  }
  if (failures > 0) {
    difference.mismatch = fmt::format("differs in {} of {} elements; element {} is {:.9g} instead of {:.9g}", failures,
                                      expected.size(), worst, found[worst], expected[worst]);
  }
  return difference;
}

Difference compare_tensors(const HostTensor& expected, const HostTensor& found, const Tolerance& tolerance,
                           const Numbers& noise) {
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
    Tolerance allowed = is_float(type) ? tolerance : Tolerance();
    if (allowed.of_peak > 0) allowed.absolute += allowed.of_peak * largest_finite_magnitude(from_host(expected));
    Difference difference = compare_numbers(*old_numbers, *new_numbers, expected.dims, allowed, noise);
    // Two large int64 may round to one double.
    if (is_float(type) || !difference.mismatch.empty()) return difference;
  }
  return unlike("has other elements");
}

}  // namespace

// One nudge is one sample of the noise, and a rewrite rounds in more places than it does. Runtimes compute with more
// bits than the narrow types have, so there a nudge does more than a rewrite.
Tolerance default_tolerance(ElementType coarsest) {
  if (coarsest == ElementType::BFloat16) return {1e-3, 2e-2, 1e-2, 4, true};
  if (coarsest == ElementType::Float16) return {1e-4, 3e-3, 1e-3, 4, true};
  return {1e-5, 1e-4, 1e-5, 8, true};
}

void Noise::add(const OutputTensors& plain, const OutputTensors& nudged, const Tolerance& tolerance) {
  drowns_output |= plain.size() != nudged.size();
  by_element.resize(plain.size());
  for (size_t at = 0; at < plain.size() && !drowns_output; ++at) {
    const bool has_floats = is_float(static_cast<ElementType>(plain[at].element_type));
    if (!has_floats || plain[at].dims != nudged[at].dims) {
      drowns_output = !compare_tensors(plain[at], nudged[at], {}, {}).mismatch.empty();
      continue;
    }
    const Numbers before = *numbers_of(from_host(plain[at])), after = *numbers_of(from_host(nudged[at]));
    if (before.empty()) continue;
    const double loudest = kFaintestNoise + (kLoudestNoise * std::ranges::max(ordinary_magnitudes(before)));
    Numbers& noise = by_element[at];
    noise.resize(before.size());
    for (size_t index = 0; index < before.size(); ++index) {
      const double moved = distance(before[index], after[index]), size = std::abs(before[index]);
      if (moved == 0) continue;
      drowns_output |= moved == kInfinity || moved > loudest + (kLoudestNoise * size);
      // The relative tolerance covers that part already.
      noise[index] = std::max(noise[index], moved - (tolerance.relative / tolerance.noise_margin * size));
      largest = std::max(largest, moved);
    }
  }
}

Difference compare(const OutputTensors& expected, const OutputTensors& found, Tolerance tolerance, const Noise& noise) {
  if (found.size() != expected.size())
    return unlike(fmt::format("holds {} tensors instead of {}", found.size(), expected.size()));
  tolerance.absolute_shrinks &= !noise.drowns_output;
  const Numbers none;
  Difference total;
  for (size_t index = 0; index < expected.size(); ++index) {
    const bool has_noise = !noise.drowns_output && index < noise.by_element.size();
    Difference part =
        compare_tensors(expected[index], found[index], tolerance, has_noise ? noise.by_element[index] : none);
    total.largest = std::max(total.largest, part.largest);
    if (total.mismatch.empty()) total.mismatch = std::move(part.mismatch);
  }
  return total;
}

}  // namespace onnxtrim
