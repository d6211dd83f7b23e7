// Other numbers as 32-bit ones. Each node is lowered alone between Casts, which cancel with those of its neighbours.
#include <algorithm>

#include "analysis/value_range.h"
#include "ops/traits.h"
#include "rewrite/emit.h"
#include "rules/families.h"
#include "target/target.h"

namespace onnxtrim {
namespace {

constexpr int64_t kMostNarrowedElements = int64_t{1} << 20;
constexpr OpSet kIntegerOps({Op::Abs, Op::ArgMax, Op::ArgMin, Op::Clip, Op::CumSum, Op::Neg, Op::Range, Op::Relu},
                            kBroadcasts | kReduces | kMoves | kMovesOrZeroes);

bool fits_int32(Value value) { return holds_whole_numbers(ElementType::Int32, range_of(value, kMostNarrowedElements)); }

// A valid index fits, since no dim reaches 2^31.
bool is_index(Node node, size_t slot) { return slot == 1 && has_trait(node.op(), kIndexesAxis); }

// Sizes and axes are int64 whatever the data is.
bool may_be_narrowed(Node node, size_t slot) {
  if (has_trait(node.op(), kMoves | kMovesOrZeroes)) return is_data_input(node.op(), slot) || is_index(node, slot);
  return slot == 0 || !has_trait(node.op(), kReduces);
}

// Needs: the result is a tensor, as no Cast converts a sequence.
Outcome replace_between_casts(Rewriter& rw, Node node, const Values& inputs) {
  if (inputs == node.inputs() || node.output().element_type() == ElementType::Undefined) return kNoMatch;
  Values results = rw.emit_like(node, inputs, node->attributes);
  for (size_t index = 0; index < results.size(); ++index) {
    if (node.output(index)) results[index] = emit_cast(rw, results[index], node.output(index).element_type());
  }
  return rw.replace(node, results);
}

Outcome narrow_integers(Rewriter& rw, Node node, bool trusts_ranges) {
  const Limit limit = rw.limit_broken_by(node);
  if (limit != Limit::Type && limit != Limit::Operand) return kNoMatch;
  Values inputs = node.inputs();
  bool narrows_data = false;
  for (size_t slot = 0; slot < inputs.size(); ++slot) {
    const Value input = inputs[slot];
    if (input.element_type() != ElementType::Int64 || !may_be_narrowed(node, slot)) continue;
    if (!is_index(node, slot)) {
      narrows_data = true;
      if ((!trusts_ranges || input.is_constant()) && !fits_int32(input))
        return rw.decline("an input may not fit into int32");
    }
    inputs[slot] = emit_cast(rw, input, ElementType::Int32);
  }
  const bool may_overflow = narrows_data && !trusts_ranges && !only_moves(node) &&
                            node.output().element_type() == ElementType::Int64 && !fits_int32(node.output());
  return may_overflow ? rw.decline("its result may not fit into int32") : replace_between_casts(rw, node, inputs);
}

// Needs: all numbers provably fit, or are indices.
RULE(lower_int64, "a node on int64 -> the same on int32", .roots = kIntegerOps, .flags = kLowers);
Outcome lower_int64(Rewriter& rw, Node node) { return narrow_integers(rw, node, /*trusts_ranges=*/false); }

// Needs: the constants fit.
RULE(lower_int64_assuming_small, "a node on int64 -> the same on int32, which is wrong from 2^31 on",
     .roots = kIntegerOps, .flags = kLowers | kApproximates);
Outcome lower_int64_assuming_small(Rewriter& rw, Node node) {
  return narrow_integers(rw, node, /*trusts_ranges=*/true);
}

// Needs: a standard operator without subgraphs.
Outcome compute_in_float(Rewriter& rw, Node node, ElementType lacking) {
  const auto is_lacking = [&](Value value) { return value.element_type() == lacking; };
  if (rw.limit_broken_by(node) != Limit::Type || std::ranges::none_of(node.inputs(), is_lacking)) return kNoMatch;
  if (node.is(Op::Unknown) || node.is(Op::Rare) || !node.subgraphs().empty()) return kNoMatch;
  if (node.is(Op::Cast)) {
    const Node inner = node.input(0).producer(Op::Cast);
    if (!inner) return kNoMatch;
    const Value single = emit_cast(rw, inner.input(0), ElementType::Float);
    return rw.replace(node, emit_cast(rw, single, node.output().element_type()));
  }
  Values inputs = node.inputs();
  for (Value& input : inputs) input = is_lacking(input) ? emit_cast(rw, input, ElementType::Float) : input;
  return replace_between_casts(rw, node, inputs);
}

RULE(lower_double, "a node on double -> the same on float, with 7 digits in place of 16", .roots = OpSet::all(),
     .flags = kLowers | kApproximates);
Outcome lower_double(Rewriter& rw, Node node) { return compute_in_float(rw, node, ElementType::Double); }

RULE(lower_float16, "a node on float16 -> the same on float, which no longer rounds or overflows at 16 bits",
     .roots = OpSet::all(), .flags = kLowers | kApproximates);
Outcome lower_float16(Rewriter& rw, Node node) { return compute_in_float(rw, node, ElementType::Float16); }

}  // namespace

std::span<const Rule> narrowing_lowerings() {
  return kRuleTable<lower_int64_rule, lower_int64_assuming_small_rule, lower_double_rule, lower_float16_rule>;
}

}  // namespace onnxtrim
