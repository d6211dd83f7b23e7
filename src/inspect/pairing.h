#pragma once

#include <optional>
#include <vector>

#include "inspect/snapshot.h"

// Which parts of two models belong together, where no journal tells.
namespace onnxtrim {

// For each item of the first model, its index in the second.
using Partners = std::vector<std::optional<size_t>>;

// By the names of their outputs, then by their own, and then by what they read.
Partners pair_nodes(const Snapshot& before, const Snapshot& after);
// By name, first within one graph.
Partners pair_values(const Snapshot& before, const Snapshot& after);

}  // namespace onnxtrim
