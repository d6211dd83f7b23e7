// What a QuantizeLinear makes redundant, and where a converter needs it anyway. Every operator keeps the QuantizeLinear
// after it and the DequantizeLinear before it, from which runtimes tell that it may run on integers.
#include <algorithm>
#include <string_view>

#include "analysis/value_range.h"
#include "ops/contents.h"
#include "ops/operands.h"
#include "rewrite/rewriter.h"
#include "rules/arithmetic/clamp.h"
#include "rules/families.h"
#include "rules/matching.h"
#include "target/target.h"

namespace onnxtrim {
namespace {

// Whether the QuantizeLinear turns float32 into integers of at most 16 bits, by scales that lose none of them.
bool is_plain_quantizer(Node node) {
  const ElementType type = node.output().element_type();
  if (!is_integer(type) || bit_width(type) > 16 || node.int_attribute("precision", 0) != 0) return false;
  if (node.input(0).element_type() != ElementType::Float || node.input(1).element_type() != ElementType::Float)
    return false;
  const auto scales = constant_numbers(node.input(1));
  return scales && std::ranges::all_of(*scales, [](double scale) { return scale >= 0x1p-100 && scale <= 0x1p100; });
}

bool is_same_constant(Value a, Value b) {
  return a == b || (a.is_constant() && b.is_constant() && a.constant() == b.constant());
}

// This also makes one of two equal pairs in a row.
// Needs: the same type, scales, zero points, axis and blocks.
RULE(drop_requantization, "QuantizeLinear(DequantizeLinear(q)) with equal parameters -> q",
     .roots = {Op::QuantizeLinear});
Outcome drop_requantization(Rewriter& rw, Node quantize) {
  const Node dequantize = quantize.input(0).producer(Op::DequantizeLinear);
  if (!dequantize) return kNoMatch;
  if (dequantize.input(0).element_type() != quantize.output().element_type()) return rw.decline("their types differ");
  const auto is_zero = [](Value point) { return !point || uniform_number(point) == 0.0; };
  const bool same_points = is_same_constant(quantize.input(2), dequantize.input(2)) ||
                           (is_zero(quantize.input(2)) && is_zero(dequantize.input(2)));
  const bool same_axis = axis_of(quantize) && axis_of(quantize) == axis_of(dequantize);
  const bool same_blocks = quantize.int_attribute("block_size", 0) == dequantize.int_attribute("block_size", 0);
  const bool same_layout = single_number(quantize.input(1)) || (same_axis && same_blocks);
  if (!same_points || !same_layout || !is_same_constant(quantize.input(1), dequantize.input(1)))
    return rw.decline("they quantize differently");
  return is_plain_quantizer(quantize) ? rw.replace(quantize, dequantize.input(0))
                                      : rw.decline("these types or scales may not give the same integers back");
}

// Whether RKNN-Toolkit2 would disregard the QuantizeLinear after this layer, and then compute wrong numbers. It fuses a
// Conv with the Add that follows, and gives an average the scale of its input.
bool is_scale_at_risk(Node layer, Node quantize) {
  if (layer.is(Op::Conv)) {
    const Node dequantize = quantize.output().single_reader();
    return dequantize.is(Op::DequantizeLinear) && dequantize.output().single_reader().is(Op::Add);
  }
  if (!layer.is(Op::AveragePool) && !layer.is(Op::GlobalAveragePool)) return false;
  const Node dequantize = layer.input(0).producer(Op::DequantizeLinear);
  return dequantize && !is_same_constant(dequantize.input(1), quantize.input(1));
}

// Needs: one constant scale and zero point.
RULE(clip_before_quantize,
     "QuantizeLinear of an average, or of a Conv for an Add -> the same after a Clip to the quantized range",
     .roots = {Op::QuantizeLinear}, .flags = kByName | kLate);
Outcome clip_before_quantize(Rewriter& rw, Node quantize) {
  const Value x = quantize.input(0);
  if (!is_scale_at_risk(sole_producer(x), quantize)) return kNoMatch;
  if (!is_plain_quantizer(quantize)) return rw.decline("it does not quantize float32 to small integers by constants");
  const auto scale = single_number(quantize.input(1)),
             point = quantize.input(2) ? single_number(quantize.input(2)) : 0.0;
  if (!scale || !point) return rw.decline("it has no single constant scale and zero point");
  const IntegerRange steps = integer_range(quantize.output().element_type());
  const auto bound = [&](auto step) { return static_cast<float>((static_cast<double>(step) - *point) * *scale); };
  const Clamp clamp = {x, bound(steps.lowest), bound(steps.highest)};
  if (const ValueRange range = range_of(x); clamp.low <= range.low && range.high <= clamp.high)
    return rw.decline("the Clip would be dropped as idle");
  return rw.set_input(quantize, 0, emit_clip(rw, clamp));
}

bool wants_clip_before_quantize(const Rewriter& rw) {
  const std::string_view name = clip_before_quantize_rule.name;
  return std::ranges::count(rw.options().extra_rules, name) + std::ranges::count(rw.target().added_rules, name) > 0;
}

// Accelerators that strip the quantization and run in float16 need the clamp.
// Needs: the bounds quantize to the ends of the integer type.
RULE(drop_clamp_before_quantize, "Relu or Clip before a QuantizeLinear that saturates there -> nothing",
     .roots = {Op::QuantizeLinear}, .flags = kAggressive);
Outcome drop_clamp_before_quantize(Rewriter& rw, Node quantize) {
  const Node source = sole_producer(quantize.input(0));
  const Clamp clamp = source.is(Op::Relu) || source.is(Op::Clip) ? clamp_of(source) : Clamp();
  if (!clamp.data) return kNoMatch;
  if (wants_clip_before_quantize(rw) && is_scale_at_risk(clamp.data.producer(), quantize))
    return rw.decline("clip_before_quantize would bring it back");
  if (!is_plain_quantizer(quantize)) return rw.decline("it does not quantize float32 to small integers by constants");
  const auto scale = single_number(quantize.input(1)),
             point = quantize.input(2) ? single_number(quantize.input(2)) : 0.0;
  if (!scale || !point) return rw.decline("it has no single constant scale and zero point");
  // The slack is short of a half, so that it does not matter how the division rounds.
  constexpr double kSlack = 0.45;
  const IntegerRange range = integer_range(quantize.output().element_type());
  const bool saturates = (clamp.low / *scale) + *point <= static_cast<double>(range.lowest) + kSlack &&
                         (clamp.high / *scale) + *point >= static_cast<double>(range.highest) - kSlack;
  return saturates ? rw.set_input(quantize, 0, clamp.data)
                   : rw.decline("the clamp is narrower than the quantized range");
}

}  // namespace

std::span<const Rule> quantization_rules() {
  return kRuleTable<drop_requantization_rule, clip_before_quantize_rule, drop_clamp_before_quantize_rule>;
}

}  // namespace onnxtrim
