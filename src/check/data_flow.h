#pragma once

#include <vector>

#include "ir/model.h"

// The main graph and its subgraphs as one graph of values.
namespace onnxtrim {

// The inputs and results, each after those that it is computed from.
std::vector<Value> values_in_order(Graph main);

// The values whose elements it is computed from. A Loop counts with its first turn.
std::vector<Value> sources_of(Value value);

}  // namespace onnxtrim
