// Scaled dot-product attention.
#include <algorithm>
#include <tuple>

#include "analysis/attention.h"
#include "analysis/value_range.h"
#include "analysis/widening.h"
#include "ops/contents.h"
#include "rules/families.h"
#include "rules/fusion/attention_operands.h"
#include "rules/matching.h"
#include "target/target.h"

namespace onnxtrim {
namespace {

// The guard is there for rows that a mask of -inf hides wholly.
// Needs: float or double, and a finite mask. In float16, a finite mask plus a score can overflow.
RULE(drop_softmax_nan_guard, "Where(IsNaN(Softmax), 0, Softmax), with a finite mask -> Softmax", .roots = {Op::Where},
     .flags = kRounds);
Outcome drop_softmax_nan_guard(Rewriter& rw, Node where) {
  const Value weights = where.input(2);
  const Node softmax = weights.producer(Op::Softmax);
  if (!softmax || where.input(0).producer(Op::IsNaN).input(0) != weights) return kNoMatch;
  if (!never_widens(where.input(1), weights)) return rw.decline("the fill may widen the result");
  if (bit_width(weights.element_type()) < 32) return rw.decline("the scores may overflow in this type");
  if (!range_of_scores(softmax.input(0)).is_finite()) return rw.decline("the mask may be infinite");
  return rw.replace(where, weights);
}

// Where a Reshape's target may start with 0, which copies a dim, the batch of its result is a mystery. Keys and masks
// of such a batch cannot be told to fit the queries. So it is with the positions of repeated heads: if their number
// were 0 and copied a dim, only an empty batch would keep the count of elements.
RULE(assume_nonempty_batch, "Reshape to a batch that the target assumes not to be empty -> Reshape with allowzero",
     .roots = {Op::Reshape}, .flags = kAggressive);
Outcome assume_nonempty_batch(Rewriter& rw, Node reshape) {
  constexpr int kFirstOpsetWithAllowZero = 14;
  if (!rw.target().assumes_nonempty || rw.opset() < kFirstOpsetWithAllowZero) return kNoMatch;
  const auto sizes = reshape.int_attribute("allowzero", 0) == 0 ? known_elements(reshape.input(1)) : std::nullopt;
  if (!sizes || sizes->empty() || !rw.is_nonempty(sizes->front())) return kNoMatch;
  const Value data = reshape.input(0);
  const bool merges_heads = data.producer(Op::Expand) && data.rank() == 5 && sizes->size() == 4 &&
                            provably_equal(product(*data.shape()), product(*sizes));
  const bool hides_batch = sizes->front().is_symbolic() && !reshape.output().dim(0).depends_only_on_inputs();
  const bool hides_positions = merges_heads && !provably_equal(reshape.output().dim(2), (*sizes)[2]);
  if (!hides_positions && (!hides_batch || rw.opset() < first_opset(Op::Attention))) return kNoMatch;
  for (int64_t axis = 1; axis < std::ssize(*sizes); ++axis) {
    const Dim size = (*sizes)[axis];
    const bool is_harmless = (merges_heads && axis == 2) || provably_equal(size, data.dim(axis));
    if (may_be_zero(size) && !is_harmless) return rw.decline("another size may be 0");
  }
  const Attributes attributes = with_attribute(reshape->attributes, {"allowzero", int64_t{1}});
  return rw.replace(reshape, rw.emit_like(reshape, reshape.inputs(), attributes));
}

// Needs: no dim of 0, which ONNX Runtime refuses.
RULE(fuse_attention, "Softmax(scale * Q K^T + mask) V -> Attention", .roots = {Op::MatMul},
     .flags = kRounds | kFusesOp | kAggressive, .onnxsim_names = "fuse_attention");
Outcome fuse_attention(Rewriter& rw, Node node) {
  const auto block = rw.opset() < first_opset(Op::Attention) ? std::nullopt : attention_block(node);
  if (!block) return kNoMatch;
  const AttentionOperands operands = emit_attention_operands(rw, *block);
  if (!operands.obstacle.empty()) return rw.decline(operands.obstacle);
  Attributes attributes = {{"scale", static_cast<float>(block->scale)}};
  if (block->softcap != 0) attributes.push_back({"softcap", static_cast<float>(block->softcap)});
  if (block->has_float_softmax) attributes.push_back({"softmax_precision", static_cast<int64_t>(ElementType::Float)});
  const Value result =
      rw.emit(Op::Attention, {operands.query, operands.key, operands.value, operands.mask}, attributes);
  return rw.replace(node, emit_block_result(rw, *block, result));
}

bool has_no_cache(Node attention) { return attention.inputs().size() <= 4 && attention.outputs().size() == 1; }

// Attention shares each head of K and V among neighbouring heads of Q by itself.
RULE(drop_repeated_heads, "Attention over repeated K and V heads -> grouped Attention", .roots = {Op::Attention},
     .flags = kAggressive, .onnxsim_names = "fuse_gqa");
Outcome drop_repeated_heads(Rewriter& rw, Node attention) {
  Values inputs = attention.inputs();
  if (!unrepeated_heads(inputs[1]) || !unrepeated_heads(inputs[2])) return kNoMatch;
  if (!has_no_cache(attention)) return rw.decline("it has a cache or further outputs");
  std::tie(inputs[1], inputs[2]) = emit_unrepeated_heads(rw, inputs[1], inputs[2]);
  if (!inputs[1]) return rw.decline("K and V may differ in their number of heads");
  return rw.modify(attention, inputs, without_attribute(attention->attributes, "kv_num_heads"));
}

// Needs: at least one new position, though the cache may be empty.
RULE(absorb_attention_cache, "Attention over Concat(past, new) -> Attention with past and present",
     .roots = {Op::Attention}, .flags = kAggressive);
Outcome absorb_attention_cache(Rewriter& rw, Node attention) {
  const auto cache = cache_behind(attention.input(1), attention.input(2), attention);
  if (!cache || !has_no_cache(attention)) return kNoMatch;
  const bool has_window =
      attention.int_attribute("left_window_size", -1) >= 0 || attention.int_attribute("right_window_size", -1) >= 0;
  if (has_window || attention.int_attribute("is_causal", 0) != 0)
    return rw.decline("a cache would shift its causal mask or its window");
  if (const auto obstacle = obstacle_to_taking_in(rw, *cache, attention); !obstacle.empty())
    return rw.decline(obstacle);
  const Values inputs = {attention.input(0), cache->new_key,  cache->new_value,
                         attention.input(3), cache->past_key, cache->past_value};
  return replace_with_cache(rw, *cache, attention, rw.emit_outputs(Op::Attention, inputs, attention->attributes, 3));
}

// The fastest kernels take no mask. With a cache, runtimes differ in where the diagonal lies.
RULE(absorb_causal_mask, "Attention with a triangular mask -> Attention with is_causal", .roots = {Op::Attention},
     .flags = kAggressive | kLate);
Outcome absorb_causal_mask(Rewriter& rw, Node attention) {
  const Value mask = attention.input(3);
  if (!has_no_cache(attention) || !is_causal_mask(mask)) return kNoMatch;
  if (!provably_equal(mask.dim(-2), attention.input(0).dim(-2)) ||
      !provably_equal(mask.dim(-1), attention.input(1).dim(-2)))
    return rw.decline("the mask may broadcast");
  return rw.modify(attention, {attention.input(0), attention.input(1), attention.input(2)},
                   with_attribute(attention->attributes, {"is_causal", int64_t{1}}));
}

// Queries, keys and values, and the keys of all layers that attend to one source, then share the copy.
RULE(expand_before_projection, "Attention over Expand(x W + b) -> Attention over Expand(x) W + b",
     .roots = {Op::Attention}, .flags = kAggressive);
Outcome expand_before_projection(Rewriter& rw, Node attention) {
  for (size_t slot = 0; slot < 3; ++slot) {
    const Node expand = attention.input(slot).single_use_producer(Op::Expand);
    const Node add = expand.input(0).single_use_producer(Op::Add);
    const Node product = (add ? add : expand).input(0).single_use_producer(Op::MatMul);
    const auto sizes = known_elements(expand.input(1));
    const bool is_projection = product.input(1).is_constant() && product.input(1).rank() == 2 &&
                               product.input(0).rank() == 3 && (!add || add.input(1).rank() == 1);
    if (!is_projection || !sizes || sizes->empty() || sizes->back() != 1) continue;
    const Value rows = rw.emit(Op::Expand, {product.input(0), expand.input(1)});
    Value projected = rw.emit_like(product, {rows, product.input(1)}, {})[0];
    if (add) projected = rw.emit_like(add, {projected, add.input(1)}, {})[0];
    return rw.set_input(attention, slot, projected);
  }
  return kNoMatch;
}

// These operators can split heads by themselves. The views that are left cancel against those that merge the heads.
RULE(absorb_head_views, "Reshape and Transpose into heads, then Attention or RotaryEmbedding -> the operator at rank 3",
     .roots = {Op::Attention, Op::RotaryEmbedding}, .flags = kAggressive);
Outcome absorb_head_views(Rewriter& rw, Node node) {
  const bool attends = node.is(Op::Attention);
  const Value result = node.output();
  if (result.rank() != 4 || node.inputs().size() < 3 || (!attends && !node.input(0).has_single_use())) return kNoMatch;
  if (node.outputs().size() > 3) return kNoMatch;
  Values inputs = node.inputs();
  const auto split = std::span(inputs).first(attends ? 3 : 1);
  const auto can_merge = [](Value operand) { return operand.dim(1).is_constant() && has_merged_heads(operand); };
  if (!std::ranges::all_of(split, can_merge)) return kNoMatch;
  for (Value& operand : split) operand = emit_merged_heads(rw, operand);
  const auto heads = [&](size_t slot) { return node.input(slot).dim(1).offset(); };
  Attributes attributes = with_attribute(node->attributes, {attends ? "q_num_heads" : "num_heads", heads(0)});
  if (attends) attributes = with_attribute(attributes, {"kv_num_heads", heads(1)});
  Values results = rw.emit_outputs(node.op(), inputs, attributes, node.outputs().size());
  results[0] = emit_split_heads(rw, results[0], *result.shape());
  return rw.replace(node, results);
}

}  // namespace

std::span<const Rule> attention_rules() {
  return kRuleTable<assume_nonempty_batch_rule, fuse_attention_rule, drop_repeated_heads_rule,
                    absorb_attention_cache_rule, absorb_causal_mask_rule, absorb_head_views_rule,
                    expand_before_projection_rule, drop_softmax_nan_guard_rule>;
}

}  // namespace onnxtrim
