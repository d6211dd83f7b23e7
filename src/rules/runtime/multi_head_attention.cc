// ONNX Runtime's own attention. On a CPU the standard operator is faster in float32, and slower in float16.
#include "analysis/value_range.h"
#include "rewrite/emit.h"
#include "rules/families.h"
#include "rules/fusion/attention_operands.h"
#include "tensor/element_type.h"

namespace onnxtrim {
namespace {

constexpr std::string_view kRuntimeDomain = "com.microsoft", kMultiHeadAttention = "MultiHeadAttention";
constexpr size_t kAttentionBiasSlot = 5, kMostKeyReaders = 8;
// Later ones have no kernel for Attention. The runtime writes it out, which takes three times as long.
constexpr int kLastOpsetWithKernel = 24;

// The operator has a head of keys for each head of queries. So the heads that share one become a single head, with the
// queries of one after those of the other. GroupQueryAttention is no choice: it is always causal, gives other results
// for padding on the left, and takes no mask on some GPUs.
Value emit_stacked_heads(Rewriter& rw, Value split, int64_t group) {
  if (group == 1 || !split) return split;
  if (split.dim(1) == 1) return rw.emit(Op::Tile, {split, rw.ints({1, 1, group, 1})});
  return emit_reshape(rw, split, {split.dim(0), floor_div(split.dim(1), group), split.dim(2) * group, split.dim(3)});
}

// Needs: what fuse_attention needs, a known number of heads, and no cap on the scores.
RULE(fuse_multi_head_attention,
     "Softmax(scale * Q K^T + mask) V, outside opsets 23 and 24 or in float16 -> com.microsoft.MultiHeadAttention",
     .roots = {Op::MatMul}, .flags = kRounds | kFusesOp | kByName);
Outcome fuse_multi_head_attention(Rewriter& rw, Node product) {
  const bool has_standard = rw.opset() >= first_opset(Op::Attention) && rw.opset() <= kLastOpsetWithKernel;
  if (has_standard && product.output().element_type() != ElementType::Float16) return kNoMatch;
  const auto block = attention_block(product);
  if (!block) return kNoMatch;
  if (block->softcap != 0) return rw.decline("the operator cannot cap the scores");
  auto [query, key, value, mask, obstacle] = emit_attention_operands(rw, *block);
  if (!obstacle.empty()) return rw.decline(obstacle);
  const int64_t heads = key.dim(1).constant().value_or(0), query_heads = query.dim(1).constant().value_or(0);
  if (heads < 1 || query_heads < 1) return rw.decline("the number of heads is not known");
  const int64_t group = query_heads / heads;
  if (has_standard && group > 1) return rw.decline("the standard operator shares heads by itself");
  if (mask) mask = emit_unsqueeze(rw, mask, first_axes(4 - mask.rank()));
  if (mask && group > 1 && !mask.dim(1).is_constant()) mask = rw.emit(Op::Expand, {mask, rw.ints({query_heads, 1, 1})});
  mask = emit_stacked_heads(rw, mask, group);

  // The operator gives NaN for a row that is all -inf. Such a row goes without its mask, and its result is zeroed.
  Value shown_rows;
  if (mask && block->zeroes_hidden_rows && !range_of_scores(mask).is_finite()) {
    if (mask.dim(1) != 1) return rw.decline("a row may be hidden from some heads only");
    const Value lowest = rw.scalar(mask, -float_format(mask.element_type()).largest);
    shown_rows = rw.emit(Op::Greater, {emit_reduce(rw, Op::ReduceMax, mask, {3}, true), lowest});
    mask = rw.emit(Op::Where, {shown_rows, mask, rw.scalar(mask, 0)});
  }

  Values inputs = {emit_merged_heads(rw, emit_stacked_heads(rw, query, group)), key, value, {}, {}, mask};
  // Keys and values that were never merged, such as a cache, can stay as they are if they have one size.
  if (has_merged_heads(key) || has_merged_heads(value) || !provably_equal(key.dim(3), value.dim(3))) {
    for (const size_t slot : {1, 2}) inputs[slot] = emit_merged_heads(rw, inputs[slot]);
  }
  const Attributes attributes = {{"num_heads", heads}, {"scale", static_cast<float>(block->scale)}};
  Value result = rw.emit_custom(kRuntimeDomain, kMultiHeadAttention, inputs, attributes)[0];
  if (shown_rows)
    result = rw.emit(Op::Mul, {result, emit_cast(rw, emit_squeeze(rw, shown_rows, {1}), mask.element_type())});
  result = emit_split_heads(rw, result, {query.dim(0), heads, query.dim(2) * group, value.dim(3)});
  if (group > 1) result = emit_reshape(rw, result, {query.dim(0), query_heads, query.dim(2), value.dim(3)});
  return rw.replace(product, emit_block_result(rw, *block, result));
}

// The driver tries no rule at a node of another domain, so the match starts from the keys.
Node attention_over(Value key) {
  if (key->uses.size() > kMostKeyReaders) return {};
  for (const auto& [node, slot] : key->uses) {
    const bool attends = node->domain == kRuntimeDomain && node.op_type() == kMultiHeadAttention;
    if (attends && slot == 1 && node->graph == key->graph) return node;
  }
  return {};
}

// Needs: at least one new position, and no operand besides the mask.
RULE(absorb_multi_head_cache, "MultiHeadAttention over Concat(past, new) -> the operator with past and present",
     .roots = {Op::Concat}, .flags = kByName);
Outcome absorb_multi_head_cache(Rewriter& rw, Node concat) {
  const Node attention = attention_over(concat.output());
  if (!attention) return kNoMatch;
  const auto cache = cache_behind(attention.input(1), attention.input(2), attention);
  if (!cache) return kNoMatch;
  const bool has_other_inputs =
      attention.input(3) || attention.input(4) || attention.inputs().size() > kAttentionBiasSlot + 1;
  if (has_other_inputs || attention.outputs().size() > 1 || attention.int_attribute("unidirectional", 0) != 0)
    return rw.decline("a cache would change what its other operands mean");
  if (const auto obstacle = obstacle_to_taking_in(rw, *cache, attention); !obstacle.empty())
    return rw.decline(obstacle);
  const Value mask = attention.input(kAttentionBiasSlot);
  rw.insert_before(attention);
  const Value key = emit_merged_heads(rw, cache->new_key), value = emit_merged_heads(rw, cache->new_value);
  const Values inputs = {attention.input(0), key, value, {}, {}, mask, cache->past_key, cache->past_value};
  const Values results = rw.emit_custom(kRuntimeDomain, kMultiHeadAttention, inputs, attention->attributes, 3);
  return replace_with_cache(rw, *cache, attention, results);
}

}  // namespace

std::span<const Rule> multi_head_attention_rules() {
  return kRuleTable<fuse_multi_head_attention_rule, absorb_multi_head_cache_rule>;
}

}  // namespace onnxtrim
