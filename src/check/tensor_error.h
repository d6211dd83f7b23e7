#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "onnxtrim/executor.h"

namespace onnxtrim {

// How far the elements of a tensor are from the original's, over as many runs as are added.
class TensorError {
 public:
  void add(std::span<const double> original, std::span<const double> other);
  // Both hold floats. If their shapes differ, all elements are lost.
  void add(const HostTensor& original, const HostTensor& other);
  void add(const TensorError& more);

  double cosine() const;
  double relative() const;
  double largest() const { return largest_; }
  // The elements that are NaN or infinite on one side, and something else on the other.
  int64_t lost() const { return lost_; }

 private:
  double product_ = 0, old_squares_ = 0, new_squares_ = 0, error_squares_ = 0, largest_ = 0;
  int64_t lost_ = 0;
};

// A few hundred of a tensor's floats, from places that depend only on their number.
std::vector<double> sample_of(const HostTensor& tensor);

}  // namespace onnxtrim
