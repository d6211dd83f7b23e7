#pragma once

#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "ir/model.h"

namespace onnxtrim {

class CustomOperators;

// Whether ONNX defines this operator at this version of its domain. It builds no schema.
bool is_standard_op(std::string_view domain, std::string_view op_type, int64_t version);
// The version that gave it the form that it has in this one, or 0.
int last_change_of(std::string_view domain, std::string_view op_type, int64_t version);

// ONNX's operator schemas for one run, each built when first needed.
class Schemas {
 public:
  explicit Schemas(const Model& model);
  Schemas(const Schemas&) = delete;
  Schemas& operator=(const Schemas&) = delete;
  ~Schemas();

  // ONNX's own inference for one node without subgraphs, from its inputs' types and small constants.
  // Symbolic dims pass through it; those it cannot tell are unknown. Nothing when it has no answer.
  std::optional<std::vector<Type>> infer(Node node);
  // The same for an operator that the user has described.
  std::optional<std::vector<Type>> infer(Node node, CustomOperators& custom);

  // Whether a node's inputs, outputs and attributes are what its operator's schema asks for. Of the model's own nodes,
  // only the original ones have their form checked, once: a fault that we bring in must still reach ONNX's checker.
  bool fits(Node node, bool is_in_model);

  // Whether the operator exists at this opset and takes this element type as that input.
  bool accepts(Op op, int opset, ElementType type, size_t input = 0);
  // The same for what it can produce.
  bool produces(Op op, int opset, ElementType type, size_t output = 0);

 private:
  struct Registry;
  std::unique_ptr<Registry> registry_;
};

}  // namespace onnxtrim
