#pragma once

#include <string>

#include "inspect/snapshot.h"
#include "ir/lineage.h"

namespace onnxtrim {

// "Conv (stem)". A node without a name goes by its outputs.
std::string node_label(const NodeEntry& node);
// The same, with the subgraph or function that it is in.
std::string placed_label(const NodeEntry& node);

// Fills in the diff's `fates` and `sources`.
void tell_fates(const Snapshot& before, const Snapshot& after, const Lineage& lineage, GraphDiff& diff);
// How many nodes of which operators met each fate by each rule.
std::string summarize_fates(const GraphDiff& diff, size_t limit);

}  // namespace onnxtrim
