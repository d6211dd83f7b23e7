#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "ir/model.h"
#include "onnxtrim/options.h"
#include "onnxtrim/report.h"
#include "rewrite/refusals.h"
#include "target/target.h"

namespace onnxtrim {

// The dims of the original's inputs, by the inputs' names. Options speak of these, and not of the result's.
using OriginalInputs = std::map<std::string, std::vector<DeclaredDim>>;
OriginalInputs note_inputs(const Model& model);

// Why nodes of the finished, analysed model are still there, the most nodes first.
std::vector<Obstacle> find_obstacles(const Model& model, std::span<const RuleRefusal> refusals,
                                     const OriginalInputs& inputs, const Options& options, const Target& target);

}  // namespace onnxtrim
