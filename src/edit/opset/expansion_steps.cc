// Operators that a lower opset lacks, written out in parts.
#include <array>

#include "edit/opset/steps.h"
#include "rules/lowering/definitions.h"
#include "rules/weights/einsum_product.h"

namespace onnxtrim {
namespace {

void expand(OpsetAdapter& at) { at.expand(); }

void expand_unless_it_fits(OpsetAdapter& at) {
  if (at.schema_mismatch()) at.expand();
}

void expand_einsum(OpsetAdapter& at) { at.try_rule(replace_einsum_with_matmul); }

void spread_over_channels(OpsetAdapter& at) {
  const Values weights = emit_channel_weights(at.rw, at.node);
  at.set_input(1, weights[0]);
  at.set_input(2, weights[1]);
}

constexpr auto kExpansionSteps = std::to_array<OpsetStep>({
    {"Celu", 12, nullptr, expand},
    {"Einsum", 12, nullptr, expand_einsum},
    {"GreaterOrEqual LessOrEqual", 12, nullptr, expand_unless_it_fits},
    {"NegativeLogLikelihoodLoss SoftmaxCrossEntropyLoss", 12, nullptr, expand_unless_it_fits},
    {"HardSwish", 14, nullptr, expand_unless_it_fits},
    {"Trilu", 14, nullptr, expand},
    {"BlackmanWindow HammingWindow HannWindow", 17, nullptr, expand_unless_it_fits},
    {"LayerNormalization", 17, nullptr, expand},
    {"CenterCropPad Mish", 18, nullptr, expand_unless_it_fits},
    {"GroupNormalization", 18, nullptr, expand},
    {"AffineGrid", 20, nullptr, expand_unless_it_fits},
    {"Gelu", 20, nullptr, expand},
    {"GroupNormalization", 21, spread_over_channels, expand},
    {"Attention RotaryEmbedding", 23, nullptr, expand_unless_it_fits},
    {"RMSNormalization", 23, nullptr, expand},
    {"Attention Swish", 24, nullptr, expand_unless_it_fits},
    {"Attention", 25, nullptr, expand_unless_it_fits},
    {"CausalConvWithState LinearAttention", 27, nullptr, expand_unless_it_fits},
    {"SpaceToDepth SwiGLU", 28, nullptr, expand_unless_it_fits},
    {"CausalConvWithState GeGLU GroupedMatMul LinearAttention LogCumSumExp Pack Unpack", 29, nullptr,
     expand_unless_it_fits},
    {"MeanVarianceNormalization", 29, nullptr, expand},
});

}  // namespace

std::span<const OpsetStep> expansion_steps() { return kExpansionSteps; }

}  // namespace onnxtrim
