#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "rewrite/rule.h"

namespace onnxtrim {

// A rule whose pattern is in the finished model, and all that keeps it from applying.
struct RuleRefusal {
  const Rule* rule = nullptr;
  Node node;
  bool is_off = false;
  std::string reason;             // The rule gave it.
  bool spares_next_tool = false;  // The reason holds only in the default tier.
  Value shared;                   // It is inside the pattern, and also read outside it.
  int64_t size_limit = 0;         // Unless it is 0, the new constants need this limit.
};

// Makes a dry run of the rules on a model to which none of `enabled` applies any more. The model stays as it is.
std::vector<RuleRefusal> find_refusals(Rewriter& rw, std::span<const Rule* const> enabled,
                                       std::span<const Rule* const> disabled);

}  // namespace onnxtrim
