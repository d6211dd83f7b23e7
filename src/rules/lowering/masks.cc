// Bools as the floats 0 and 1. Each node is lowered alone and ends in a Cast to bool, which the next one looks through.
#include <algorithm>
#include <cmath>

#include "analysis/widening.h"
#include "ops/contents.h"
#include "ops/traits.h"
#include "rewrite/emit.h"
#include "rules/arithmetic/clamp.h"
#include "rules/families.h"
#include "rules/lowering/numbers.h"
#include "rules/lowering/regrouping.h"
#include "rules/matching.h"
#include "target/target.h"

namespace onnxtrim {
namespace {

constexpr int64_t kMostOperandElements = int64_t{1} << 20;

Value emit_mask(Rewriter& rw, Value bools) { return emit_as_floats(rw, bools, ElementType::Float); }
Value emit_opposite(Rewriter& rw, Value mask) { return emit_binary(rw, Op::Sub, 1, mask); }
Outcome replace_with_mask(Rewriter& rw, Node node, Value mask) {
  return rw.replace(node, emit_cast(rw, mask, ElementType::Bool));
}

RULE(lower_not, "Not(c) -> c Xor true", .roots = {Op::Not}, .flags = kLowers);
Outcome lower_not(Rewriter& rw, Node node) { return rw.replace(node, emit_binary(rw, Op::Xor, node.input(0), 1)); }

RULE(lower_logic, "Not, And, Or, Xor -> 1 - a, a * b, Clip(a + b, 0, 1), Abs(a - b)",
     .roots = {Op::Not, Op::And, Op::Or, Op::Xor}, .flags = kLowers);
Outcome lower_logic(Rewriter& rw, Node node) {
  const Value a = emit_mask(rw, node.input(0));
  if (node.is(Op::Not)) return replace_with_mask(rw, node, emit_opposite(rw, a));
  const Value b = emit_mask(rw, node.input(1));
  if (node.is(Op::And)) return replace_with_mask(rw, node, rw.emit(Op::Mul, {a, b}));
  if (node.is(Op::Or)) return replace_with_mask(rw, node, emit_clip(rw, {rw.emit(Op::Add, {a, b}), 0, 1}));
  return replace_with_mask(rw, node, rw.emit(Op::Abs, {rw.emit(Op::Sub, {a, b})}));
}

// Needs: integers, of which float holds one side exactly. The other may be rounded, as that keeps it on its side.
RULE(lower_comparison, "a comparison of integers -> Clip(a - b, 0, 1) and the like",
     .roots = {Op::Equal, Op::Less, Op::LessOrEqual, Op::Greater, Op::GreaterOrEqual}, .flags = kLowers);
Outcome lower_comparison(Rewriter& rw, Node node) {
  const auto is_exact = [](Value x) {
    return holds_whole_numbers(ElementType::Float, range_of(x, kMostOperandElements));
  };
  const ElementType type = node.input(0).element_type();
  if (!is_integer(type) && type != ElementType::Bool) return rw.decline("it does not compare integers");
  if (std::ranges::none_of(node.inputs(), is_exact)) return rw.decline("both sides may be too large for float32");
  const size_t greater = node.is(Op::Less) || node.is(Op::GreaterOrEqual) ? 1 : 0;
  Value gap = rw.emit(Op::Sub, {emit_mask(rw, node.input(greater)), emit_mask(rw, node.input(1 - greater))});
  if (node.is(Op::Equal)) gap = rw.emit(Op::Abs, {gap});
  const Value differs = emit_clip(rw, {gap, 0, 1});
  return replace_with_mask(rw, node, node.is(Op::Less) || node.is(Op::Greater) ? differs : emit_opposite(rw, differs));
}

// Needs: it reads tensors, as no Cast converts a sequence.
RULE(lower_move_of_bools, "Gather, Expand and the like on bools -> the same on floats",
     .roots = OpSet::with_trait(kMoves), .flags = kLowers);
Outcome lower_move_of_bools(Rewriter& rw, Node node) {
  const bool moves_bools = only_moves(node) && node.output().element_type() == ElementType::Bool;
  const Limit limit = rw.limit_broken_by(node);
  if (!moves_bools || (limit != Limit::Type && limit != Limit::Operand)) return kNoMatch;
  Values inputs = node.inputs();
  for (size_t slot = 0; slot < inputs.size(); ++slot) {
    if (!is_data_input(node.op(), slot)) continue;
    if (inputs[slot].element_type() != ElementType::Bool) return kNoMatch;
    inputs[slot] = emit_mask(rw, inputs[slot]);
  }
  Values results = rw.emit_like(node, inputs, node->attributes);
  for (Value& result : results) result = emit_cast(rw, result, ElementType::Bool);
  return rw.replace(node, results);
}

Outcome blend(Rewriter& rw, Node where, Value if_true, Value if_false) {
  const ElementType type = where.output().element_type();
  const Value condition = where.input(0);
  const Value mask = emit_cast(rw, emit_as_floats(rw, condition, is_float(type) ? type : ElementType::Float), type);
  const auto vanishes = [&](Value branch) { return single_number(branch) == 0.0 && never_widens(branch, condition); };
  const Value first = rw.emit(Op::Mul, {mask, if_true}), second = rw.emit(Op::Mul, {emit_opposite(rw, mask), if_false});
  if (vanishes(if_true)) return rw.replace(where, second);
  return rw.replace(where, vanishes(if_false) ? first : rw.emit(Op::Add, {first, second}));
}

// Needs: finite branches, as 0 times infinity is NaN.
RULE(lower_where, "Where(c, a, b) -> c * a + (1 - c) * b", .roots = {Op::Where}, .flags = kLowers);
Outcome lower_where(Rewriter& rw, Node node) {
  for (const size_t slot : {1U, 2U}) {
    if (!range_of(node.input(slot), kMostOperandElements).is_finite()) return rw.decline("a branch may be infinite");
  }
  return blend(rw, node, node.input(1), node.input(2));
}

// Needs: floats.
RULE(lower_where_assuming_finite,
     "Where(c, a, b) -> c * a + (1 - c) * b, where infinite constants become the largest floats, and other "
     "infinities NaN",
     .roots = {Op::Where}, .flags = kLowers | kApproximates);
Outcome lower_where_assuming_finite(Rewriter& rw, Node node) {
  const ElementType type = node.output().element_type();
  if (!is_float(type)) return rw.decline(kNeedsFloats);
  const double largest = float_format(type).largest;
  const auto finite = [&](Value x) { return x.is_constant() ? emit_clip(rw, {x, -largest, largest}) : x; };
  const Value if_true = finite(node.input(1));
  return blend(rw, node, if_true, finite(node.input(2)));
}

// Attention looks for rows that hide everything in one of these ways.
RULE(lower_test_assuming_finite, "IsNaN, IsInf, or Equal to an infinity -> false, which is wrong for such numbers",
     .roots = {Op::IsNaN, Op::IsInf, Op::Equal}, .flags = kLowers | kApproximates);
Outcome lower_test_assuming_finite(Rewriter& rw, Node node) {
  const Value x = node.input(0), other = node.input(1);
  if (node.is(Op::Equal) && !(std::isinf(single_number(other).value_or(0)) && never_widens(other, x))) return kNoMatch;
  return replace_with_mask(rw, node, rw.emit(Op::Expand, {rw.scalar(x, 0), rw.emit(Op::Shape, {x})}));
}

// A converter without a Cast still has embeddings, whose tables have two axes.
// Needs: an input of the model, since the user can vouch for that, and that no embedding reads it.
RULE(lower_cast_assuming_mask,
     "Cast of an integer input to floats -> Gather([0, 1], x), which is wrong unless x holds only 0 and 1",
     .roots = {Op::Cast}, .flags = kLowers | kApproximates);
Outcome lower_cast_assuming_mask(Rewriter& rw, Node node) {
  const Node view = node.input(0).producer();
  const Value viewed = reshaped_input(view), x = viewed ? viewed : node.input(0);
  const ElementType type = node.output().element_type();
  if (!is_index_type(x.element_type()) || !is_float(type) || x.rank() < 0) return kNoMatch;
  if (x->origin != Origin::Input) return rw.decline("the integers are computed");
  const auto looks_up = [](const Use& use) {
    return use.node.is(Op::Gather) && use.slot == 1 && use.node.input(0).dim(1) != 1;
  };
  if (std::ranges::any_of(x->uses, looks_up)) return rw.decline("the integers are indices, and no mask");
  const Value table = emit_cast(rw, emit_unsqueeze(rw, rw.ints({0, 1}), {1}), type);
  const Value floats = emit_squeeze(rw, emit_gather(rw, table, x, 0), {x.rank()});
  if (!viewed) return rw.replace(node, floats);
  Values inputs = view.inputs();
  inputs[0] = floats;
  return rw.replace(node, rw.emit_like(view, inputs, view->attributes));
}

// Two floats add up to their exact sum, rounded, which is what the Cast of an integer sum gives.
// Needs: the integers or bools were whole floats before, or for a mask, integers.
RULE(lower_detour_from_floats, "whole floats, Cast to integers or bools, perhaps an Add, Cast back -> floats all along",
     .roots = {Op::Cast}, .flags = kLowers);
Outcome lower_detour_from_floats(Rewriter& rw, Node node) {
  const Value x = node.input(0);
  const ElementType to = node.output().element_type();
  if (const Node sum = x.producer(Op::Add); sum && is_integer(x.element_type()) && bit_width(x.element_type()) >= 32) {
    const Value a = floats_behind(sum.input(0)), b = floats_behind(sum.input(1));
    if (a.element_type() != to || b.element_type() != to) return kNoMatch;
    return rw.replace(node, rw.emit(Op::Add, {a, b}));
  }
  const bool is_mask = x.element_type() == ElementType::Bool;
  if (!x.producer(Op::Cast) || !(is_mask || (is_integer(x.element_type()) && is_float(to)))) return kNoMatch;
  const Value floats = emit_as_floats(rw, x, is_float(to) ? to : ElementType::Float);
  return floats.producer().input(0) == x ? kNoMatch : rw.replace(node, emit_cast(rw, floats, to));
}

}  // namespace

std::span<const Rule> mask_lowerings() {
  return kRuleTable<lower_not_rule, lower_logic_rule, lower_comparison_rule, lower_move_of_bools_rule, lower_where_rule,
                    lower_where_assuming_finite_rule, lower_test_assuming_finite_rule, lower_detour_from_floats_rule,
                    lower_cast_assuming_mask_rule>;
}

}  // namespace onnxtrim
