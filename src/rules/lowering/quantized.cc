// Quantized operators as floats. For a dynamically quantized layer, ONNX Runtime's quantizer writes
//
//   q, s, z = DynamicQuantizeLinear(x)    p = ConvInteger(q, w, z, wz)    m = Mul(s, ws)    y = Mul(Cast(p), m)
//
// and its earlier versions add Cast(Floor(bias / m)) to p.
#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <string_view>
#include <utility>
#include <vector>

#include "analysis/value_range.h"
#include "ops/contents.h"
#include "ops/operands.h"
#include "rewrite/emit.h"
#include "rules/arithmetic/clamp.h"
#include "rules/families.h"
#include "rules/lowering/numbers.h"
#include "rules/matching.h"

namespace onnxtrim {
namespace {

constexpr OpSet kIntegerProducts = {Op::ConvInteger, Op::MatMulInteger};
constexpr ElementType kFloat = ElementType::Float;
constexpr int64_t kLargestByte = 255;

// Its other operand, if the node is this operator and reads the value.
Value partner_in(Node node, Op op, Value value) {
  if (!node.is(op) || !value || std::ranges::count(node.inputs(), value) == 0) return {};
  return node.input(node.input(0) == value ? 1 : 0);
}

// The second operand of an integer product as floats, less its zero point.
Value emit_centred_weights(Rewriter& rw, Node product) {
  const Value weights = emit_as_floats(rw, product.input(1), kFloat);
  if (!product.input(3)) return weights;
  Value zero = emit_as_floats(rw, product.input(3), kFloat);
  if (product.is(Op::ConvInteger) && zero.rank() != 0) {
    if (zero.rank() != 1 || weights.rank() < 3) return rw.constant({});
    Ints axes = first_axes(weights.rank());
    axes.erase(axes.begin());
    zero = emit_unsqueeze(rw, zero, axes);
  }
  return rw.emit(Op::Sub, {weights, zero});
}

Value emit_float_product(Rewriter& rw, Node product, Value x) {
  const Op op = product.is(Op::ConvInteger) ? Op::Conv : Op::MatMul;
  return rw.emit(op, {x, emit_centred_weights(rw, product)}, product->attributes);
}

// Returns the layer's result and the same from the floats that were quantized. Both are null for another form.
std::pair<Value, Value> emit_unquantized_layer(Rewriter& rw, Node quantize, Node product) {
  const bool reads_all = product.input(0) == quantize.output(0) && product.input(2) == quantize.output(2);
  const bool has_weights = product.input(1).is_constant() && (!product.input(3) || product.input(3).is_constant());
  if (!kIntegerProducts.contains(product.op()) || !reads_all || !has_weights) return {};
  const Node next = product.output().single_reader();
  const Value addend = partner_in(next, Op::Add, product.output());
  const Node cast = addend ? next.output().single_reader() : next, scaling = cast.output().single_reader();
  const Value scale = partner_in(scaling, Op::Mul, cast.output());
  const Value weight_scale = partner_in(scale.producer(), Op::Mul, quantize.output(1));
  if (!cast.is(Op::Cast) || !weight_scale.is_constant()) return {};
  const Node quotient = addend.producer(Op::Cast).input(0).producer(Op::Floor).input(0).producer(Op::Div);
  if (addend && (!quotient.input(0).is_constant() || quotient.input(1) != scale)) return {};
  const Value y = rw.emit(Op::Mul, {emit_float_product(rw, product, quantize.input(0)), weight_scale});
  return {scaling.output(), addend ? rw.emit(Op::Add, {y, quotient.input(0)}) : y};
}

// Needs: only layers in the quantizer's form read it.
RULE(drop_dynamic_quantization,
     "DynamicQuantizeLinear and its layers -> Conv or MatMul on floats, which no longer rounds activations to 8 bits",
     .roots = {Op::DynamicQuantizeLinear}, .flags = kLowers | kApproximates);
Outcome drop_dynamic_quantization(Rewriter& rw, Node node) {
  if (!node.output(0).is_used()) return kNoMatch;
  std::vector<std::pair<Value, Value>> layers;
  for (const Use& use : std::vector(node.output(0)->uses)) {
    layers.push_back(emit_unquantized_layer(rw, node, use.node));
    if (!layers.back().first) return rw.decline("something other than a layer with constant weights reads it");
  }
  return rw.replace_values(layers);
}

RULE(lower_dynamic_quantize, "DynamicQuantizeLinear -> ReduceMin, ReduceMax, Div, Round, Clip and Cast",
     .roots = {Op::DynamicQuantizeLinear}, .flags = kLowers);
Outcome lower_dynamic_quantize(Rewriter& rw, Node node) {
  const Value x = node.input(0);
  const auto extreme = [&](Op op) { return rw.emit(op, {x}, {{"keepdims", int64_t{0}}}); };
  const Value above = rw.emit(Op::Relu, {extreme(Op::ReduceMax)});
  const Value below = rw.emit(Op::Relu, {rw.emit(Op::Neg, {extreme(Op::ReduceMin)})});
  const Value span = rw.emit(Op::Add, {above, below});
  // A tensor of zeros gets a scale of 1.
  const Value is_flat = emit_binary(rw, Op::Sub, 1, rw.emit(Op::Ceil, {emit_clip(rw, {span, 0, 1})}));
  const Value scale = rw.emit(Op::Add, {emit_binary(rw, Op::Div, span, kLargestByte), is_flat});
  const auto in_steps = [&](Value value) { return rw.emit(Op::Round, {rw.emit(Op::Div, {value, scale})}); };
  const Value zero = emit_clip(rw, {in_steps(below), 0, kLargestByte});
  const Value bytes = emit_clip(rw, {rw.emit(Op::Add, {in_steps(x), zero}), 0, kLargestByte});
  return rw.replace(node, {emit_cast(rw, bytes, ElementType::UInt8), scale, emit_cast(rw, zero, ElementType::UInt8)});
}

// The input, less its zero point, lies in a range of width 255 around 0. So no partial sum passes 255 times the
// greater of two sums: that of an output's positive weights, and that of its negative ones.
bool has_exact_sums(Node product) {
  constexpr int64_t kMostWeight = (int64_t{1} << 24) / kLargestByte;
  const Value weights = product.input(1);
  const bool is_conv = product.is(Op::ConvInteger);
  if (weights.rank() < 2) return false;
  const Dim terms = is_conv ? onnxtrim::product(std::span(*weights.shape()).subspan(1)) : weights.dim(-2);
  if (provably_at_least(kMostWeight / kLargestByte, terms)) return true;
  const auto zeros = product.input(3) ? constant_ints(product.input(3)) : Ints{0};
  const Tensor data = weights.constant();
  if (data.count() == 0 || !zeros || (!is_conv && data.rank() != 2)) return false;
  const int64_t outputs = data.dims()[is_conv ? 0 : 1], length = data.count() / outputs;
  if (zeros->size() != 1 && std::ssize(*zeros) != outputs) return false;
  const Bytes bytes = data.load();
  if (std::cmp_not_equal(bytes.size(), data.count())) return false;
  const std::span<const uint8_t> stored = bytes.view<uint8_t>();
  const bool is_signed = data.type() == ElementType::Int8;
  Ints sums(2 * outputs);
  for (int64_t index = 0; index < std::ssize(stored); ++index) {
    const int64_t output = is_conv ? index / length : index % outputs, byte = stored[index];
    const int64_t weight = (is_signed && byte >= 128 ? byte - 256 : byte) - (*zeros)[output % zeros->size()];
    sums[(2 * output) + (weight < 0 ? 1 : 0)] += std::abs(weight);
  }
  return std::ranges::max(sums) <= kMostWeight;
}

// Needs: one zero point for the whole input.
Outcome multiply_as_floats(Rewriter& rw, Node node) {
  const Value zero = node.input(2);
  if (zero && zero.rank() != 0 && zero.static_dims() != Ints{1})
    return rw.decline("its rows have their own zero points");
  Value x = emit_as_floats(rw, node.input(0), kFloat);
  if (zero) x = rw.emit(Op::Sub, {x, emit_as_floats(rw, zero, kFloat)});
  const Value sums = emit_float_product(rw, node, x);
  if (const Node cast = node.output().single_reader(); cast.is(Op::Cast) && cast.output().element_type() == kFloat)
    return rw.replace(cast, sums);
  return rw.replace(node, emit_cast(rw, sums, ElementType::Int32));
}

// Needs: float holds every sum.
RULE(lower_integer_product, "ConvInteger or MatMulInteger -> Conv or MatMul on floats", .roots = kIntegerProducts,
     .flags = kLowers);
Outcome lower_integer_product(Rewriter& rw, Node node) {
  return has_exact_sums(node) ? multiply_as_floats(rw, node) : rw.decline("its sums may be too large for float32");
}

RULE(approximate_integer_product, "ConvInteger or MatMulInteger -> the same on floats, which rounds sums above 2^24",
     .roots = kIntegerProducts, .flags = kLowers | kApproximates);
Outcome approximate_integer_product(Rewriter& rw, Node node) { return multiply_as_floats(rw, node); }

// Returns the same steps by way of the views that ends_recurrent_layer() describes, without which pnnx misses the
// layer.
Value emit_exported_ending(Rewriter& rw, Value steps) {
  const auto dims = steps.static_dims();
  if (!dims || dims->size() != 4) return steps;
  if (steps.dim(1) == 1) return emit_unsqueeze(rw, emit_squeeze(rw, steps, {1}), {1});
  const Ints swap = {0, 2, 1, 3};
  const Value swapped = emit_transpose(rw, steps, swap);
  const Value joined = emit_reshape(rw, swapped, {steps.dim(0), steps.dim(2), steps.dim(1) * steps.dim(3)});
  return emit_transpose(rw, emit_reshape(rw, joined, permuted(*steps.shape(), swap)), swap);
}

// Needs: constant weights.
RULE(dequantize_lstm, "DynamicQuantizeLSTM -> LSTM, which no longer rounds activations to 8 bits",
     .roots = {Op::Unknown}, .flags = kLowers | kApproximates);
Outcome dequantize_lstm(Rewriter& rw, Node node) {
  constexpr size_t kFirstScale = 8;
  if (node.op_type() != "DynamicQuantizeLSTM" || node->domain != "com.microsoft") return kNoMatch;
  Values inputs = node.inputs();
  inputs.resize(kFirstScale);
  for (const size_t matrix : {0U, 1U}) {
    const Value stored = node.input(1 + matrix);
    const Value scale = node.input(kFirstScale + (2 * matrix)), zero = node.input(kFirstScale + (2 * matrix) + 1);
    if (!stored.is_constant() || !scale.is_constant() || !zero.is_constant())
      return rw.decline("its weights are not constant");
    // There is a number for each direction, or for each of its columns.
    const auto spread = [&](Value list) { return emit_unsqueeze(rw, list, list.rank() == 1 ? Ints{1, 2} : Ints{1}); };
    const Value centred = rw.emit(Op::Sub, {emit_cast(rw, stored, kFloat), spread(emit_cast(rw, zero, kFloat))});
    inputs[1 + matrix] = emit_transpose(rw, rw.emit(Op::Mul, {centred, spread(scale)}), {0, 2, 1});
  }
  Values results = rw.emit_outputs(Op::LSTM, inputs, node->attributes, node.outputs().size());
  if (!results.empty()) results[0] = emit_exported_ending(rw, results[0]);
  return rw.replace(node, results);
}

// Why float32 arithmetic cannot stand in for this QuantizeLinear or DequantizeLinear. It is empty if it can.
std::string_view obstacle_to_arithmetic(Node node, Value integers, Value floats) {
  const Value scale = node.input(1);
  if (floats.element_type() != kFloat || scale.element_type() != kFloat || node.int_attribute("precision", 0) != 0)
    return "it is not known to compute in float32";
  if (!is_integer(integers.element_type()) || bit_width(integers.element_type()) < 8)
    return "its quantized type is not an integer of at least 8 bits";
  if (node.int_attribute("block_size", 0) != 0) return "it has a scale for each block";
  const bool has_known_axis = scale.rank() == 1 && floats.rank() > 0 && axis_of(node);
  return scale.rank() == 0 || single_number(scale) || has_known_axis ? "" : "the axis of its scales is not known";
}

// The scale or zero point as floats that broadcast along the node's axis.
Value emit_parameter(Rewriter& rw, Node node, size_t slot) {
  const Value list = emit_as_floats(rw, node.input(slot), kFloat);
  if (list.rank() == 0) return list;
  if (const auto number = single_number(node.input(slot))) return rw.scalar(list, *number);
  if (list.rank() != 1 || !axis_of(node)) return rw.constant({});
  Ints axes = first_axes(node.input(0).rank() - *axis_of(node));
  if (!axes.empty()) axes.erase(axes.begin());
  return emit_unsqueeze(rw, list, axes);
}

// Needs: float32, integers of 8 or 16 bits, and no blocks.
RULE(lower_quantize, "QuantizeLinear -> Div, Round, Add, Clip and Cast", .roots = {Op::QuantizeLinear},
     .flags = kLowers);
Outcome lower_quantize(Rewriter& rw, Node node) {
  if (const auto obstacle = obstacle_to_arithmetic(node, node.output(), node.input(0)); !obstacle.empty())
    return rw.decline(obstacle);
  const ElementType type = node.output().element_type();
  const double count = std::ldexp(1.0, static_cast<int>(bit_width(type)));
  const double low = type == ElementType::Int8 || type == ElementType::Int16 ? -count / 2 : 0;
  Value steps = rw.emit(Op::Round, {rw.emit(Op::Div, {node.input(0), emit_parameter(rw, node, 1)})});
  if (node.input(2)) steps = rw.emit(Op::Add, {steps, emit_parameter(rw, node, 2)});
  return rw.replace(node, emit_cast(rw, emit_clip(rw, {steps, low, low + count - 1}), type));
}

Value emit_dequantized(Rewriter& rw, Node node, Value integers) {
  Value steps = emit_as_floats(rw, integers, kFloat);
  if (node.input(2)) steps = rw.emit(Op::Sub, {steps, emit_parameter(rw, node, 2)});
  return rw.emit(Op::Mul, {steps, emit_parameter(rw, node, 1)});
}

// Needs: float32, integers of at least 8 bits, and no blocks.
RULE(lower_dequantize, "DequantizeLinear -> Cast, Sub and Mul, or float weights", .roots = {Op::DequantizeLinear},
     .flags = kLowers);
Outcome lower_dequantize(Rewriter& rw, Node node) {
  if (const auto obstacle = obstacle_to_arithmetic(node, node.input(0), node.output()); !obstacle.empty())
    return rw.decline(obstacle);
  return rw.replace(node, emit_dequantized(rw, node, node.input(0)));
}

// Quantizers store an embedding in 8 bits, and dequantize the rows that are looked up.
// Needs: one scale and zero point, which are constant.
RULE(lower_quantized_lookup, "DequantizeLinear(Gather(table, ids)) -> Gather(the table as floats, ids)",
     .roots = {Op::Gather, Op::DequantizeLinear}, .flags = kLowers);
Outcome lower_quantized_lookup(Rewriter& rw, Node root) {
  const Node node = root.is(Op::Gather) ? root : root.input(0).producer(Op::Gather);
  const Node reader = node.output().single_reader();
  if (!reader.is(Op::DequantizeLinear) || reader.input(0) != node.output() || !node.input(0).is_constant())
    return kNoMatch;
  if (!single_number(reader.input(1)) || (reader.input(2) && !single_number(reader.input(2))))
    return rw.decline("its rows are not dequantized by one constant scale");
  if (const auto obstacle = obstacle_to_arithmetic(reader, node.output(), reader.output()); !obstacle.empty())
    return rw.decline(obstacle);
  return rw.replace(
      reader, rw.emit(Op::Gather, {emit_dequantized(rw, reader, node.input(0)), node.input(1)}, node->attributes));
}

}  // namespace

std::span<const Rule> quantized_lowerings() {
  return kRuleTable<drop_dynamic_quantization_rule, lower_dynamic_quantize_rule, lower_integer_product_rule,
                    approximate_integer_product_rule, dequantize_lstm_rule, lower_quantize_rule,
                    lower_quantized_lookup_rule, lower_dequantize_rule>;
}

}  // namespace onnxtrim
