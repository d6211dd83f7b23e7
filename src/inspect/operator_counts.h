#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "ir/model.h"

namespace onnxtrim {

// The counts are as ModelSummary::operators describes them.
std::map<std::string, int64_t> count_operators(const Model& model);
// Initializers are no nodes.
int64_t count_nodes(const Model& model);

}  // namespace onnxtrim
