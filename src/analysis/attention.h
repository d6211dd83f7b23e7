#pragma once

#include <optional>
#include <vector>

#include "ir/model.h"

// Recognises scaled dot-product attention by what it computes.
namespace onnxtrim {

// What masks or biases the scores. Done to zeros in place of the scores, such steps give one additive mask.
struct MaskStep {
  enum class Kind : uint8_t {
    Add,        // scores + factor * operand
    FillTrue,   // Where(operand, number, scores)
    FillFalse,  // Where(operand, scores, number)
    Floor,      // Max(scores, number)
  };
  Kind kind = Kind::Add;
  Value operand;
  // Both allow for the scales between the step and the Softmax.
  double factor = 1, number = 0;
  Shape stack;  // What the operand's axes before the last two broadcast to.
};

// Softmax(softcap(scale * query key^T) + mask) value, for each matrix of a stack. The operands are as the graph has
// them. On the way the stack may be reshaped, as when heads are folded into the batch.
struct AttentionBlock {
  Value query, key, value, result;
  bool key_is_transposed = false;
  Shape stack;       // What the query's and the key's axes before the last two broadcast to.
  Dim batch, heads;  // The stack, read as two axes.
  double scale = 1;
  double softcap = 0;               // It is 0 if there is none.
  std::vector<MaskStep> mask;       // In the order in which they run.
  bool zeroes_hidden_rows = false;  // Weights that are NaN, as under a whole row of -inf, become 0.
  bool has_float_softmax = false;   // Narrower scores are cast to float for the Softmax alone.
};
// The block that ends in this MatMul, if nothing else reads its scores or weights.
std::optional<AttentionBlock> attention_block(Node product);

// The axes before the last two. The rank must be known.
Shape stack_of(Value matrices);

// Keys and values of [batch, heads, positions, size] that are a cache with new positions appended.
struct KeyValueCache {
  Value past_key, past_value;
  Value new_key, new_value;
  Value present_key, present_value;
};
// There is none if something reads the present ones before `reader`, which could then not make them.
std::optional<KeyValueCache> cache_behind(Value key, Value value, Node reader);

// The tensor whose heads this [batch, heads, positions, size] repeats, each several times in a row; else null.
// It has that layout too, or [batch, heads, 1, positions, size].
Value unrepeated_heads(Value repeated);

// Whether a square mask, boolean or additive, hides just the keys after each query's own, and biases none.
bool is_causal_mask(Value mask);

}  // namespace onnxtrim
