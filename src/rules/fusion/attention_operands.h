#pragma once

#include <string_view>
#include <utility>

#include "analysis/attention.h"
#include "rewrite/rewriter.h"

// Brings the parts of an attention block into the forms that fused operators take.
namespace onnxtrim {

struct AttentionOperands {
  // Each is [batch, heads, positions, size], with one batch and no dim of 0. Keys and values may have fewer heads.
  Value query, key, value;
  // It is null, or additive and [batch or 1, heads or 1, queries, keys], perhaps without leading dims of 1.
  Value mask;
  std::string_view obstacle;  // Why the block cannot be fused. If this is set, the rest means nothing.
};
AttentionOperands emit_attention_operands(Rewriter& rw, const AttentionBlock& block);

// The dim, with each dim of an input replaced by the first that the model declares under the same name.
Dim as_declared(Dim dim, Graph root);

// Keys and values without the repetition of their heads; both are null unless both repeat alike.
std::pair<Value, Value> emit_unrepeated_heads(Rewriter& rw, Value key, Value value);

// Why a fused operator cannot append to this cache by itself; empty if it can.
std::string_view obstacle_to_taking_in(const Rewriter& rw, const KeyValueCache& cache, Node attention);
// Replaces its result and the present keys and values by the three results of an operator that does.
Outcome replace_with_cache(Rewriter& rw, const KeyValueCache& cache, Node attention, const Values& results);

// Whether the graph has these heads side by side already, so that to merge them takes no Transpose.
bool has_merged_heads(Value split);
// [batch, heads, positions, size] -> [batch, positions, heads * size], and back.
Value emit_merged_heads(Rewriter& rw, Value split);
Value emit_split_heads(Rewriter& rw, Value merged, const Shape& split);

// A fused operator's result of [batch, heads, queries, size] in the shape of the block's.
Value emit_block_result(Rewriter& rw, const AttentionBlock& block, Value result);

}  // namespace onnxtrim
