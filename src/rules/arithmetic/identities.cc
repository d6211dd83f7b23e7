// Identities of arithmetic on single elements.
#include <algorithm>

#include "analysis/value_range.h"
#include "analysis/widening.h"
#include "ops/contents.h"
#include "rewrite/emit.h"
#include "rewrite/runtime_faults.h"
#include "rules/families.h"

namespace onnxtrim {
namespace {

constexpr OpSet kNeutralIsOne = {Op::Mul, Op::Div, Op::Pow, Op::And};
constexpr OpSet kRoundsToWhole = {Op::Ceil, Op::Floor, Op::Round, Op::Sign};

// Needs: the other operand holds exactly 0 or 1 throughout, and does not widen x.
RULE(drop_neutral_operand, "x + 0, x * 1, x And true and the like -> x",
     .roots = {Op::Add, Op::Sum, Op::Sub, Op::Mul, Op::Div, Op::Pow, Op::And, Op::Or, Op::Xor, Op::BitwiseOr,
               Op::BitwiseXor, Op::BitShift},
     .onnxsim_names = "eliminate_nop_with_unit");
Outcome drop_neutral_operand(Rewriter& rw, Node node) {
  if (node.inputs().size() != 2) return kNoMatch;
  const double neutral = kNeutralIsOne.contains(node.op()) ? 1 : 0;
  const bool commutes = has_trait(node.op(), kCommutes);
  for (size_t kept = 0; kept < (commutes ? 2 : 1); ++kept) {
    if (has_result_shape(node.input(kept), node) && uniform_number(node.input(1 - kept)) == neutral)
      return rw.replace(node, node.input(kept));
  }
  return kNoMatch;
}

RULE(drop_lone_operand, "Max(x, x), And(x, x), Sum(x) -> x",
     .roots = {Op::Min, Op::Max, Op::Sum, Op::Mean, Op::And, Op::Or, Op::BitwiseAnd, Op::BitwiseOr});
Outcome drop_lone_operand(Rewriter& rw, Node node) {
  const size_t count = node.inputs().size();
  const bool adds = node.is(Op::Sum) || node.is(Op::Mean);
  const bool is_repeated = count == 2 && !adds && node.input(0) == node.input(1);
  return count == 1 || is_repeated ? rw.replace(node, node.input(0)) : kNoMatch;
}

RULE(cancel_double_negation, "Neg(Neg(x)), Not(Not(x)) -> x", .roots = {Op::Neg, Op::Not, Op::BitwiseNot});
Outcome cancel_double_negation(Rewriter& rw, Node node) {
  const Node inner = node.input(0).producer(node.op());
  return inner ? rw.replace(node, inner.input(0)) : kNoMatch;
}

RULE(drop_idempotent_function, "Floor(Floor(x)), Abs(Relu(x)) and the like -> the inner one",
     .roots = {Op::Abs, Op::Ceil, Op::Floor, Op::Round, Op::Sign, Op::Relu},
     .onnxsim_names = "eliminate_consecutive_idempotent_ops");
Outcome drop_idempotent_function(Rewriter& rw, Node node) {
  const Value x = node.input(0);
  const Op inner = x.producer().op();
  const bool is_whole =
      kRoundsToWhole.contains(inner) || (inner == Op::Cast && is_integer(x.producer().input(0).element_type()));
  bool changes_nothing = inner == node.op();
  if (node.is(Op::Abs)) changes_nothing |= range_of(x).low >= 0;
  if (node.is(Op::Ceil) || node.is(Op::Floor) || node.is(Op::Round)) changes_nothing |= is_whole;
  return changes_nothing ? rw.replace(node, x) : kNoMatch;
}

// Gives y for -y, and a * b for a -a * b whose nodes nothing else reads. Anything else gives null.
Value without_sign(Rewriter& rw, Value value) {
  if (const Node negation = value.producer(Op::Neg)) return negation.input(0);
  const Node product = value.single_use_producer(Op::Mul);
  for (size_t slot = 0; slot < 2; ++slot) {
    if (const Node negation = product.input(slot).single_use_producer(Op::Neg))
      return rw.emit(Op::Mul, {negation.input(0), product.input(1 - slot)});
  }
  return {};
}

RULE(absorb_negation,
     "x + -y -> x - y, also for -y * z; x - -y -> x + y; -x * -y -> x * y; -(x - y) -> y - x; Abs(-x) -> Abs(x)",
     .roots = {Op::Add, Op::Sub, Op::Mul, Op::Neg, Op::Abs});
Outcome absorb_negation(Rewriter& rw, Node node) {
  const Value left = node.input(0), right = node.input(1);
  const Value minus_left = left.producer(Op::Neg).input(0), minus_right = right.producer(Op::Neg).input(0);
  switch (node.op()) {
    case Op::Add:
    case Op::Sub: {
      if (const Value term = without_sign(rw, right))
        return rw.replace(node, rw.emit(node.is(Op::Add) ? Op::Sub : Op::Add, {left, term}));
      const Value term = node.is(Op::Add) && right ? without_sign(rw, left) : Value();
      return term ? rw.replace(node, rw.emit(Op::Sub, {right, term})) : kNoMatch;
    }
    case Op::Mul: return minus_left && minus_right ? rw.modify(node, {minus_left, minus_right}, {}) : kNoMatch;
    case Op::Neg: {
      const Node difference = left.single_use_producer(Op::Sub);
      return difference ? rw.replace(node, rw.emit(Op::Sub, {difference.input(1), difference.input(0)})) : kNoMatch;
    }
    default: return minus_left ? rw.set_input(node, 0, minus_left) : kNoMatch;
  }
}

// The a of a 1 / a that nothing else reads.
Value inverted_operand(Value value) {
  if (const Node reciprocal = value.single_use_producer(Op::Reciprocal)) return reciprocal.input(0);
  const Node quotient = value.single_use_producer(Op::Div);
  const bool inverts = single_number(quotient.input(0)) == 1 && never_widens(quotient.input(0), quotient.input(1));
  return inverts ? quotient.input(1) : Value();
}

// Needs: floats, as an integer 1 / a is 0.
RULE(divide_instead_of_reciprocal, "b * (1 / a) -> b / a", .roots = {Op::Mul}, .flags = kRounds);
Outcome divide_instead_of_reciprocal(Rewriter& rw, Node node) {
  for (size_t slot = 0; slot < 2; ++slot) {
    const Value divisor = inverted_operand(node.input(slot));
    if (!divisor) continue;
    if (!is_float(node.output().element_type())) return rw.decline("1 / a is rounded unless it is a float");
    return rw.replace(node, rw.emit(Op::Div, {node.input(1 - slot), divisor}));
  }
  return kNoMatch;
}

// ONNX Runtime turns b * (1 / a) into b / a for integers too, once nothing else reads the quotient.
RULE(negate_integer_reciprocal, "b * (1 / a) of integers -> b * -(-1 / a)", .roots = {Op::Mul}, .flags = kLate);
Outcome negate_integer_reciprocal(Rewriter& rw, Node product) {
  for (const Value factor : product.inputs()) {
    const Node quotient = factor.producer();
    if (!is_integer_reciprocal(quotient)) continue;
    const Value negated = rw.emit(Op::Div, {rw.emit(Op::Neg, {quotient.input(0)}), quotient.input(1)});
    return rw.replace(quotient, rw.emit(Op::Neg, {negated}));
  }
  return kNoMatch;
}

// A probability that underflows gives -inf, where LogSoftmax gives a finite number.
RULE(fuse_log_softmax, "Log(Softmax(x)) -> LogSoftmax(x)", .roots = {Op::Log}, .flags = kRounds | kByName,
     .onnxsim_names = "fuse_consecutive_log_softmax");
Outcome fuse_log_softmax(Rewriter& rw, Node log) {
  const Node softmax = log.input(0).single_use_producer(Op::Softmax);
  return softmax ? rw.replace(log, rw.emit(Op::LogSoftmax, {softmax.input(0)}, softmax->attributes)) : kNoMatch;
}

// Needs: a finite input, as infinity gives NaN.
RULE(fold_softmax_of_one_element, "Softmax over one element -> 1; LogSoftmax -> 0",
     .roots = {Op::Softmax, Op::LogSoftmax}, .onnxsim_names = "eliminate_nop_softmax");
Outcome fold_softmax_of_one_element(Rewriter& rw, Node softmax) {
  const Value x = softmax.input(0);
  const Ints axes = softmax_axes(softmax).value_or(Ints());
  if (axes.empty() || !std::ranges::all_of(axes, [&](int64_t axis) { return x.dim(axis) == 1; })) return kNoMatch;
  if (!range_of(x).is_finite()) return rw.decline("its input may be infinite or NaN");
  if (!x.static_dims()) return rw.decline("building the result's shape would take more nodes");
  const Value number = rw.scalar(x, softmax.is(Op::Softmax) ? 1 : 0);
  return rw.replace(softmax, rw.emit(Op::Expand, {number, emit_dims(rw, *x.shape())}));
}

// Overflow and rounding in the rising function make ties that x does not have.
RULE(drop_monotone_before_argmax, "ArgMax(Exp(x)), ArgMax(Softmax(x)) -> ArgMax(x)", .roots = {Op::ArgMax, Op::ArgMin},
     .flags = kRounds | kByName, .onnxsim_names = "eliminate_nop_monotone_argmax");
Outcome drop_monotone_before_argmax(Rewriter& rw, Node node) {
  constexpr OpSet kRising = {Op::Exp, Op::Log, Op::Sigmoid, Op::Sqrt, Op::Tanh};
  const Node inner = node.input(0).producer();
  if (inner.is(Op::Softmax) || inner.is(Op::LogSoftmax)) {
    const auto axis = axis_of(node);
    if (!axis || std::ranges::count(softmax_axes(inner).value_or(Ints()), *axis) == 0)
      return rw.decline("their axes differ");
  } else if (!kRising.contains(inner.op())) {
    return kNoMatch;
  }
  return rw.set_input(node, 0, inner.input(0));
}

}  // namespace

std::span<const Rule> identities_rules() {
  return kRuleTable<drop_neutral_operand_rule, drop_lone_operand_rule, cancel_double_negation_rule,
                    drop_idempotent_function_rule, absorb_negation_rule, divide_instead_of_reciprocal_rule,
                    negate_integer_reciprocal_rule, fuse_log_softmax_rule, fold_softmax_of_one_element_rule,
                    drop_monotone_before_argmax_rule>;
}

}  // namespace onnxtrim
