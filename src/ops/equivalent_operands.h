#pragma once

#include <optional>
#include <vector>

#include "ir/model.h"

namespace onnxtrim {

// Lists of integers that the node could read at this input with the same result, the present one among them.
// They use Reshape's 0 and -1, Expand's 1 and Slice's negative indices. Those that others may share come first.
std::vector<Shape> equivalent_operands(Node node, size_t slot);

// Targets that give `input` the shape `result` under allowzero=0, whatever the sizes. `input` may be null.
// `rest` is an index at which a -1 is already known to work.
std::vector<Shape> reshape_targets(const Shape* input, const Shape& result, std::optional<size_t> rest = {});

// The index of the -1 in a Reshape's target.
std::optional<size_t> rest_index(Node reshape);

// The first that is all numbers.
std::optional<Ints> first_constant(const std::vector<Shape>& operands);

// Whether a Reshape's target has a form that ONNX Runtime breaks. It puts -1 for a lone computed entry, which cannot be
// resolved beside a copied dim that is 0.
bool fails_when_optimised(const Shape& target, const Shape& result);

}  // namespace onnxtrim
