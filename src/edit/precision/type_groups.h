#pragma once

#include <cstdint>
#include <vector>

#include "ir/model.h"
#include "onnxtrim/options.h"

namespace onnxtrim {

// Operands and results that change their element type together, or not at all.
struct TypeGroup {
  enum class Kind : uint8_t {
    Node,
    Passage,  // Values go unchanged into or out of the body of an If, Loop or Scan.
    Input,    // Of the model.
    Output,
  };
  Kind kind = Kind::Node;
  Node node;              // It is null for the model's inputs and outputs.
  bool is_fixed = false;  // The operator does not take the new type here, or we cannot tell.
  std::vector<Use> reads;
  std::vector<Value> results;

  // A passage is an Identity.
  Op op() const { return kind == Kind::Node ? node.op() : Op::Identity; }
  bool is_interface() const { return kind == Kind::Input || kind == Kind::Output; }
  // Whether it is an input or output whose type the options keep, or have set by its name.
  bool is_kept_interface(const Options& options) const;
  // Whether it is a convolution, a matrix product or a layer that holds one.
  bool multiplies() const;
  // Whether it reads a constant that is too large for a list of coefficients.
  bool has_weights() const;
};

inline Value value_of(const Use& use) { return use.node.input(use.slot); }

// The data of an initializer or Constant that may be replaced by other data, or else null.
Tensor weight_of(Value value);

// Gives a type to the constants and Identity nodes that make_writable() has added since the analysis.
void complete_types(const Model& model);

// All places at which the main graph and its subgraphs make or read one floating-point type. The model is analysed.
class TypeGroups {
 public:
  TypeGroups(const Model& model, ElementType from, ElementType to);

  ElementType from, to;
  std::vector<TypeGroup> all;  // They are in the order in which they run.
  std::vector<Value> values;   // Those that the groups make, and the weights that they read.

  // These give indices of `all`. A weight has no maker.
  size_t maker_of(Value value) const { return places_[value->id].maker; }
  const std::vector<size_t>& readers_of(Value value) const { return places_[value->id].readers; }
  // The maker and the readers.
  std::vector<size_t> around(Value value) const;
  bool is_weight(Value value) const { return maker_of(value) == SIZE_MAX; }
  size_t value_count() const { return places_.size(); }

 private:
  struct Places {
    size_t maker = SIZE_MAX;
    std::vector<size_t> readers;
  };
  std::vector<Places> places_;  // By the id of a value.
};

}  // namespace onnxtrim
