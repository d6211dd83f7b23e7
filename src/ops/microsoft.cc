// Shape rules for ONNX Runtime's common com.microsoft operators. We never fold, change or emit them.
#include <array>

#include "ops/operator.h"

namespace onnxtrim {
namespace {

void infer_qlinear_binary(Inference& in) {
  const bool known = in.shape() != nullptr && in.shape(3) != nullptr;
  in.set(known ? std::optional(in.broadcast(*in.shape(), *in.shape(3))) : std::nullopt);
}

// The output's scale and zero point, then a tensor, a scale and a zero point for each part.
void infer_qlinear_concat(Inference& in) {
  std::vector<Value> parts;
  for (size_t input = 2; input < in.node.inputs().size(); input += 3) parts.push_back(in.node.input(input));
  infer_concat(in, parts);
}

template <ShapeRule InferChannelsFirst>
void infer_qlinear_pool(Inference& in) {
  if (in.node.int_attribute("channels_last", 0) != 0) return in.set_rank(in.node.input(0).rank());
  InferChannelsFirst(in);
}

void infer_qgemm(Inference& in) {
  const Dim rows = in.dim(0, in.node.int_attribute("transA", 0) != 0 ? 1 : 0);
  const Dim columns = in.dim(3, in.node.int_attribute("transB", 0) != 0 ? 0 : 1);
  in.set(Shape{rows, columns}, in.node.input(8) ? in.node.input(8).element_type() : ElementType::Float);
}

void set_last_dim(Inference& in, Dim last) {
  if (in.node.input(0).rank() < 1) return in.set_rank(-1);
  Shape shape(in.shape()->begin(), in.shape()->end() - 1);
  shape.push_back(last);
  in.set(shape);
}

void infer_matmul_n_bits(Inference& in) { set_last_dim(in, in.node.int_attribute("N", 0)); }
void infer_bias_split_gelu(Inference& in) { set_last_dim(in, floor_div(in.dim(0, -1), 2)); }

void infer_dynamic_quantize_matmul(Inference& in) { in.set(matmul_shape(in, in.shape(0), in.shape(1))); }

void infer_matmul_integer_to_float(Inference& in) {
  in.set(matmul_shape(in, in.shape(0), in.shape(1)), in.node.input(2).element_type());
}

void infer_fused_matmul(Inference& in) {
  const auto operand = [&](size_t input, std::string_view flag) {
    Shape shape = in.shape(input) != nullptr ? *in.shape(input) : Shape();
    if (in.node.int_attribute(flag, 0) != 0 && shape.size() > 1) std::swap(shape.back(), shape[shape.size() - 2]);
    return shape;
  };
  if (in.node.int_attribute("transBatchA", 0) != 0 || in.node.int_attribute("transBatchB", 0) != 0)
    return in.set_rank(-1);
  const Shape a = operand(0, "transA"), b = operand(1, "transB");
  in.set(matmul_shape(in, &a, &b));
}

void infer_skip_norm(Inference& in) {
  in.set_like(0);
  in.set_like(0, {}, 3);
}

void infer_embed_norm(Inference& in) {
  const Shape shape{in.dim(0, 0), in.dim(0, 1), in.dim(2, 1)};
  in.set(shape, in.node.input(2).element_type());
  in.set(Shape{in.dim(0, 0)}, ElementType::Int32, 1);
  in.set(shape, in.node.input(2).element_type(), 2);
}

// A cache may share its buffer with the past, so its length is left unknown.
void set_caches(Inference& in, Dim heads) {
  for (const size_t output : {1, 2}) in.set(Shape{in.dim(0, 0), heads, Dim::unknown(), Dim::unknown()}, {}, output);
}

void infer_packed_attention(Inference& in) {
  const Ints sizes = in.node.ints_attribute("qkv_hidden_sizes");
  in.set(Shape{in.dim(0, 0), in.dim(0, 1), sizes.size() == 3 ? Dim(sizes[2]) : floor_div(in.dim(1, 1), 3)});
  in.set_rank(5, {}, 1);
}

void infer_multi_head_attention(Inference& in) {
  const int64_t value_rank = in.node.input(2).rank();
  Dim hidden = Dim::unknown();
  if (value_rank == 3) hidden = in.dim(2, 2);
  if (value_rank == 4) hidden = in.dim(2, 1) * in.dim(2, 3);
  in.set(Shape{in.dim(0, 0), in.dim(0, 1), hidden});
  set_caches(in, in.node.int_attribute("num_heads", 0));
}

void infer_group_query_attention(Inference& in) {
  const Dim heads = in.node.int_attribute("num_heads", 0), kv_heads = in.node.int_attribute("kv_num_heads", 0);
  // Without a key, the query holds all three.
  const Dim hidden = in.node.input(1) ? in.dim(0, 2) : floor_div(in.dim(0, 2), heads + kv_heads * 2) * heads;
  in.set(Shape{in.dim(0, 0), in.dim(0, 1), hidden});
  if (in.node.input(3).element_type() == in.node.input(0).element_type()) set_caches(in, kv_heads);
}

// Like LSTM, but its weights are transposed.
void infer_quantized_lstm(Inference& in) {
  const Dim directions = in.dim(2, 0), batch = in.dim(0, 1), hidden = in.dim(2, 1);
  in.set(Shape{in.dim(0, 0), directions, batch, hidden});
  for (const size_t output : {1, 2}) in.set(Shape{directions, batch, hidden}, {}, output);
}

struct NamedRule {
  std::string_view op_type;
  ShapeRule infer;
};

constexpr auto kRules = std::to_array<NamedRule>({
    {"Attention", infer_packed_attention},
    {"BiasAdd", infer_like_input},
    {"BiasGelu", infer_like_input},
    {"BiasSoftmax", infer_like_input},
    {"BiasSplitGelu", infer_bias_split_gelu},
    {"DynamicQuantizeLSTM", infer_quantized_lstm},
    {"DynamicQuantizeMatMul", infer_dynamic_quantize_matmul},
    {"EmbedLayerNormalization", infer_embed_norm},
    {"FastGelu", infer_like_input},
    {"FusedMatMul", infer_fused_matmul},
    {"Gelu", infer_like_input},
    {"GroupNorm", infer_like_input},
    {"GroupQueryAttention", infer_group_query_attention},
    {"MatMulIntegerToFloat", infer_matmul_integer_to_float},
    {"MatMulNBits", infer_matmul_n_bits},
    {"MultiHeadAttention", infer_multi_head_attention},
    {"QGemm", infer_qgemm},
    {"QLinearAdd", infer_qlinear_binary},
    {"QLinearAveragePool", infer_qlinear_pool<infer_pool>},
    {"QLinearConcat", infer_qlinear_concat},
    {"QLinearGlobalAveragePool", infer_qlinear_pool<infer_global_pool>},
    {"QLinearLeakyRelu", infer_like_input},
    {"QLinearMul", infer_qlinear_binary},
    {"QLinearSigmoid", infer_like_input},
    {"QLinearSoftmax", infer_like_input},
    {"QuickGelu", infer_like_input},
    {"RotaryEmbedding", infer_like_input},
    {"SkipLayerNormalization", infer_skip_norm},
    {"SkipSimplifiedLayerNormalization", infer_skip_norm},
});

}  // namespace

ShapeRule runtime_shape_rule(Node node) {
  // These two live in the default domain, the first one in opsets that do not have it yet.
  const bool is_norm = node.op_type() == "LayerNormalization" || node.op_type() == "SimplifiedLayerNormalization";
  if (node->domain.empty() && is_norm && node.outputs().size() == 1) return infer_rms_norm;
  const auto* found = std::ranges::find(kRules, node.op_type(), &NamedRule::op_type);
  return node->domain == "com.microsoft" && found != kRules.end() ? found->infer : nullptr;
}

}  // namespace onnxtrim
