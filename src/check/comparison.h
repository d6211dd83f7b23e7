#pragma once

#include <string>
#include <vector>

#include "onnxtrim/executor.h"
#include "tensor/element_type.h"

namespace onnxtrim {

// A float passes if |new - old| <= absolute + relative * |old| + of_scale * (the size of its neighbours)
// + noise_margin * (the noise among its neighbours). All other elements must be equal.
struct Tolerance {
  double absolute = 0, relative = 0, of_scale = 0, noise_margin = 0;
  bool absolute_shrinks = false;  // Among small numbers, to as little as a hundredth.
  double of_peak = 0;             // This share of the tensor's largest finite magnitude comes on top.
};

// What rounding explains in a model whose coarsest floats have this type.
Tolerance default_tolerance(ElementType coarsest);

// An output is a tensor alone, or the elements of a sequence or optional.
using OutputTensors = std::vector<HostTensor>;

// How far an output of the original moves when the last bits of its weights and inputs change.
struct Noise {
  std::vector<std::vector<double>> by_element;  // For each tensor.
  double largest = 0;
  bool drowns_output = false;

  void add(const OutputTensors& plain, const OutputTensors& nudged, const Tolerance& tolerance);
};

struct Difference {
  double largest = 0;    // Infinite unless it is one between finite numbers.
  std::string mismatch;  // Empty if it is within the tolerance.
};

Difference compare(const OutputTensors& expected, const OutputTensors& found, Tolerance tolerance,
                   const Noise& noise = {});

}  // namespace onnxtrim
