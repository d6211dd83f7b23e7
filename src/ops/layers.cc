// Whole layers: norms, attention, recurrences and quantization.
#include <array>

#include "ops/operands.h"
#include "ops/operator.h"
#include "tensor/arithmetic.h"
#include "tensor/numbers.h"

namespace onnxtrim {
namespace {

void infer_channel_norm(Inference& in) {
  in.set_like(0);
  if (in.node.input(1).rank() == 1 && in.node.input(0).rank() > 1) in.require_equal(in.dim(0, 1), in.dim(1, 0));
  for (size_t output = 1; output < in.results.size(); ++output) in.set_like(3, {}, output);
}

void infer_layer_norm(Inference& in) {
  in.set_like(0);
  std::optional<Shape> statistics;
  if (const auto axis = axis_of(in.node)) {
    statistics = *in.shape();
    std::fill(statistics->begin() + *axis, statistics->end(), 1);
  }
  for (const size_t output : {1, 2}) {
    in.set(statistics, static_cast<ElementType>(in.node.int_attribute("stash_type", 1)), output);
  }
}

// The specification lets only the slope broadcast, but ONNX Runtime also stretches the input.
void infer_prelu(Inference& in) {
  const Shape *data = in.shape(0), *slope = in.shape(1);
  if (data == nullptr || slope == nullptr) return in.set_like(0);
  in.set(in.broadcast(*data, *slope));
}

void infer_dropout(Inference& in) {
  in.set_like(0);
  in.set_like(0, in.node.opset() < 10 ? in.node.input(0).element_type() : ElementType::Bool, 1);
}

void infer_attention(Inference& in) {
  const int64_t rank = in.node.input(0).rank();
  // This gives [batch, heads, sequence, head size].
  const auto heads_of = [&](size_t input, std::string_view attribute) -> Shape {
    if (rank == 4) return {in.dim(input, 0), in.dim(input, 1), in.dim(input, 2), in.dim(input, 3)};
    const Dim heads = in.node.int_attribute(attribute, 0);
    return {in.dim(input, 0), heads, in.dim(input, 1), floor_div(in.dim(input, 2), heads)};
  };
  const ElementType value_type = in.node.input(2).element_type();
  if (rank != 3 && rank != 4) {
    for (size_t output = 0; output < in.results.size(); ++output) {
      in.set_rank(output == 0 ? -1 : 4, output == 2 ? value_type : in.node.input(0).element_type(), output);
    }
    return;
  }
  const Shape query = heads_of(0, "q_num_heads"), key = heads_of(1, "kv_num_heads"),
              value = heads_of(2, "kv_num_heads");
  in.require_equal(query[0], key[0]);
  in.require_equal(query[0], value[0]);
  in.require_equal(key[2], value[2]);
  in.require_equal(query[0], in.dim(6, 0));
  const Dim total = key[2] + (in.node.input(4) ? in.dim(4, 2) : 0);
  in.set(rank == 4 ? Shape{query[0], query[1], query[2], value[3]} : Shape{query[0], query[2], query[1] * value[3]});
  in.set(Shape{key[0], key[1], total, key[3]}, {}, 1);
  in.set(Shape{key[0], value[1], total, value[3]}, value_type, 2);
  in.set(Shape{query[0], query[1], query[2], total}, {}, 3);
}

void infer_recurrence(Inference& in) {
  const bool batch_first = in.node.int_attribute("layout", 0) != 0;
  const Dim steps = in.dim(0, batch_first ? 1 : 0), batch = in.dim(0, batch_first ? 0 : 1);
  const Dim directions = in.node.string_attribute("direction", "forward") == "bidirectional" ? 2 : 1;
  const auto* declared_hidden = in.node.attribute<int64_t>("hidden_size");
  const Dim hidden = declared_hidden != nullptr ? Dim(*declared_hidden) : in.dim(2, 2);
  in.require_equal(in.dim(0, 2), in.dim(1, 2));
  in.require_equal(batch, in.dim(4, 0));
  for (const size_t state : {5, 6}) in.require_equal(batch, in.dim(state, batch_first ? 0 : 1));
  in.set(batch_first ? Shape{batch, steps, directions, hidden} : Shape{steps, directions, batch, hidden});
  for (const size_t output : {1, 2}) {
    in.set(batch_first ? Shape{batch, directions, hidden} : Shape{directions, batch, hidden}, {}, output);
  }
}

ElementType output_type_or(Node node, ElementType fallback) {
  const int64_t declared = node.int_attribute("output_dtype", 0);
  return declared != 0 ? static_cast<ElementType>(declared) : fallback;
}

void infer_quantize(Inference& in) {
  const Value zero_point = in.node.input(2);
  in.set_like(0, output_type_or(in.node, zero_point ? zero_point.element_type() : ElementType::UInt8));
}

void infer_dequantize(Inference& in) { in.set_like(0, output_type_or(in.node, in.node.input(1).element_type())); }

void infer_dynamic_quantize(Inference& in) {
  in.set_like(0, ElementType::UInt8);
  in.set(Shape(), ElementType::Float, 1);
  in.set(Shape(), ElementType::UInt8, 2);
}

// The number of elements from this axis on.
std::optional<int64_t> length_of_moderate_rows(Value input, int64_t axis) {
  const Tensor data = input.constant();
  return has_moderate_floats(data) ? checked_element_count(std::span(data.dims()).subspan(axis)) : std::nullopt;
}

Computation softmax_kernel(Node node, size_t /*output*/, const Ints& dims) {
  const auto axes = softmax_axes(node);
  if (!axes || axes->back() + 1 != std::ssize(dims)) return {};
  const auto length = length_of_moderate_rows(node.input(0), axes->front());
  if (!length) return {};
  const auto run = [=](std::span<const Tensor> inputs) {
    return convert(softmax_rows(inputs[0], *length), ElementType::Double, ElementType::Float);
  };
  return {.run = run, .approximate = true};
}

Computation layer_norm_kernel(Node node, size_t output, const Ints& dims) {
  const auto axis = axis_of(node);
  const auto fits_rows = [&](Value operand) {
    return !operand || (operand.element_type() == ElementType::Float &&
                        std::ranges::equal(operand.constant().dims(), std::span(dims).subspan(*axis)));
  };
  const float epsilon = node.float_attribute("epsilon", 1e-5F);
  if (output != 0 || !axis || !(epsilon > 0) || !fits_rows(node.input(1)) || !fits_rows(node.input(2))) return {};
  const auto length = length_of_moderate_rows(node.input(0), *axis);
  if (!length) return {};
  const auto run = [=](std::span<const Tensor> inputs) -> std::optional<Bytes> {
    auto bytes = convert(standardize_rows(inputs[0], *length, epsilon), ElementType::Double, ElementType::Float);
    for (size_t slot = 1; bytes && slot < inputs.size() && inputs[slot]; ++slot)
      bytes = combine(slot == 1 ? Binary::Mul : Binary::Add, {ElementType::Float, dims, *bytes}, inputs[slot], dims);
    return bytes;
  };
  return {.run = run, .approximate = true};
}

AxisMap all_but_softmax_axes(Node node) { return all_axes_but(node, softmax_axes(node)); }

AxisMap prelu_axes(Node node) {
  AxisMap labels = broadcast_axes(node);
  labels->broadcast_inputs = inputs_at(1);
  return labels;
}

// It takes its statistics or its scale from the whole tensor.
AxisMap no_axes(Node /*node*/) { return AxisLabels(); }

AxisMap batch_norm_axes(Node node) { return is_inference_mode(node) ? only_batch_axis(node) : no_axes(node); }

AxisMap layer_norm_axes(Node node) {
  const auto axis = axis_of(node);
  if (!axis) return std::nullopt;
  AxisMap labels = broadcast_axes(node);
  labels->broadcast_inputs = kAllInputs & ~inputs_at(0);
  for (auto* lists : {&labels->inputs, &labels->outputs}) {
    for (Ints& list : *lists)
      std::ranges::replace_if(list, [&](int64_t label) { return label >= *axis - node.input(0).rank(); }, kNoLabel);
  }
  return labels;
}

AxisMap attention_axes(Node node) {
  constexpr size_t kMaskSlot = 3;
  const Ints batch = {0}, mask = node.input(kMaskSlot).rank() == 4 ? batch : Ints();
  return AxisLabels{.inputs = {batch, batch, batch, mask, batch, batch, batch},
                    .outputs = std::vector(node.outputs().size(), batch),
                    .broadcast_inputs = inputs_at(kMaskSlot)};
}

// The tables have a batch axis unless positions pick from them.
AxisMap rotary_axes(Node node) {
  const Ints batch = {0}, table = node.input(3) ? Ints() : batch;
  return AxisLabels{.inputs = {batch, table, table, batch}, .outputs = {batch}};
}

AxisMap recurrence_axes(Node node) {
  const bool batch_first = node.int_attribute("layout", 0) != 0;
  const Ints steps = batch_first ? Ints{0} : Ints{kNoLabel, 0},
             all = batch_first ? Ints{0} : Ints{kNoLabel, kNoLabel, 0};
  return AxisLabels{{steps, {}, {}, {}, {0}, steps, steps}, {all, steps, steps}};
}

AxisMap quantization_axes(Node node) {
  const Value scale = node.input(1);
  if (scale.rank() < 0 || scale.rank() > 1) return std::nullopt;
  return product(*scale.shape()) == 1 ? all_axes(node) : all_but_named_axis(node);
}

constexpr auto kLayerOperators = std::to_array<Operator>({
    {{Op::Softmax}, infer_like_input, all_but_softmax_axes, softmax_kernel},
    {{Op::LogSoftmax, Op::Hardmax}, infer_like_input, all_but_softmax_axes},
    {{Op::PRelu}, infer_prelu, prelu_axes},
    {{Op::LpNormalization}, infer_like_input, all_but_named_axis},
    {{Op::LRN, Op::GroupNormalization}, infer_like_input, only_batch_axis},
    {{Op::BatchNormalization}, infer_channel_norm, batch_norm_axes},
    {{Op::InstanceNormalization}, infer_channel_norm, only_batch_axis},
    {{Op::LayerNormalization}, infer_layer_norm, layer_norm_axes, layer_norm_kernel},
    {{Op::RMSNormalization}, infer_rms_norm, layer_norm_axes},
    {{Op::Dropout}, infer_dropout, all_axes},
    {{Op::Attention}, infer_attention, attention_axes},
    {{Op::RotaryEmbedding}, infer_like_input, rotary_axes},
    {OpSet::with_trait(kRecurs), infer_recurrence, recurrence_axes},
    {{Op::QuantizeLinear}, infer_quantize, quantization_axes},
    {{Op::DequantizeLinear}, infer_dequantize, quantization_axes},
    {{Op::DynamicQuantizeLinear}, infer_dynamic_quantize, no_axes},
});

}  // namespace

void infer_rms_norm(Inference& in) { in.set_like(0, in.node.input(1).element_type()); }

std::span<const Operator> layer_operators() { return kLayerOperators; }

}  // namespace onnxtrim
