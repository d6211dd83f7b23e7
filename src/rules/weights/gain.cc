// What a gain in the weights does to the tools that come next. With one scale per tensor, a quantizer's step follows
// the largest weight. A channel whose gain is a tenth of that weight's then has a step ten times as coarse as before.
#include "rules/weights/gain.h"

#include <algorithm>
#include <cmath>

#include "tensor/chunks.h"
#include "tensor/numbers.h"

namespace onnxtrim {
namespace {

constexpr int64_t kSampledWeights = 64;
// Gains further apart are harmless only if the weights happen to be as uneven the other way, so many are not read.
constexpr double kHopelessSpread = 2;
constexpr std::string_view kSpreadsWeights = "the gain would spread the weights, so that int8 loses small channels";

// Whether the first weights show that, times this gain, the largest is no subnormal in float16.
bool sample_stays_normal(const Tensor& weights, double gain) {
  if (weights.range() == nullptr) return false;
  const int64_t count = std::min(kSampledWeights, weights.count());
  const Tensor sample(weights.type(), {count}, load_chunk(weights, 0, count));
  return largest_of(sample) * gain >= float_format(ElementType::Float16).smallest_normal;
}

}  // namespace

std::string_view harm_of_gain(const Rewriter& rw, const Layer& layer, const ChannelMap& map, Channels side) {
  // A normalization's weights are a gain already.
  if (!rw.spares_next_tool() || !map.scales() || layer.weights().rank() < 2) return {};
  double least = HUGE_VAL, greatest = 0;
  for (const ChannelTerm term : map.terms) {
    if (term.scale != 0) least = std::min(least, std::fabs(term.scale));
    greatest = std::max(greatest, std::fabs(term.scale));
  }
  const Tensor weights = layer.weights().constant();
  const bool is_even = greatest <= least * kMostWidening;
  if (greatest == 0 || (is_even && greatest <= 1 && sample_stays_normal(weights, least))) return {};
  if (greatest > least * kHopelessSpread && weights.count() > kChunkElements) return kSpreadsWeights;

  const std::vector<double> sizes = largest_magnitudes(weights.with_dims(layer.view()), layer.channel_dims(side));
  double before = 0, after = 0;
  for (int64_t channel = 0; channel < std::ssize(sizes); ++channel) {
    before = std::max(before, sizes[channel]);
    after = std::max(after, sizes[channel] * std::fabs(map.at(channel).scale));
  }
  if (after > before * least * kMostWidening) return kSpreadsWeights;
  const FloatFormat half = float_format(ElementType::Float16);
  const auto fits_half = [&](double size) { return half.smallest_normal <= size && size <= half.largest; };
  return fits_half(before) && !fits_half(after) ? "the weights would leave float16's range" : "";
}

}  // namespace onnxtrim
