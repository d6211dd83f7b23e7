// Element types that operators gained, casts and quantization.
#include <algorithm>
#include <array>

#include "edit/opset/steps.h"
#include "ops/contents.h"
#include "rewrite/emit.h"

namespace onnxtrim {
namespace {

bool takes_integers(const OpsetAdapter& at) { return is_integer(at.node.input(0).element_type()); }

// The same operator on another type, for the inputs that have the first one's.
void compute_in(OpsetAdapter& at, ElementType wider) {
  const ElementType type = at.element_type();
  Values inputs = at.node.inputs();
  for (Value& input : inputs) {
    if (input.element_type() == type) input = emit_cast(at.rw, input, wider);
  }
  at.replace({emit_cast(at.rw, at.emit(at.node.op(), inputs, at.node->attributes), type)});
}

// The Cast back wraps around as the narrow arithmetic does.
void lower_narrow_arithmetic(OpsetAdapter& at) {
  if (takes_integers(at) && bit_width(at.element_type()) < 32) compute_in(at, ElementType::Int32);
}

// In uint8, a reduction over nothing also gives the right answer.
void lower_boolean_reduction(OpsetAdapter& at) {
  if (at.node.input(0).element_type() == ElementType::Bool) compute_in(at, ElementType::UInt8);
}

Value emit_choice(OpsetAdapter& at, Op comparison, Value a, Value b) {
  return at.emit(Op::Where, {at.emit(comparison, {a, b}), a, b});
}

void lower_integer_extreme(OpsetAdapter& at) {
  if (!takes_integers(at)) return;
  if (bit_width(at.element_type()) < 32) return compute_in(at, ElementType::Int32);
  Value result = at.node.input(0);
  for (const Value next : std::span(at.node.inputs()).subspan(1))
    result = emit_choice(at, at.node.is(Op::Max) ? Op::Greater : Op::Less, result, next);
  at.replace({result});
}

// The specification allows doubles before opset 12, but ONNX Runtime does not.
void lower_clip_type(OpsetAdapter& at) {
  const bool is_double = at.node.input(0).element_type() == ElementType::Double;
  if (takes_integers(at) || is_double) at.replace({emit_clip_in_parts(at)});
}

void lower_integer_relu(OpsetAdapter& at) {
  if (takes_integers(at)) at.replace({at.emit(Op::Clip, {at.node.input(0), at.scalar(at.element_type(), 0)})});
}

void lower_exponent(OpsetAdapter& at) {
  const Value exponent = at.node.input(1);
  const ElementType type = at.node.input(0).element_type();
  if (!is_float(type) || exponent.element_type() == type || exponent.element_type() == ElementType::Undefined) return;
  const auto number = single_number(exponent);
  if (holds_every_value(type, exponent.element_type()) || (number && single_number(at.scalar(type, *number)) == number))
    at.set_input(1, emit_cast(at.rw, exponent, type));
}

void lower_index_type(OpsetAdapter& at) { at.set_input(1, emit_cast(at.rw, at.node.input(1), ElementType::Int64)); }

void lower_mod(OpsetAdapter& at) {
  OpsetAdapter::require(at.node.int_attribute("fmod", 0) != 0 || is_integer(at.element_type()),
                        "it takes the floored remainder of floats");
}

void lower_bit_shift(OpsetAdapter& at) {
  const auto amounts = constant_ints(at.node.input(1));
  const auto is_defined = [&](int64_t amount) { return amount >= 0 && amount < bit_width(at.element_type()); };
  OpsetAdapter::require(amounts && std::ranges::all_of(*amounts, is_defined),
                        "it may shift by its type's width or more, which is undefined before opset 28");
}

void lower_cast_like(OpsetAdapter& at) {
  const ElementType type = at.node.input(1).element_type();
  OpsetAdapter::require(type != ElementType::Undefined, "the type that it casts to is not known");
  at.replace({emit_cast(at.rw, at.node.input(0), type)});
}

// These attributes matter only for types that the lower opset refuses.
void drop_saturate(OpsetAdapter& at) { at.drop_attribute("saturate"); }
void drop_round_mode(OpsetAdapter& at) { at.drop_attribute("round_mode"); }
void drop_stash_type(OpsetAdapter& at) { at.drop_attribute("stash_type"); }

void require_same_saturation(OpsetAdapter& at) {
  const ElementType type = at.node.output().element_type();
  const bool lacks_infinity = type == ElementType::Float8E4M3FNUZ || type == ElementType::Float8E5M2FNUZ;
  OpsetAdapter::require(!lacks_infinity || at.node.int_attribute("saturate", 1) == 0,
                        "it turns an infinity into NaN up to opset 23, and into the largest number from opset 24");
}

void lower_quantization_axis(OpsetAdapter& at) {
  for (const size_t slot : {1, 2}) {
    const Value parameter = at.node.input(slot);
    if (!parameter || parameter.rank() == 0) continue;
    OpsetAdapter::require(parameter.static_dims() == Ints{1}, "it may have a scale for each channel");
    at.set_input(slot, emit_squeeze(at.rw, parameter, {0}));
  }
  at.drop_attribute("axis");
}

// Before opset 21, only the zero point tells the type.
void lower_quantized_type(OpsetAdapter& at) {
  const Node node = at.node;
  const auto type = static_cast<ElementType>(node.int_attribute("output_dtype", 0));
  if (!node.input(2) && type != ElementType::Undefined && type != ElementType::UInt8)
    at.set_input(2, at.emit(Op::Expand, {at.scalar(type, 0), at.emit(Op::Shape, {node.input(1)})}));
  at.drop_attribute("output_dtype");
}

// Before opset 23, the scale's type decides both.
void lower_quantization_precision(OpsetAdapter& at) {
  const std::string_view name = at.node.is(Op::QuantizeLinear) ? "precision" : "output_dtype";
  if (static_cast<ElementType>(at.node.int_attribute(name, 0)) == at.node.input(1).element_type())
    at.drop_attribute(name);
}

constexpr auto kTypeSteps = std::to_array<OpsetStep>({
    {"Clip", 12, nullptr, lower_clip_type},
    {"Max Min", 12, nullptr, lower_integer_extreme},
    {"Pow", 12, nullptr, lower_exponent},
    {"DequantizeLinear QuantizeLinear", 13, nullptr, lower_quantization_axis},
    {"Add Div Mul Sub", 14, nullptr, lower_narrow_arithmetic},
    {"Relu", 14, nullptr, lower_integer_relu},
    {"CastLike", 15, nullptr, lower_cast_like},
    {"Cast CastLike QuantizeLinear", 19, nullptr, drop_saturate},
    {"ReduceMax ReduceMin", 20, nullptr, lower_boolean_reduction},
    {"QuantizeLinear", 21, nullptr, lower_quantized_type},
    {"DequantizeLinear QuantizeLinear", 23, nullptr, lower_quantization_precision},
    {"Cast CastLike QuantizeLinear", 24, require_same_saturation, require_same_saturation},
    {"Cast CastLike", 24, nullptr, drop_round_mode},
    {"Range", 27, nullptr, drop_stash_type},
    {"BitShift", 28, nullptr, lower_bit_shift},
    {"Mod", 28, nullptr, lower_mod},
    {"GatherND ScatterND", 29, nullptr, lower_index_type},
});

}  // namespace

std::span<const OpsetStep> type_steps() { return kTypeSteps; }

}  // namespace onnxtrim
