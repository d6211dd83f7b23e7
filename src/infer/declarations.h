#pragma once

#include "ir/model.h"
#include "onnx/calls.h"
#include "onnxtrim/options.h"
#include "symbolic/algebra.h"

// Between what a file declares and what inference proves.
namespace onnxtrim {

// Every dynamic dim gets a symbol of its own, unless names are trusted.
std::vector<Type> input_types(Graph main, Algebra& algebra, bool trust_names);

// Fills the gaps in the inferred type of a node's output, where its operator is one that we cannot infer.
void fall_back_on_declaration(Value output, Type& type, const Callees& callees);

// Whether there is such an output with declared dims.
bool relies_on_declarations(const Model& model);
// Takes all numbers from those declarations that follow a provably false one, as after an input was resized by hand.
// With `pins`, those that the inference has not believed go too, since nothing would cast doubt on them any more.
void forget_doubtful_sizes(const Model& model, bool pins);

// Replaces the declarations of inner values by their inferred types, and mends those of outputs.
void declare_inferred_types(Model& model, ValueInfo style);

}  // namespace onnxtrim
