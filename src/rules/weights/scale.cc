// Constant scales and shifts that weights further away can absorb.
#include <algorithm>

#include "ops/traits.h"
#include "rewrite/emit.h"
#include "rules/families.h"
#include "rules/weights/fused_by_runtimes.h"
#include "rules/weights/scale_route.h"
#include "tensor/numbers.h"

namespace onnxtrim {
namespace {

// Such a pair has a rule of its own, which the user may have turned off.
bool is_named_pair(Node step, Node neighbour) {
  const bool are_two_muls = step.is(Op::Mul) && neighbour.is(Op::Mul) && affine_input(neighbour);
  return are_two_muls || neighbour.is(Op::Conv) || neighbour.is(Op::ConvTranspose);
}

// The most common step is a bias, which passes only views. Its neighbours tell that without reading it.
bool only_shifts(Node step) { return step.is(Op::Add) || (step.is(Op::Sub) && constant_slot(step) == 1); }

bool may_shift_downwards(Value value) {
  constexpr int kMostViews = 4;
  constexpr OpSet kTakers({Op::BatchNormalization, Op::Conv, Op::Gemm, Op::MatMul}, kReadsShape);
  for (int views = 0; views < kMostViews && value && value.is_used(); ++views) {
    const Node reader = value->uses[0].node;
    if (!is_view(reader)) return kTakers.contains(reader.op());
    value = reader.output();
  }
  return true;
}

std::optional<ChannelMap> movable_map(Node step) {
  auto map = is_gelu_half(step) ? std::nullopt : channel_map_of(step);
  if (map && map->shifts() && is_large_shift(map->coefficients().shift, step.output().element_type())) map.reset();
  return map;
}

RULE(move_affine_into_earlier_weights, "weights, views and linear operators, then * a + b -> new weights",
     .roots = kAffineOps, .flags = kRounds | kLate);
Outcome move_affine_into_earlier_weights(Rewriter& rw, Node step) {
  const Node producer = affine_input(step).producer();
  if (!producer || is_named_pair(step, producer)) return kNoMatch;
  if (only_shifts(step) && (producer.is(Op::MatMul) || producer.is(Op::Mul))) return kNoMatch;
  const auto map = movable_map(step);
  const auto route = map ? route_upwards(step, *map) : std::nullopt;
  return route && route->nodes.size() > 1 ? move_along(rw, step, *route) : kNoMatch;
}

Outcome move_down(Rewriter& rw, Node step) {
  if (only_shifts(step) && !may_shift_downwards(step.output())) return kNoMatch;
  const auto map = is_named_pair(step, step.output().single_reader()) ? std::nullopt : movable_map(step);
  const auto route = map ? route_downwards(step, *map) : std::nullopt;
  return route ? move_along(rw, step, *route) : kNoMatch;
}

RULE(move_affine_into_later_weights, "x * a + b, then views, linear operators and weights -> new weights",
     .roots = kAffineOps, .flags = kRounds | kLate);
Outcome move_affine_into_later_weights(Rewriter& rw, Node step) {
  // A BatchNormalization that still follows its Conv was meant to stay.
  const bool is_kept = step.is(Op::BatchNormalization) && step.input(0).single_use_producer(Op::Conv);
  return is_kept || is_norm_gain_or_bias(step) ? kNoMatch : move_down(rw, step);
}

RULE(move_norm_affine_into_weights, "the gain and bias of a written-out normalization -> the next weights",
     .roots = {Op::Mul, Op::Add}, .flags = kRounds | kLate | kAggressive);
Outcome move_norm_affine_into_weights(Rewriter& rw, Node step) {
  return is_norm_gain_or_bias(step) ? move_down(rw, step) : kNoMatch;
}

// The layers share the signed table once equal nodes are merged.
// Needs: a table that is constant or shared.
RULE(move_negation_into_table, "Concat(-b, a) * sin -> Concat(b, a) * a signed table that all layers share",
     .roots = {Op::Mul}, .flags = kLate);
Outcome move_negation_into_table(Rewriter& rw, Node mul) {
  constexpr int64_t kWidestTable = 4096;
  const size_t slot = mul.input(0).single_use_producer(Op::Concat) ? 0 : 1;
  const Node concat = mul.input(slot).single_use_producer(Op::Concat);
  const Value table = mul.input(1 - slot);
  if (!concat || concat.inputs().size() != 2 || !is_float(table.element_type())) return kNoMatch;
  if (axis_of(concat) != concat.output().rank() - 1 || (table.has_single_use() && !table.is_constant()))
    return kNoMatch;
  Values parts;
  std::vector<double> signs;
  for (const Value part : concat.inputs()) {
    const Node negation = part.single_use_producer(Op::Neg);
    const int64_t width = part.dim(-1).constant().value_or(kInt64Max);
    if (width < 0 || width > kWidestTable) return kNoMatch;
    parts.push_back(negation ? negation.input(0) : part);
    signs.insert(signs.end(), width, negation ? -1 : 1);
  }
  if (parts == concat.inputs() || !provably_equal(table.dim(-1), std::ssize(signs))) return kNoMatch;
  const Value sign = rw.constant(number_tensor(signs, {std::ssize(signs)}, table.element_type()));
  const Value rotated = rw.emit(Op::Concat, parts, concat->attributes);
  return rw.replace(mul, rw.emit(Op::Mul, {rotated, rw.emit(Op::Mul, {table, sign})}));
}

}  // namespace

std::span<const Rule> scale_rules() {
  return kRuleTable<move_affine_into_earlier_weights_rule, move_affine_into_later_weights_rule,
                    move_norm_affine_into_weights_rule, move_negation_into_table_rule>;
}

}  // namespace onnxtrim
