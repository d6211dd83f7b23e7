#pragma once

#include <span>
#include <vector>

#include "ir/model.h"
#include "onnxtrim/options.h"
#include "onnxtrim/report.h"
#include "rewrite/refusals.h"

namespace onnxtrim {

// Why nodes of the finished, analysed model are still there, the most nodes first.
std::vector<Obstacle> find_obstacles(const Model& model, std::span<const RuleRefusal> refusals, const Options& options);

}  // namespace onnxtrim
