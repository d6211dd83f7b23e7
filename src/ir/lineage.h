#pragma once

#include <span>
#include <string>
#include <vector>

#include "ir/life.h"

namespace onnxtrim {

// How the nodes of two models relate. Each list follows nodes_within() of its model.
struct Lineage {
  struct Original {
    Fate fate = Fate::Removed;
    std::vector<std::string> causes;
    std::vector<size_t> into;
  };
  struct Result {
    Novelty novelty = Novelty::New;
    std::vector<std::string> causes;
  };
  std::vector<Original> originals;
  std::vector<Result> results;
};

// Follows each of the originals to the results. `ended` is in the order of the changes.
Lineage trace_lineage(std::span<const Life> lives, std::span<const LifeId> originals, std::span<const LifeId> ended,
                      std::span<const LifeId> results);

}  // namespace onnxtrim
