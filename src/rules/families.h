#pragma once

#include <span>

#include "rewrite/rule.h"

// Each family's table, defined in the file of its name.
namespace onnxtrim {

std::span<const Rule> activation_lowerings();
std::span<const Rule> activation_rules();
std::span<const Rule> affine_rules();
std::span<const Rule> arithmetic_lowerings();
std::span<const Rule> attention_bias_rules();
std::span<const Rule> attention_rules();
std::span<const Rule> branch_rules();
std::span<const Rule> broadcast_rules();
std::span<const Rule> cast_rules();
std::span<const Rule> clamp_rules();
std::span<const Rule> concat_rules();
std::span<const Rule> conv_rules();
std::span<const Rule> counting_rules();
std::span<const Rule> definition_lowerings();
std::span<const Rule> einsum_product_rules();
std::span<const Rule> grid_sample_lowerings();
std::span<const Rule> identities_rules();
std::span<const Rule> gather_rules();
std::span<const Rule> gemm_rules();
std::span<const Rule> label_encoder_rules();
std::span<const Rule> layer_lowerings();
std::span<const Rule> logic_rules();
std::span<const Rule> lookup_rules();
std::span<const Rule> loop_rules();
std::span<const Rule> move_lowerings();
std::span<const Rule> mask_lowerings();
std::span<const Rule> moving_views_rules();
std::span<const Rule> multi_head_attention_rules();
std::span<const Rule> narrowing_lowerings();
std::span<const Rule> no_op_rules();
std::span<const Rule> non_zero_rules();
std::span<const Rule> norm_rules();
std::span<const Rule> pad_rules();
std::span<const Rule> quantization_rules();
std::span<const Rule> rank_lowerings();
std::span<const Rule> quantized_lowerings();
std::span<const Rule> rectifier_rules();
std::span<const Rule> recurrence_lowerings();
std::span<const Rule> recurrence_rules();
std::span<const Rule> reduction_lowerings();
std::span<const Rule> scatter_lowerings();
std::span<const Rule> image_lowerings();
std::span<const Rule> reduction_rules();
std::span<const Rule> residual_stream_rules();
std::span<const Rule> rotary_rules();
std::span<const Rule> row_gather_rules();
std::span<const Rule> runtime_speed_rules();
std::span<const Rule> scale_rules();
std::span<const Rule> scan_output_rules();
std::span<const Rule> scatter_rules();
std::span<const Rule> sequence_rules();
std::span<const Rule> size_operand_rules();
std::span<const Rule> slice_rules();
std::span<const Rule> resampling_rules();
std::span<const Rule> split_views_rules();
std::span<const Rule> tidying_rules();
std::span<const Rule> unroll_rules();
std::span<const Rule> view_chain_rules();

}  // namespace onnxtrim
