// Shape rules for the operators that ONNX Runtime's quantizers, optimisers and model builder write.
// We never fold or change them, and emit some only for that runtime as a target.
#include <array>

#include "ops/contents.h"
#include "ops/operands.h"
#include "ops/operator.h"

namespace onnxtrim {
namespace {

template <Op kStandard>
void infer_as(Inference& in) {
  entry_of(kStandard)->infer(in);
}

// Each output is like the input that is listed for it.
template <size_t... kInputs>
void infer_like_inputs(Inference& in) {
  size_t output = 0;
  (in.set_like(kInputs, {}, output++), ...);
}

template <size_t kData, size_t... kOthers>
void infer_qlinear_broadcast(Inference& in) {
  std::optional<Shape> shape = Shape();
  for (const Shape* operand : {in.shape(kData), in.shape(kOthers)...})
    shape = shape && operand != nullptr ? std::optional(in.broadcast(*shape, *operand)) : std::nullopt;
  in.set(shape, in.node.input(kData).element_type());
}

// The output's scale and zero point, then a tensor, a scale and a zero point for each part.
void infer_qlinear_concat(Inference& in) {
  std::vector<Value> parts;
  for (size_t input = 2; input < in.node.inputs().size(); input += 3) parts.push_back(in.node.input(input));
  infer_concat(in, parts);
}

// Bytes hold several elements each, along the last axis.
void infer_quantized_gather(Inference& in) {
  const Value data = in.node.input(0);
  const ElementType element = in.node.input(2).element_type();
  const auto axis = normalize_axis(in.node.int_attribute("gather_axis", 0), data.rank());
  if (!axis || in.shape(1) == nullptr || data.element_type() == ElementType::Undefined) return in.set_rank(-1, element);
  Shape shape = *in.shape();
  if (data.element_type() == ElementType::UInt8)
    shape.back() = shape.back() * floor_div(8, in.node.int_attribute("bits", 4));
  shape.insert(shape.erase(shape.begin() + *axis), in.shape(1)->begin(), in.shape(1)->end());
  in.set(shape, element);
}

void infer_qgemm(Inference& in) {
  const Dim rows = in.dim(0, in.node.int_attribute("transA", 0) != 0 ? 1 : 0);
  const Dim columns = in.dim(3, in.node.int_attribute("transB", 0) != 0 ? 0 : 1);
  in.set(Shape{rows, columns}, in.node.input(8) ? in.node.input(8).element_type() : ElementType::Float);
}

void set_last_dim(Inference& in, Dim last, size_t output = 0) {
  if (in.node.input(0).rank() < 1) return in.set_rank(-1, {}, output);
  Shape shape(in.shape()->begin(), in.shape()->end() - 1);
  shape.push_back(last);
  in.set(shape, {}, output);
}

// The forms with a norm before them also give the sum that they normalize.
void infer_matmul_n_bits(Inference& in) {
  set_last_dim(in, in.node.int_attribute("N", 0));
  in.set_like(0, {}, 1);
}

void infer_matmul_n_bits_qkv(Inference& in) {
  for (const size_t output : {0, 1, 2}) set_last_dim(in, in.node.int_attribute(output == 0 ? "Nq" : "Nkv", 0), output);
  in.set_like(0, {}, 3);
}

void infer_matmul_bnb4(Inference& in) {
  set_last_dim(in, in.node.int_attribute(in.node.int_attribute("transB", 1) != 0 ? "N" : "K", 0));
}

void infer_matmul_by_rows(Inference& in) { set_last_dim(in, in.dim(1, 0)); }
void infer_ordered_matmul(Inference& in) { in.set(matmul_shape(in, in.shape(0), in.shape(2))); }
void infer_ordered_attention(Inference& in) { set_last_dim(in, in.dim(13, 0)); }
void infer_swiglu(Inference& in) { set_last_dim(in, floor_div(in.dim(0, -1), in.node.input(1) ? 1 : 2)); }
void infer_bias_split_gelu(Inference& in) { set_last_dim(in, floor_div(in.dim(0, -1), 2)); }

void infer_bias_dropout(Inference& in) {
  in.set_like(0);
  in.set_like(0, ElementType::Bool, 1);
}

void infer_matmul_integer_to_float(Inference& in) {
  in.set(matmul_shape(in, in.shape(0), in.shape(1)), in.node.input(2).element_type());
}

void infer_fused_matmul(Inference& in) {
  const auto operand = [&](size_t input, std::string_view flag, std::string_view batch_flag) {
    Shape shape = in.shape(input) != nullptr ? *in.shape(input) : Shape();
    if (in.node.int_attribute(batch_flag, 0) != 0 && shape.size() > 2)
      std::rotate(shape.begin(), shape.begin() + 1, shape.end() - 1);
    if (in.node.int_attribute(flag, 0) != 0 && shape.size() > 1) std::swap(shape.back(), shape[shape.size() - 2]);
    return shape;
  };
  const Shape a = operand(0, "transA", "transBatchA"), b = operand(1, "transB", "transBatchB");
  in.set(matmul_shape(in, &a, &b));
}

void infer_skip_norm(Inference& in) {
  in.set_like(0);
  in.set_like(0, {}, 3);
}

template <size_t kTypedInput>
void infer_embed_norm(Inference& in) {
  const Shape shape{in.dim(0, 0), in.dim(0, 1), in.dim(2, 1)};
  in.set(shape, in.node.input(kTypedInput).element_type());
  in.set(Shape{in.dim(0, 0)}, ElementType::Int32, 1);
  in.set(shape, in.node.input(kTypedInput).element_type(), 2);
}

// A cache may share its buffer with the past, so its length is left unknown.
void set_caches(Inference& in, Dim heads) {
  for (const size_t output : {1, 2}) in.set(Shape{in.dim(0, 0), heads, Dim::unknown(), Dim::unknown()}, {}, output);
}

// One matrix projects to queries, keys and values.
Dim projected_value_size(const Inference& in) {
  const Ints sizes = in.node.ints_attribute("qkv_hidden_sizes");
  return sizes.size() == 3 ? Dim(sizes[2]) : floor_div(in.dim(1, 1), 3);
}

template <size_t kTypedInput>
void infer_projecting_attention(Inference& in) {
  const ElementType element = in.node.input(kTypedInput).element_type();
  in.set(Shape{in.dim(0, 0), in.dim(0, 1), projected_value_size(in)}, element);
  in.set_rank(5, element, 1);
}

// The packed operators have one axis of tokens for the batch and the sequence.
void infer_packed_attention(Inference& in) { in.set(Shape{in.dim(0, 0), projected_value_size(in)}); }

void infer_packed_multi_head_attention(Inference& in) {
  in.set(Shape{in.dim(0, 0), in.node.input(2) ? in.dim(2, 1) : in.dim(0, 1) * in.dim(0, 3)});
}

void infer_remove_padding(Inference& in) {
  in.set(Shape{Dim::unknown(), in.dim(0, 2)});
  in.set(Shape{in.dim(0, 0), in.dim(0, 1)}, ElementType::Int32, 1);
  in.set(Shape{in.dim(0, 0) + 1}, ElementType::Int32, 2);
  in.set(Shape{1}, ElementType::Int32, 3);
}

void infer_restore_padding(Inference& in) { in.set(Shape{in.dim(1, 0), in.dim(1, 1), in.dim(0, 1)}); }

void infer_position_bias(Inference& in) {
  in.set(Shape{1, in.dim(0, 1), single_element(in.node.input(1)), single_element(in.node.input(2))});
}

void infer_gated_position_bias(Inference& in) {
  in.set(Shape{in.dim(in.node.input(6) ? 6 : 0, 0), in.dim(2, 1), in.dim(2, 2), in.dim(2, 3)});
}

void infer_multi_head_attention(Inference& in) {
  const int64_t value_rank = in.node.input(2).rank();
  Dim hidden = Dim::unknown();
  if (value_rank == 3) hidden = in.dim(2, 2);
  if (value_rank == 4) hidden = in.dim(2, 1) * in.dim(2, 3);
  in.set(Shape{in.dim(0, 0), in.dim(0, 1), hidden});
  set_caches(in, in.node.int_attribute("num_heads", 0));
  const bool appends = in.node.op_type() == "MultiHeadAttention" && value_rank == 3 && !in.node.input(8);
  if (!appends || !in.node.input(6)) return;
  for (const size_t output : {1, 2})
    in.set(Shape{in.dim(0, 0), in.dim(6, 1), in.dim(6, 2) + in.dim(1, 1), in.dim(6, 3)}, {}, output);
}

// Without a key, the query holds all three.
Dim grouped_query_size(const Inference& in) {
  const Dim heads = in.node.int_attribute("num_heads", 0), kv_heads = in.node.int_attribute("kv_num_heads", 0);
  return in.node.input(1) ? in.dim(0, -1) : floor_div(in.dim(0, -1), heads + kv_heads * 2) * heads;
}

void infer_group_query_attention(Inference& in) {
  in.set(Shape{in.dim(0, 0), in.dim(0, 1), grouped_query_size(in)});
  if (in.node.input(3).element_type() == in.node.input(0).element_type())
    set_caches(in, in.node.int_attribute("kv_num_heads", 0));
}

void infer_paged_attention(Inference& in) {
  infer_like_inputs<0, 3, 4>(in);
  const bool is_latent = in.node.string_attribute("kv_cache_layout", "SEPARATE") != "SEPARATE";
  set_last_dim(in, is_latent ? Dim::unknown() : grouped_query_size(in));
}

// A recurrent state keeps its shape. Without an initial one, nothing is said about the final one.
void infer_linear_attention(Inference& in) {
  infer_like_inputs<0, 3>(in);
  const Dim heads = in.node.int_attribute("q_num_heads", 0), kv_heads = in.node.int_attribute("kv_num_heads", 0);
  set_last_dim(in, floor_div(in.dim(2, 2), kv_heads) * max(heads, kv_heads));
}

void infer_gated_delta_net(Inference& in) {
  infer_like_inputs<2, 6>(in);
  if (in.node.input(2) || in.node.input(0).rank() < 1) return;
  // The query holds all three, and only the state tells their heads.
  Shape shape = *in.shape();
  shape.back() = in.dim(6, 1);
  shape.push_back(in.dim(6, 2));
  in.set(shape);
}

void infer_causal_conv(Inference& in) {
  infer_like_inputs<0, 3>(in);
  if (const int64_t channels = in.node.int_attribute("input_channels", 0); channels > 0) set_last_dim(in, channels);
}

// Like LSTM, but its weights are transposed.
void infer_quantized_lstm(Inference& in) {
  const Dim directions = in.dim(2, 0), batch = in.dim(0, 1), hidden = in.dim(2, 1);
  in.set(Shape{in.dim(0, 0), directions, batch, hidden});
  for (const size_t output : {1, 2}) in.set(Shape{directions, batch, hidden}, {}, output);
}

void infer_search(Inference& in) { in.set(Shape{in.dim(0, 0), single_element(in.node.input(1))}, ElementType::Int32); }

void infer_beam_search(Inference& in) {
  const Dim count = single_element(in.node.input(4));
  in.set(Shape{in.dim(0, 0), count, single_element(in.node.input(1))}, ElementType::Int32);
}

void infer_unfold(Inference& in) {
  const int64_t size = in.node.int_attribute("size", 0), step = in.node.int_attribute("step", 1);
  const auto axis = normalize_axis(in.node.int_attribute("dim", -1), in.node.input(0).rank());
  if (!axis || step < 1) return in.set_rank(-1);
  Shape shape = *in.shape();
  shape[*axis] = floor_div(shape[*axis] - size, step) + 1;
  shape.emplace_back(size);
  in.set(shape);
}

void infer_time_warping(Inference& in) { in.set(Shape{2, Dim::unknown()}, ElementType::Int32); }

// The blocked layout rounds the channels up to a multiple of the processor's vector width.
void infer_reorder_input(Inference& in) {
  const int64_t height = in.node.int_attribute("channels_last", 0) != 0 ? 1 : 2;
  if (in.node.input(0).rank() != 4) return in.set_rank(in.node.input(0).rank());
  in.set(Shape{in.dim(0, 0), Dim::unknown(), in.dim(0, height), in.dim(0, height + 1)});
}

void infer_reorder_output(Inference& in) {
  if (in.node.input(0).rank() < 2) return in.set_rank(-1);
  Shape shape = *in.shape();
  shape[1] = in.node.int_attribute("channels", 0);
  if (in.node.int_attribute("channels_last", 0) != 0) std::rotate(shape.begin() + 1, shape.begin() + 2, shape.end());
  in.set(shape);
}

void infer_blocked_upsample(Inference& in) {
  const Ints scales = in.node.ints_attribute("scales");
  if (in.node.input(0).rank() != std::ssize(scales)) return in.set_rank(-1);
  Shape shape = *in.shape();
  for (size_t axis = 0; axis < shape.size(); ++axis) shape[axis] = shape[axis] * scales[axis];
  in.set(shape);
}

// It copies between devices, and may copy a sequence.
void infer_copy(Inference& in) {
  if (in.node.input(0) && !in.results.empty()) in.results[0] = in.node.input(0)->type;
}

struct NamedRule {
  std::string_view op_type;
  ShapeRule infer;
};

constexpr auto kMicrosoftRules = std::to_array<NamedRule>({
    {"Attention", infer_projecting_attention<0>},
    {"BeamSearch", infer_beam_search},
    {"BiasAdd", infer_like_input},
    {"BiasDropout", infer_bias_dropout},
    {"BiasGelu", infer_like_input},
    {"BiasSoftmax", infer_like_input},
    {"BiasSplitGelu", infer_bias_split_gelu},
    {"BranchwiseRMSNorm", infer_like_input},
    {"CausalConvWithState", infer_causal_conv},
    {"DecoderMaskedMultiHeadAttention", infer_multi_head_attention},
    {"DecoderMaskedSelfAttention", infer_projecting_attention<0>},
    {"DequantizeLinear", infer_as<Op::DequantizeLinear>},
    {"DynamicQuantizeLSTM", infer_quantized_lstm},
    {"DynamicQuantizeMatMul", infer_as<Op::MatMul>},
    {"DynamicTimeWarping", infer_time_warping},
    {"EmbedLayerNormalization", infer_embed_norm<2>},
    {"FastGelu", infer_like_input},
    {"FusedConv", infer_as<Op::Conv>},
    {"FusedGemm", infer_as<Op::Gemm>},
    {"FusedMatMul", infer_fused_matmul},
    {"FusedMatMulActivation", infer_fused_matmul},
    {"GatedAdd", infer_like_input},
    {"GatedDeltaNet", infer_gated_delta_net},
    {"GatedRMSNorm", infer_like_input},
    {"GatedRelativePositionBias", infer_gated_position_bias},
    {"GatherBlockQuantized", infer_quantized_gather},
    {"Gelu", infer_like_input},
    {"GemmFastGelu", infer_as<Op::MatMul>},
    {"GemmaRotaryEmbedding", infer_like_inputs<1, 3>},
    {"GreedySearch", infer_search},
    {"GroupNorm", infer_like_input},
    {"GroupQueryAttention", infer_group_query_attention},
    {"LinearAttention", infer_linear_attention},
    {"LinearAttentionGate", infer_like_inputs<0, 0>},
    {"LongformerAttention", infer_like_input},
    {"MRotaryEmbedding", infer_like_input},
    {"MatMulBlockQuantizedFp4Weight", infer_matmul_by_rows},
    {"MatMulBlockQuantizedFp8Weight", infer_matmul_by_rows},
    {"MatMulBnb4", infer_matmul_bnb4},
    {"MatMulIntegerToFloat", infer_matmul_integer_to_float},
    {"MatMulNBits", infer_matmul_n_bits},
    {"MatMulNBitsMlp", infer_matmul_n_bits},
    {"MatMulNBitsQkv", infer_matmul_n_bits_qkv},
    {"MoE", infer_like_input},
    {"MultiHeadAttention", infer_multi_head_attention},
    {"NhwcConv", infer_as<Op::Conv>},
    {"NhwcFusedConv", infer_as<Op::Conv>},
    {"NhwcMaxPool", infer_pool},
    {"PackedAttention", infer_packed_attention},
    {"PackedMultiHeadAttention", infer_packed_multi_head_attention},
    {"PagedAttention", infer_paged_attention},
    {"QAttention", infer_projecting_attention<2>},
    {"QEmbedLayerNormalization", infer_embed_norm<8>},
    {"QGemm", infer_qgemm},
    {"QLinearAdd", infer_qlinear_broadcast<0, 3>},
    {"QLinearAveragePool", infer_pool},
    {"QLinearConcat", infer_qlinear_concat},
    {"QLinearConv", infer_as<Op::Conv>},
    {"QLinearGlobalAveragePool", infer_global_pool},
    {"QLinearLeakyRelu", infer_like_input},
    {"QLinearMul", infer_qlinear_broadcast<0, 3>},
    {"QLinearSigmoid", infer_like_input},
    {"QLinearSoftmax", infer_like_input},
    {"QLinearWhere", infer_qlinear_broadcast<1, 4, 0>},
    {"QMoE", infer_like_input},
    {"QOrderedAttention", infer_ordered_attention},
    {"QOrderedGelu", infer_like_input},
    {"QOrderedLayerNormalization", infer_like_input},
    {"QOrderedMatMul", infer_ordered_matmul},
    {"QuantizeLinear", infer_as<Op::QuantizeLinear>},
    {"QuickGelu", infer_like_input},
    {"RelativePositionBias", infer_position_bias},
    {"RemovePadding", infer_remove_padding},
    {"RestorePadding", infer_restore_padding},
    {"RotaryEmbedding", infer_like_input},
    {"Sampling", infer_search},
    {"ScaledSiLU", infer_like_input},
    {"SkipGroupNorm", infer_like_inputs<0, 0>},
    {"SkipLayerNormalization", infer_skip_norm},
    {"SkipSimplifiedLayerNormalization", infer_skip_norm},
    {"SparseAttention", infer_group_query_attention},
    {"SwiGLU", infer_swiglu},
    {"TransposeMatMul", infer_fused_matmul},
    {"UnfoldTensor", infer_unfold},
    {"VarlenCausalConvWithState", infer_like_inputs<0, 4>},
    {"WhisperBeamSearch", infer_beam_search},
});

constexpr auto kBlockedLayoutRules = std::to_array<NamedRule>({
    {"AveragePool", infer_pool},
    {"Conv", infer_as<Op::Conv>},
    {"GlobalAveragePool", infer_global_pool},
    {"GlobalMaxPool", infer_global_pool},
    {"MaxPool", infer_pool},
    {"ReorderInput", infer_reorder_input},
    {"ReorderOutput", infer_reorder_output},
    {"Upsample", infer_blocked_upsample},
});

// ONNX Runtime has LayerNormalization also in opsets that lack it.
constexpr auto kDefaultDomainRules = std::to_array<NamedRule>({
    {"LayerNormalization", infer_rms_norm},
    {"MemcpyFromHost", infer_copy},
    {"MemcpyToHost", infer_copy},
    {"SimplifiedLayerNormalization", infer_rms_norm},
});

std::span<const NamedRule> rules_of(std::string_view domain) {
  if (domain == "com.microsoft") return kMicrosoftRules;
  if (domain == "com.microsoft.nchwc") return kBlockedLayoutRules;
  if (domain.empty()) return kDefaultDomainRules;
  return {};
}

}  // namespace

ShapeRule runtime_shape_rule(Node node) {
  const std::span<const NamedRule> rules = rules_of(node->domain);
  const auto found = std::ranges::find(rules, node.op_type(), &NamedRule::op_type);
  return found != rules.end() ? found->infer : nullptr;
}

}  // namespace onnxtrim
