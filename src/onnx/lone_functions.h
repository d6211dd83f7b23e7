#pragma once

#include <span>
#include <string>
#include <vector>

#include "ir/model.h"

// Functions that belong to no model, such as the two sides of a user's rule.
namespace onnxtrim {

// From ONNX text to a serialized FunctionProto for each. Throws InvalidOption.
std::vector<std::string> parse_functions(const std::string& text);

// A model with an empty graph and these serialized functions, in order. Their names may repeat, and none calls another.
Model read_functions(std::span<const std::string> functions);

}  // namespace onnxtrim
