#pragma once

#include <utility>
#include <vector>

#include "infer/size_solver.h"

namespace onnxtrim {

bool is_input_symbol(Dim dim);

// Each free size that is in use as long as a formula of the others, with that formula. A mask need only broadcast
// against `past + seq`, or be at least as long, so inference cannot equate the two.
std::vector<std::pair<Dim, Dim>> find_mask_lengths(Graph main, const SizeSolver& solver);

// Usual sizes that the analysed graph accepts. `named` has the inputs' types with one symbol for each name.
InputSizes choose_example_sizes(Graph main, const std::vector<Type>& named);

}  // namespace onnxtrim
