#pragma once

#include "ir/model.h"

// The traits of ir/op.h, as questions about a node or one of its inputs.
namespace onnxtrim {

inline bool is_view(Node node) { return has_trait(node.op(), kIsView); }
inline bool reads_only_shape(Node node) { return has_trait(node.op(), kReadsShape); }

// Whether the file holds the constant, so that nothing has to compute it.
inline bool is_stored_constant(Value value) {
  return value.is_constant() && (!value.producer() || value.producer(Op::Constant));
}

// Whether the node is that operator, of ONNX or of ONNX Runtime.
inline bool is_in_either_domain(Node node, Op op) {
  return node.is(op) || (node && node->domain == "com.microsoft" && node.op_type() == name_of(op));
}
inline bool is_quantize(Node node) { return is_in_either_domain(node, Op::QuantizeLinear); }
inline bool is_dequantize(Node node) { return is_in_either_domain(node, Op::DequantizeLinear); }

// Whether every element of the node's results is a copy from its data inputs. A Scatter with a reduction computes.
inline bool only_moves(Node node) {
  return has_trait(node.op(), kMoves) && node.string_attribute("reduction", "none") == "none";
}

// Whether those copies all come from its first input.
inline bool only_moves_first_input(Node node) {
  return only_moves(node) && !is_data_input(node.op(), 1) && !is_data_input(node.op(), 2);
}

// Whether elements of this input may turn up unchanged in the reader's results, moved or selected.
inline bool passes_elements(const Use& use) { return is_data_input(use.node.op(), use.slot); }

}  // namespace onnxtrim
