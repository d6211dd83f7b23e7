#pragma once

#include <string>
#include <vector>

#include "onnxtrim/executor.h"
#include "tensor/element_type.h"

namespace onnxtrim {

// A float passes if |new - old| <= absolute + relative * |old| + of_scale * (the largest ordinary |old| in its tensor).
// All other elements must be equal.
struct Tolerance {
  double absolute = 0, relative = 0, of_scale = 0;
};

// What rounding explains in a model whose coarsest floats have this type.
Tolerance default_tolerance(ElementType coarsest);

struct Difference {
  double largest = 0;    // Infinite unless it is one between finite numbers.
  double excess = 0;     // The largest error beyond its relative tolerance.
  std::string mismatch;  // Empty if it is within the tolerance.
};

// Of one output: a tensor alone, or the elements of a sequence or optional.
Difference compare(const std::vector<HostTensor>& expected, const std::vector<HostTensor>& found,
                   const Tolerance& tolerance);

}  // namespace onnxtrim
