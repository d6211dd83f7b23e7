#pragma once

#include <cstdint>
#include <string>
#include <variant>
#include <vector>

#include "onnxtrim/model_input.h"
#include "onnxtrim/options.h"

// Single steps of simplifying, for debugging. They see a model as a whole run with these options would, and neither
// it nor the result has to pass ONNX's checker. They throw Error.
namespace onnxtrim {

// The serialized model with inferred types in value_info. No node changes.
std::string infer_shapes(const ModelInput& input, const Options& options = {});

// A small tensor of whole numbers that depends on sizes, not on data.
struct ShapeValue {
  std::string name;
  std::vector<int64_t> dims;
  // Each is a number, a formula of the input dims, or not known.
  std::vector<std::variant<std::monostate, int64_t, std::string>> elements;
};
// Those that nodes compute, subgraphs included, in running order.
std::vector<ShapeValue> evaluate_shape_values(const ModelInput& input, const Options& options = {});

// The serialized model with its constants folded, and no other rewrite.
std::string fold_constants(const ModelInput& input, const Options& options = {});

}  // namespace onnxtrim
