#include "check/tensor_error.h"

#include <algorithm>
#include <cmath>

#include "base/checked.h"
#include "check/host_tensor.h"

namespace onnxtrim {
namespace {

// Each precision has its own stand-in for a mask's minus infinity.
bool is_masked_in_both(double before, double after) {
  constexpr double kMasked = -1e9, kMaskedInHalf = -1e3;
  return std::min(before, after) <= kMasked && std::max(before, after) <= kMaskedInHalf &&
         (std::isfinite(after) || before <= kMasked);
}

}  // namespace

void TensorError::add(std::span<const double> original, std::span<const double> other) {
  // The square of a larger number could overflow.
  constexpr double kLargest = 1e100;
  for (size_t index = 0; index < original.size(); ++index) {
    const double before = original[index], after = other[index];
    if (before < 0 && after < 0 && is_masked_in_both(before, after)) continue;
    if (!(std::abs(before) < kLargest && std::abs(after) < kLargest)) {
      if (before != after && !(std::isnan(before) && std::isnan(after))) ++lost_;
      continue;
    }
    const double error = std::abs(after - before);
    product_ += before * after;
    old_squares_ += before * before;
    new_squares_ += after * after;
    error_squares_ += error * error;
    largest_ = std::max(largest_, error);
  }
}

void TensorError::add(const HostTensor& original, const HostTensor& other) {
  const int64_t count = checked_element_count(original.dims).value_or(0);
  if (original.dims != other.dims) {
    lost_ += std::max<int64_t>(count, 1);
    return;
  }
  for (int64_t first = 0; first < count; first += kFloatsAtOnce)
    add(floats_in(original, first), floats_in(other, first));
}

void TensorError::add(const TensorError& more) {
  product_ += more.product_;
  old_squares_ += more.old_squares_;
  new_squares_ += more.new_squares_;
  error_squares_ += more.error_squares_;
  largest_ = std::max(largest_, more.largest_);
  lost_ += more.lost_;
}

double TensorError::cosine() const {
  if (error_squares_ == 0) return 1;
  const double lengths = std::sqrt(old_squares_) * std::sqrt(new_squares_);
  return lengths > 0 ? std::clamp(product_ / lengths, -1.0, 1.0) : 0;
}

double TensorError::relative() const {
  if (error_squares_ == 0) return 0;
  return old_squares_ > 0 ? std::sqrt(error_squares_) / std::sqrt(old_squares_) : 1;
}

std::vector<double> sample_of(const HostTensor& tensor) {
  // The step is a prime, so that it keeps to no row or channel.
  constexpr int64_t kSampled = 256, kStep = 2654435761;
  const int64_t count = checked_element_count(tensor.dims).value_or(0), length = std::min(count, kSampled);
  const auto width = static_cast<size_t>(byte_width(static_cast<ElementType>(tensor.element_type)));
  HostTensor sample{tensor.element_type, {length}};
  for (int64_t index = 0; index < length; ++index)
    sample.bytes.append(tensor.bytes, static_cast<size_t>(index * kStep % count) * width, width);
  return floats_in(sample, 0, length);
}

}  // namespace onnxtrim
