// Small elementwise operators in terms of more common ones. Each form keeps infinities, so none multiplies x by 0.
#include <array>
#include <cmath>
#include <ranges>

#include "analysis/widening.h"
#include "ops/contents.h"
#include "rewrite/emit.h"
#include "rules/arithmetic/clamp.h"
#include "rules/families.h"
#include "rules/lowering/numbers.h"
#include "target/target.h"

namespace onnxtrim {
namespace {

constexpr int kFirstOpsetOfBroadcastingMax = 8;

// max(-x, 0)
Value emit_negative_part(Rewriter& rw, Value x) { return rw.emit(Op::Relu, {rw.emit(Op::Neg, {x})}); }

RULE(lower_neg, "Neg(x) -> x * -1", .roots = {Op::Neg}, .flags = kLowers);
Outcome lower_neg(Rewriter& rw, Node node) { return rw.replace(node, emit_binary(rw, Op::Mul, node.input(0), -1)); }

// Of floats, Max(0, -0) may be -0, whose reciprocal is minus infinity.
RULE(lower_abs, "Abs(x) -> Relu(x) + Relu(-x), or Max(x, -x) of integers", .roots = {Op::Abs}, .flags = kLowers);
Outcome lower_abs(Rewriter& rw, Node node) {
  const Value x = node.input(0);
  if (is_integer(x.element_type())) return rw.replace(node, rw.emit(Op::Max, {x, rw.emit(Op::Neg, {x})}));
  return rw.replace(node, rw.emit(Op::Add, {rw.emit(Op::Relu, {x}), emit_negative_part(rw, x)}));
}

RULE(lower_reciprocal, "Reciprocal(x) -> 1 / x", .roots = {Op::Reciprocal}, .flags = kLowers);
Outcome lower_reciprocal(Rewriter& rw, Node node) {
  return rw.replace(node, emit_binary(rw, Op::Div, 1, node.input(0)));
}

// Needs: floats, as an integer may have no negative.
RULE(lower_sub, "a - b -> a + Neg(b)", .roots = {Op::Sub}, .flags = kLowers);
Outcome lower_sub(Rewriter& rw, Node node) {
  if (!is_float(node.input(0).element_type())) return rw.decline(kNeedsFloats);
  return rw.replace(node, rw.emit(Op::Add, {node.input(0), rw.emit(Op::Neg, {node.input(1)})}));
}

RULE(lower_ceil, "Ceil(x) -> -Floor(-x)", .roots = {Op::Ceil}, .flags = kLowers);
Outcome lower_ceil(Rewriter& rw, Node node) {
  return rw.replace(node, rw.emit(Op::Neg, {rw.emit(Op::Floor, {rw.emit(Op::Neg, {node.input(0)})})}));
}

// Needs: floats, and one exponent that leaves the shape as it is.
RULE(lower_pow, "x ^ 2, x ^ 3, x ^ 4 -> products", .roots = {Op::Pow}, .flags = kLowers);
Outcome lower_pow(Rewriter& rw, Node node) {
  const Value x = node.input(0);
  const double exponent = never_widens(node.input(1), x) ? single_number(node.input(1)).value_or(0) : 0;
  if (exponent != 2 && exponent != 3 && exponent != 4) return rw.decline("its exponent is not the number 2, 3 or 4");
  if (!is_float(x.element_type())) return rw.decline(kNeedsFloats);
  const Value square = rw.emit(Op::Mul, {x, x});
  if (exponent == 2) return rw.replace(node, square);
  if (!rw.may_round(node.output())) return rw.decline("its result must keep its rounding");
  return rw.replace(node, rw.emit(Op::Mul, {square, exponent == 3 ? x : square}));
}

RULE(lower_sum, "Sum or Mean -> Adds, and a Div", .roots = {Op::Sum, Op::Mean}, .flags = kLowers | kRounds);
Outcome lower_sum(Rewriter& rw, Node node) {
  Value sum = node.input(0);
  for (const Value term : node.inputs() | std::views::drop(1)) sum = rw.emit(Op::Add, {sum, term});
  const auto count = static_cast<double>(node.inputs().size());
  return rw.replace(node, node.is(Op::Mean) ? emit_binary(rw, Op::Div, sum, count) : sum);
}

// Needs: one constant bound.
RULE(lower_to_clip, "Relu, or Min or Max with a number -> Clip", .roots = {Op::Relu, Op::Min, Op::Max},
     .flags = kLowers);
Outcome lower_to_clip(Rewriter& rw, Node node) {
  const Clamp clamp = clamp_of(node);
  return clamp.data ? rw.replace(node, emit_clip(rw, clamp)) : rw.decline("neither operand is one constant number");
}

// Needs: constant bounds, and a Max that broadcasts.
RULE(lower_to_min_and_max, "Relu or Clip -> Max and Min", .roots = {Op::Relu, Op::Clip}, .flags = kLowers);
Outcome lower_to_min_and_max(Rewriter& rw, Node node) {
  const Clamp clamp = clamp_of(node);
  if (!clamp.data) return rw.decline("its bounds are not constant");
  if (rw.opset() < kFirstOpsetOfBroadcastingMax) return rw.decline("Max does not broadcast at this opset");
  const Value raised = std::isinf(clamp.low) ? clamp.data : emit_binary(rw, Op::Max, clamp.data, clamp.low);
  return rw.replace(node, std::isinf(clamp.high) ? raised : emit_binary(rw, Op::Min, raised, clamp.high));
}

// A NaN in either operand gives NaN.
RULE(lower_min_or_max, "Min or Max of tensors -> Less and Where", .roots = {Op::Min, Op::Max}, .flags = kLowers);
Outcome lower_min_or_max(Rewriter& rw, Node node) {
  if (rw.limit_broken_by(node) != Limit::Operator) return kNoMatch;
  Value best = node.input(0);
  for (const Value other : node.inputs() | std::views::drop(1)) {
    Value stays = rw.emit(Op::Less, node.is(Op::Min) ? Values{best, other} : Values{other, best});
    if (is_float(best.element_type()) && range_of(best).may_be_nan)
      stays = rw.emit(Op::Or, {stays, rw.emit(Op::IsNaN, {best})});
    best = rw.emit(Op::Where, {stays, best, other});
  }
  return rw.replace(node, best);
}

RULE(lower_sign, "Sign(x) -> Where(x > 0, 1, Where(x < 0, -1, Abs(x)))", .roots = {Op::Sign}, .flags = kLowers);
Outcome lower_sign(Rewriter& rw, Node node) {
  const Value x = node.input(0);
  // Abs turns -0 into 0, and keeps a NaN.
  const Value rest = rw.emit(Op::Where, {emit_binary(rw, Op::Less, x, 0), rw.scalar(x, -1), rw.emit(Op::Abs, {x})});
  return rw.replace(node, rw.emit(Op::Where, {emit_binary(rw, Op::Greater, x, 0), rw.scalar(x, 1), rest}));
}

// Div truncates, so what it leaves has the sign of a, as under `fmod`. Otherwise the sign is that of b.
// Needs: integers, as the product would round, and a positive b.
RULE(lower_mod, "Mod of integers -> a - a / b * b, plus b where that is negative", .roots = {Op::Mod},
     .flags = kLowers);
Outcome lower_mod(Rewriter& rw, Node node) {
  const Value a = node.input(0), b = node.input(1);
  if (!is_integer(a.element_type())) return rw.decline("it is not known to divide integers");
  if (range_of(b).low < 1) return rw.decline("its divisor may not be positive");
  const Value rest = rw.emit(Op::Sub, {a, rw.emit(Op::Mul, {rw.emit(Op::Div, {a, b}), b})});
  if (node.int_attribute("fmod", 0) != 0 || range_of(a).low >= 0) return rw.replace(node, rest);
  const Value is_negative = emit_cast(rw, emit_binary(rw, Op::Less, rest, 0), a.element_type());
  return rw.replace(node, rw.emit(Op::Add, {rest, rw.emit(Op::Mul, {is_negative, b})}));
}

// Needs: 0 < alpha <= 1.
RULE(lower_leaky_relu, "LeakyRelu(x) -> Max(x, x * alpha)", .roots = {Op::LeakyRelu}, .flags = kLowers);
Outcome lower_leaky_relu(Rewriter& rw, Node node) {
  const Value x = node.input(0), alpha = rw.scalar(x, node.float_attribute("alpha", 0.01F));
  if (const double stored = single_number(alpha).value_or(0); stored <= 0 || stored > 1) return kNoMatch;
  return rw.replace(node, rw.emit(Op::Max, {x, rw.emit(Op::Mul, {x, alpha})}));
}

// Needs: floats, and finite slopes, as they also meet the zeros that stand for positive elements.
RULE(lower_rectifier, "PRelu or LeakyRelu -> Relu(x) - Relu(-x) * slope", .roots = {Op::PRelu, Op::LeakyRelu},
     .flags = kLowers);
Outcome lower_rectifier(Rewriter& rw, Node node) {
  constexpr int64_t kMostSlopes = int64_t{1} << 20;
  const Value x = node.input(0);
  if (!is_float(x.element_type())) return rw.decline(kNeedsFloats);
  const Value slope = node.is(Op::PRelu) ? node.input(1) : rw.scalar(x, node.float_attribute("alpha", 0.01F));
  if (!range_of(slope, kMostSlopes).is_finite()) return rw.decline("a slope may be infinite");
  return rw.replace(node,
                    rw.emit(Op::Sub, {rw.emit(Op::Relu, {x}), rw.emit(Op::Mul, {emit_negative_part(rw, x), slope})}));
}

RULE(lower_elu, "Elu(x) -> Relu(x) + (Exp(Min(x, 0)) - 1) * alpha; Selu is that times gamma",
     .roots = {Op::Elu, Op::Selu}, .flags = kLowers | kRounds);
Outcome lower_elu(Rewriter& rw, Node node) {
  constexpr float kSeluAlpha = 1.67326319F, kSeluGamma = 1.05070102F;
  const Value x = emit_widened(rw, node.input(0));
  const Value power = rw.emit(Op::Exp, {rw.emit(Op::Neg, {emit_negative_part(rw, x)})});
  const float alpha = node.float_attribute("alpha", node.is(Op::Selu) ? kSeluAlpha : 1);
  const Value below = emit_binary(rw, Op::Mul, emit_binary(rw, Op::Sub, power, 1), alpha);
  Value y = rw.emit(Op::Add, {rw.emit(Op::Relu, {x}), below});
  if (node.is(Op::Selu)) y = emit_binary(rw, Op::Mul, y, node.float_attribute("gamma", kSeluGamma));
  return rw.replace(node, emit_cast(rw, y, node.input(0).element_type()));
}

// Log(Exp(x) + 1) would overflow from 89 on.
RULE(lower_softplus, "Softplus(x) -> Relu(x) + Log(Exp(-Abs(x)) + 1)", .roots = {Op::Softplus},
     .flags = kLowers | kRounds);
Outcome lower_softplus(Rewriter& rw, Node node) {
  const Value x = node.input(0), power = rw.emit(Op::Exp, {rw.emit(Op::Neg, {rw.emit(Op::Abs, {x})})});
  const Value rest = rw.emit(Op::Log, {emit_binary(rw, Op::Add, power, 1)});
  return rw.replace(node, rw.emit(Op::Add, {rw.emit(Op::Relu, {x}), rest}));
}

RULE(lower_softsign, "Softsign(x) -> x / (Abs(x) + 1)", .roots = {Op::Softsign}, .flags = kLowers | kRounds);
Outcome lower_softsign(Rewriter& rw, Node node) {
  const Value x = node.input(0);
  return rw.replace(node, rw.emit(Op::Div, {x, emit_binary(rw, Op::Add, rw.emit(Op::Abs, {x}), 1)}));
}

RULE(lower_sigmoid, "Sigmoid(x) -> 1 / (Exp(-x) + 1)", .roots = {Op::Sigmoid}, .flags = kLowers | kRounds);
Outcome lower_sigmoid(Rewriter& rw, Node node) {
  const Value power = rw.emit(Op::Exp, {rw.emit(Op::Neg, {emit_widened(rw, node.input(0))})});
  const Value y = emit_binary(rw, Op::Div, 1, emit_binary(rw, Op::Add, power, 1));
  return rw.replace(node, emit_cast(rw, y, node.input(0).element_type()));
}

RULE(lower_tanh, "Tanh(x) -> Sigmoid(x * 2) * 2 - 1", .roots = {Op::Tanh}, .flags = kLowers | kRounds);
Outcome lower_tanh(Rewriter& rw, Node node) {
  const Value gate = rw.emit(Op::Sigmoid, {emit_binary(rw, Op::Mul, emit_widened(rw, node.input(0)), 2)});
  const Value y = emit_binary(rw, Op::Sub, emit_binary(rw, Op::Mul, gate, 2), 1);
  return rw.replace(node, emit_cast(rw, y, node.input(0).element_type()));
}

// Needs: floats.
RULE(approximate_erf, "Erf(x) -> Tanh of a polynomial, which is off by up to 0.00004", .roots = {Op::Erf},
     .flags = kLowers | kApproximates);
Outcome approximate_erf(Rewriter& rw, Node node) {
  // These are the factors of x, x^3 and x^5 with the least greatest error up to kEdge, from where Erf is 1 in float.
  constexpr std::array kFactors = {1.1281434, 0.1040812, -0.0017864793};
  constexpr double kEdge = 4;
  if (!is_float(node.input(0).element_type())) return rw.decline(kNeedsFloats);
  const Value x = emit_clip(rw, {node.input(0), -kEdge, kEdge}), square = rw.emit(Op::Mul, {x, x});
  Value factor = emit_binary(rw, Op::Add, emit_binary(rw, Op::Mul, square, kFactors[2]), kFactors[1]);
  factor = emit_binary(rw, Op::Add, rw.emit(Op::Mul, {factor, square}), kFactors[0]);
  return rw.replace(node, rw.emit(Op::Tanh, {rw.emit(Op::Mul, {factor, x})}));
}

}  // namespace

std::span<const Rule> arithmetic_lowerings() {
  return kRuleTable<lower_neg_rule, lower_abs_rule, lower_reciprocal_rule, lower_ceil_rule, lower_pow_rule,
                    lower_sum_rule, lower_to_clip_rule, lower_to_min_and_max_rule, lower_min_or_max_rule,
                    lower_sign_rule, lower_mod_rule, lower_leaky_relu_rule, lower_rectifier_rule, lower_elu_rule,
                    lower_softplus_rule, lower_softsign_rule, lower_sub_rule, lower_sigmoid_rule, lower_tanh_rule,
                    approximate_erf_rule>;
}

}  // namespace onnxtrim
