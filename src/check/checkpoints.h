#pragma once

#include <optional>
#include <string>
#include <vector>

#include "check/runner.h"
#include "infer/size_solver.h"

// Where a step such as TopK turns a rounding error into another answer, two right models disagree. They are then
// compared at tensors before that step, and both go on from the original's.
namespace onnxtrim {

// A float tensor that the main graphs of both models compute.
struct Checkpoint {
  std::string in_original, in_other;
  ElementType type = ElementType::Undefined;
  std::string step;  // The node that decides something by it, for messages. Empty if there is none.
  // It surely has one meaning in both models. A rewrite may rightly have changed any other.
  bool is_binding = false;
  std::optional<int64_t> elements;  // Nothing if only a run can tell.
};

struct Checkpoints {
  bool has_decisions = false;                // Whether or not the other model has their inputs.
  std::vector<Checkpoint> before_decisions;  // Of the steps that rank, compare, round or quantize.
  std::vector<Checkpoint> throughout;        // Those, and as many others as memory allows.
};

// Both models have their functions inlined. The sizes are those of the original's inputs.
Checkpoints find_checkpoints(Model original, Model other, const InputSizes& sizes, const ShouldCancel& should_cancel);

// Evenly spaced ones, where all would be too many. Small ones and those before decisions have allowances of their own.
std::vector<Checkpoint> affordable(const std::vector<Checkpoint>& checkpoints);

// The names that a variant gives to the checkpoint at this place in its list.
std::string checkpoint_output(size_t index);
std::string checkpoint_input(size_t index);

enum class Onward : uint8_t { FromOwnTensors, FromInputs };

// The model, with an output for each checkpoint. `name` picks the side.
Model with_checkpoints(Model model, const std::vector<Checkpoint>& checkpoints, std::string Checkpoint::* name,
                       Onward onward);
// The model, with an output for each checkpoint's shape.
Model with_checkpoint_shapes(Model model, const std::vector<Checkpoint>& checkpoints, std::string Checkpoint::* name);

}  // namespace onnxtrim
