#pragma once

#include <string>
#include <vector>

#include "ir/model.h"
#include "onnxtrim/options.h"

// Changes to a model's inputs and outputs, made before it is simplified. Each throws for a name that it lacks.
namespace onnxtrim {

// An empty name stands for the only input that has no default.
Value find_input(const Model& model, const std::string& name);

// A dim of an input that was fixed, and the size that it should get.
struct DimChange {
  Value input;
  int64_t axis = 0, from = 0, to = 0;
  // With a negative `to`, a height or length becomes `step` times a dynamic size of this name.
  std::string name;
  int64_t step = 1;
};

// Fixes the input's dynamic dims. Those that are fixed already stay, and are returned.
std::vector<DimChange> pin_input_shape(Value input, const InputShape& shape);
void pin_named_dims(Model& model, const std::vector<DimValue>& values);
void drop_outputs(Model& model, const std::vector<std::string>& names);

}  // namespace onnxtrim
