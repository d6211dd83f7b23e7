#pragma once

#include <unordered_set>
#include <vector>

#include "ir/model.h"

// The main graph and its subgraphs as one graph of values.
namespace onnxtrim {

// The inputs and results, each after those that it is computed from.
std::vector<Value> values_in_order(Graph main);

// The values whose elements it is computed from. A Loop counts with its first turn.
std::vector<Value> sources_of(Value value);

// The ids of the values that, near 0, make a tensor or a Loop as large as they like.
std::unordered_set<uint32_t> values_that_divide_sizes(Graph main);

}  // namespace onnxtrim
