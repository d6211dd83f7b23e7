#pragma once

#include <string_view>

#include "rewrite/next_tool.h"

namespace onnxtrim {

// Tells which pair of nodes that ONNX Runtime's optimiser gets wrong the commit would bring together. It is empty if
// there is none.
std::string_view runtime_fault_after(const Rewiring& rewiring);

// Whether it is a Transpose before a MatMul on which, in float16, the optimiser would crash.
bool moves_batch_into_product(Node transpose);

// Whether the optimiser, given this Gemm without a C, may merge a Transpose behind it and so lose a graph's output.
bool needs_bias_to_load(Node gemm);

// Whether the optimiser would take this Pad of a Conv's weights for one of its data.
bool pads_weights(Node pad);

// Whether it is a 1 / a of integers, which the optimiser would merge into a Mul as if it were not rounded.
bool is_integer_reciprocal(Node node);

}  // namespace onnxtrim
