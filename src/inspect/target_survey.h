#pragma once

#include <span>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "onnxtrim/target_report.h"
#include "rewrite/lowering.h"

namespace onnxtrim {

// What kept the lowerings from a refused node.
struct Hindrance {
  std::string reason;  // This is what they said. It is empty if none matched.
  std::string remedy;  // If this is not empty, other options would let them.
};
using Hindrances = std::unordered_map<uint32_t, Hindrance>;  // By the id of a node.

// Makes a dry run of the lowerings on each refused node of a model to which none applies any more.
Hindrances find_hindrances(Rewriter& rw, Lowering& lowering);

// The names of the tensors that the main graph computes.
using CutPoints = std::unordered_set<std::string>;
CutPoints note_cut_points(const Model& original);

// What the target refuses in an inferred model. With hindrances, each entry gets a remedy.
std::vector<Refusal> survey(const Model& model, const Target& target, const Options& options,
                            const Hindrances* hindrances, const CutPoints& cut_points);

// Throws if something remains that the user has asked to be rid of.
void require_demands_met(const TargetReport& report);

}  // namespace onnxtrim
