#pragma once

#include <cstdint>
#include <unordered_map>

#include "ir/model.h"

namespace onnxtrim {

// The relative error that the two models' precisions explain.
double explained_error(const Model& original, const Model& other);

struct ErrorCourse {
  bool jumps = false;
  bool fades = false;  // It is large, but next to nothing of it reaches an output.
};

// Both maps go by the ids of the original's paired values. An error jumps where it is above `explained`, and several
// times that of the tensors which it is computed from. Only as much of it counts as reaches an output, because a
// rewrite may rightly have moved a factor past a tensor.
std::unordered_map<uint32_t, ErrorCourse> follow_errors(const Model& original,
                                                        const std::unordered_map<uint32_t, double>& errors,
                                                        double explained);

}  // namespace onnxtrim
