#pragma once

#include <vector>

#include "ir/model.h"

namespace onnxtrim {

// The multiply-accumulates of one run of a node, without its subgraphs, as a sum of products of dims.
// Only matrix products and convolutions have any. A factor is unknown where we cannot tell.
std::vector<Shape> multiply_accumulates(Node node);

// How often a Loop or Scan runs its body, if it is positive. Unknown when the data decides.
Dim trip_count(Node node);

}  // namespace onnxtrim
