#pragma once

#include <map>
#include <optional>
#include <vector>

#include "check/checkpoints.h"
#include "check/judge.h"

namespace onnxtrim {

// Compares two models from checkpoint to checkpoint, so that no error is carried into the next stretch.
struct StepwiseComparison {
  LoadModel original, other;  // Their functions are inlined.
  std::vector<std::string> output_names;
  Tolerance tolerance;
  RunContext runtime;
  std::map<size_t, Feeds> feeds;  // By trial.

  // For models whose outputs differ. Nothing if the comparison cannot be made.
  std::optional<Findings> settle(const std::vector<Checkpoint>& candidates) const;
  // For models whose outputs agree: where they surely differ all the same, going from one binding checkpoint to the
  // next.
  std::vector<Mismatch> hidden_mismatches(std::vector<Checkpoint> checkpoints) const;
};

}  // namespace onnxtrim
