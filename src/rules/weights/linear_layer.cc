#include "rules/weights/linear_layer.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "ops/contents.h"
#include "rewrite/emit.h"
#include "rules/matching.h"
#include "rules/weights/fused_by_runtimes.h"
#include "rules/weights/gain.h"
#include "tensor/chunks.h"
#include "tensor/numbers.h"

namespace onnxtrim {
namespace {

constexpr size_t kBiasSlot = 2;
constexpr size_t kMeanSlot = 3;

std::optional<Layer> convolution_layer(Node node, const Ints& dims) {
  const int64_t groups = node.int_attribute("group", 1), rank = std::ssize(dims);
  if (rank < 3 || groups < 1 || dims[0] % groups != 0) return std::nullopt;
  Layer layer{.node = node, .groups = groups, .outputs = dims[0] / groups, .inputs = dims[1]};
  layer.taps = node.input(1).constant().count() / dims[0] / dims[1];
  layer.outputs_first = node.is(Op::Conv);
  if (!layer.outputs_first) std::swap(layer.outputs, layer.inputs);
  layer.output_axis = layer.input_axis = 1 - rank;
  return layer;
}

std::optional<Layer> matrix_layer(Node node, size_t weight_slot, const Ints& dims) {
  if (dims.size() != 2) return std::nullopt;
  Layer layer{.node = node, .weight_slot = weight_slot, .has_bias_slot = node.is(Op::Gemm)};
  const bool is_on_left = node.is(Op::MatMul) && weight_slot == 0;
  if (is_on_left && layer.data().rank() < 2) return std::nullopt;
  layer.outputs_first = is_on_left || node.int_attribute("transB", 0) != 0;
  layer.outputs = dims[layer.outputs_first ? 0 : 1];
  layer.inputs = dims[layer.outputs_first ? 1 : 0];
  layer.output_axis = is_on_left ? -2 : -1;
  layer.input_axis = is_on_left || node.int_attribute("transA", 0) != 0 ? -2 : -1;
  return layer;
}

std::optional<Layer> norm_layer(Node node, const Ints& dims, int64_t axis) {
  if (dims.size() != 1 || axis >= 0) return std::nullopt;
  Layer layer{.node = node, .has_bias_slot = !node.is(Op::RMSNormalization), .groups = dims[0]};
  layer.output_axis = layer.input_axis = axis;
  return layer;
}

// One number for each of `count` channels.
Tensor spread(const ChannelMap& map, double ChannelTerm::* part, int64_t count) {
  std::vector<double> numbers(count);
  for (int64_t channel = 0; channel < count; ++channel) numbers[channel] = map.at(channel).*part;
  return number_tensor(numbers, {count}, ElementType::Double);
}

bool scale_channels(Rewriter& rw, const Layer& layer, const ChannelMap& map, Channels channels) {
  if (!map.scales()) return true;
  const Ints dims = layer.channel_dims(channels);
  const Tensor factors = spread(map, &ChannelTerm::scale, dims[0] * dims[1] * dims[2]).with_dims(dims);
  return rw.draft(layer.node).set_input(layer.weight_slot, scale_weights(rw, layer.weights(), layer.view(), factors));
}

// What the bias operand adds to the result.
Tensor bias_of(const Layer& layer) {
  const Value bias = layer.node.input(kBiasSlot);
  if (!bias) return scalar_tensor(ElementType::Double, 0);
  const double beta = layer.node.float_attribute("beta", 1);
  return compute(Binary::Mul, coefficients_of(bias), scalar_tensor(ElementType::Double, beta));
}

bool set_bias(Rewriter& rw, const Layer& layer, const Tensor& bias) {
  Attributes& attributes = rw.draft(layer.node).attributes;
  attributes = without_attribute(attributes, "beta");
  return rw.draft(layer.node).set_input(kBiasSlot, store_shift(rw, bias, layer.weights().element_type()));
}

bool has_usable_bias(const Layer& layer) {
  const Value bias = layer.node.input(kBiasSlot);
  return !bias || bias.is_constant();
}

// One number for each output channel, shaped to be added to the result.
Tensor along_outputs(const Layer& layer, const Tensor& numbers) {
  Ints dims(-layer.output_axis, 1);
  dims[0] = numbers.count();
  return numbers.with_dims(dims);
}

// Whether terms of this size may cancel in the layer's result.
bool may_cancel_in(const Layer& layer, double size) {
  return may_cancel(size * gain_after(layer.node.output()), layer.weights().element_type());
}

// What the layer, without its bias, makes of an input that is the map's shift everywhere. The layer would have to
// cancel that against its response to the data, so the result is null if it or its terms are large.
Tensor response_to_shift(const Layer& layer, const ChannelMap& map) {
  const Tensor weights = layer.weights().constant();
  const Ints view = layer.view();
  const double alpha = layer.node.float_attribute("alpha", 1);
  std::vector<double> sums(layer.groups * layer.outputs), squares(sums.size());
  std::vector<double> shifts(layer.groups * layer.inputs * layer.taps);
  for (int64_t index = 0; index < std::ssize(shifts); ++index) shifts[index] = alpha * map.at(index / layer.taps).shift;
  const auto add_terms = [&](int64_t output, int64_t input, std::span<const double> run) {
    double sum = sums[output], square = squares[output];
    for (size_t index = 0; index < run.size(); ++index) {
      const double term = shifts[(input * layer.taps) + index] * run[index];
      sum += term;
      square += term * term;
    }
    sums[output] = sum;
    squares[output] = square;
  };
  // A row has the weights of one output if outputs come first, and else those of one input.
  const int64_t rows = layer.groups * view[1], length = view[2] * layer.taps;
  const int64_t rows_at_once = comes_in_chunks(weights) ? std::max<int64_t>(kChunkElements / length, 1) : rows;
  Bytes chunk;
  for (int64_t row = 0; row < rows; ++row) {
    if (row % rows_at_once == 0) {
      const Bytes stored = load_chunk(weights, row * length, std::min(rows_at_once, rows - row) * length);
      chunk = convert(stored, weights.type(), ElementType::Double).value();
    }
    const auto numbers = chunk.view<double>().subspan(row % rows_at_once * length, length);
    const int64_t across = row / view[1] * view[2];
    if (layer.outputs_first) add_terms(row, across, numbers);
    for (int64_t column = 0; !layer.outputs_first && column < view[2]; ++column)
      add_terms(across + column, row, numbers.subspan(column * layer.taps, layer.taps));
  }
  const Tensor response = doubles(sums, {std::ssize(sums)});
  return may_cancel_in(layer, std::max(largest_of(response), std::sqrt(std::ranges::max(squares)))) ? Tensor()
                                                                                                    : response;
}

bool reads_only_its_input(Node conv) {
  const auto window = window_of(conv);
  return window && (window->pads_by_input_size() ? all_are(window->kernel, 1) : all_are(window->pads, 0));
}

// (x * a + b - mean) * g = (x - (mean - b) / a) * (g * a)
bool move_mean(Rewriter& rw, const Layer& layer, const ChannelMap& map) {
  const Value mean = layer.node.input(kMeanSlot);
  const Tensor shift = spread(map, &ChannelTerm::shift, layer.groups);
  if (map.shifts()) {
    // Runtimes compute x * g - mean * g.
    const auto own = channel_map_of(layer.node);
    const Tensor response =
        own ? compute(Binary::Mul, shift, spread(*own, &ChannelTerm::scale, layer.groups)) : Tensor();
    if (may_cancel_in(layer, largest_of(response))) return false;
  }
  const Tensor shifted = compute(Binary::Sub, coefficients_of(mean), shift);
  const Tensor moved = compute(Binary::Div, shifted, spread(map, &ChannelTerm::scale, layer.groups));
  return moved && rw.draft(layer.node).set_input(kMeanSlot, store_shift(rw, moved, mean.element_type()));
}

Outcome commit_without(Rewriter& rw, Node step) {
  rw.draft(step).stand_in = affine_input(step);
  return rw.commit();
}

}  // namespace

std::optional<Layer> layer_of(Node node) {
  const bool is_on_left = node.is(Op::Gather) || (node.is(Op::MatMul) && !node.input(1).is_constant());
  const size_t weight_slot = is_on_left ? 0 : 1;
  const Tensor weights = node.input(weight_slot).constant();
  if (weights.count() == 0 || !is_float(weights.type()) || !node.input(1 - weight_slot) || node.outputs().size() != 1)
    return std::nullopt;
  switch (node.op()) {
    case Op::Conv:
    case Op::ConvTranspose: return convolution_layer(node, weights.dims());
    case Op::Gemm:
    case Op::MatMul: return matrix_layer(node, weight_slot, weights.dims());
    case Op::Gather: return axis_of(node) == 0 ? matrix_layer(node, weight_slot, weights.dims()) : std::nullopt;
    case Op::LayerNormalization:
    case Op::RMSNormalization: return norm_layer(node, weights.dims(), -1);
    case Op::BatchNormalization:
      if (!affine_input(node)) return std::nullopt;
      [[fallthrough]];
    case Op::InstanceNormalization:
    case Op::GroupNormalization: return norm_layer(node, weights.dims(), 1 - node.input(0).rank());
    default: return std::nullopt;
  }
}

Ints Layer::channel_dims(Channels side) const {
  const bool of_outputs = side == Channels::Outputs;
  Ints dims = {groups, 1, 1, 1};
  dims[of_outputs == outputs_first ? 1 : 2] = of_outputs ? outputs : inputs;
  return dims;
}

Node Layer::bias_add() const {
  const Node reader = node.output().single_reader();
  return node.is(Op::MatMul) && reader.is(Op::Add) && affine_input(reader) ? reader : Node();
}

bool Layer::accepts_after(const ChannelMap& map) const {
  return map.fits(output_axis, groups * outputs) && has_usable_bias(*this) && (has_bias_slot || !map.shifts());
}

std::string_view Layer::obstacle_before(const ChannelMap& map) const {
  constexpr OpSet kLinearInData = {Op::Conv, Op::ConvTranspose, Op::Gemm, Op::MatMul, Op::BatchNormalization};
  if (!kLinearInData.contains(node.op())) return "the layer is not linear in its input";
  if (!map.fits(input_axis, groups * inputs))
    return "the constant varies along another axis than the layer's input channels";
  if (!map.shifts()) return {};
  if (is_large_shift(map.coefficients().shift, weights().element_type())) return kMayRoundOnPurpose;
  if (weights().constant().byte_size() > kMostBytesPerNode) return "the weights are too large to read for one node";
  if (node.is(Op::ConvTranspose) || (node.is(Op::Conv) && !reads_only_its_input(node)))
    return "the layer pads with zeros, which the shift never reached";
  const bool has_bias = has_bias_slot ? has_usable_bias(*this) : static_cast<bool>(bias_add());
  return has_bias ? "" : "the layer has no constant bias to take the shift";
}

bool Layer::has_bias_magnified_by(Node step, const ChannelMap& map) const {
  // Runtimes expand a BatchNormalization in the same way themselves.
  if (step.is(Op::BatchNormalization) || !has_bias_slot) return false;
  return magnifies_shift(bias_of(*this), spread(map, &ChannelTerm::scale, groups * outputs), weights().element_type());
}

bool Layer::absorb_after(Rewriter& rw, const ChannelMap& map) const {
  rw.draft(node);
  const Tensor shift = spread(map, &ChannelTerm::shift, groups * outputs);
  if (has_bias_slot && (map.shifts() || node.input(kBiasSlot))) {
    const Tensor scaled = compute(Binary::Mul, bias_of(*this), spread(map, &ChannelTerm::scale, groups * outputs));
    if (!set_bias(rw, *this, compute(Binary::Add, scaled, shift))) return false;
  } else if (map.shifts()) {
    rw.draft(node).addend = store_shift(rw, along_outputs(*this, shift), weights().element_type());
    if (!rw.draft(node).addend) return false;
  }
  return scale_channels(rw, *this, map, Channels::Outputs);
}

bool Layer::absorb_before(Rewriter& rw, const ChannelMap& map) const {
  rw.draft(node);
  if (node.is(Op::BatchNormalization)) {
    if (!move_mean(rw, *this, map)) return false;
  } else if (map.shifts() && has_bias_slot) {
    const Tensor bias = compute(Binary::Add, bias_of(*this), response_to_shift(*this, map));
    if (!set_bias(rw, *this, bias)) return false;
  } else if (map.shifts()) {
    const Node add = bias_add();
    const size_t slot = constant_slot(add);
    const Tensor response = response_to_shift(*this, map);
    if (!response) return false;
    const Tensor bias = compute(Binary::Add, coefficients_of(add.input(slot)), along_outputs(*this, response));
    if (!rw.draft(add).set_input(slot, store_shift(rw, bias, weights().element_type()))) return false;
  }
  return scale_channels(rw, *this, map, Channels::Inputs);
}

Outcome fuse_step_after(Rewriter& rw, Node step, const OpSet& layers) {
  const Value x = affine_input(step);
  if (!x.has_single_use() || !layers.contains(x.producer().op())) return kNoMatch;
  // The Add after a MatMul is its bias already.
  if (step.is(Op::Add) && x.producer(Op::MatMul)) return kNoMatch;
  const auto layer = layer_of(x.producer());
  const auto map = layer ? channel_map_of(step) : std::nullopt;
  if (!layer || !map) return kNoMatch;
  const bool leaves_add = step.is(Op::BatchNormalization) && layer->node.is(Op::MatMul);
  if (!leaves_add && !layer->has_bias_slot && map->shifts()) return kNoMatch;
  if (!has_usable_bias(*layer)) return rw.decline("the layer's bias is not constant");
  if (!layer->accepts_after(leaves_add ? map->without_shift() : *map))
    return rw.decline("the constant varies along another axis than the layer's output channels");
  if (map->scales() && is_widely_shared(layer->weights())) return rw.decline("very many nodes share the weights");
  const Node next = step.output().single_reader();
  const bool is_shifted_again = (next.is(Op::Add) || next.is(Op::Sub)) && affine_input(next);
  if (is_shifted_again && is_large_shift(map->coefficients().shift, x.element_type()))
    return rw.decline(kMayRoundOnPurpose);
  if (layer->has_bias_magnified_by(step, *map)) return rw.decline(kMayCancel);
  // Runtimes and quantizers expect these folds, and every simplifier makes them.
  const bool is_customary =
      step.is(Op::BatchNormalization) || layer->node.is(Op::Conv) || layer->node.is(Op::ConvTranspose);
  const std::string_view harm = is_customary ? "" : harm_of_gain(rw, *layer, *map, Channels::Outputs);
  if (!harm.empty()) return rw.decline(harm);
  return layer->absorb_after(rw, *map) ? commit_without(rw, step) : rw.decline(kOutOfRange);
}

Outcome fuse_step_before(Rewriter& rw, Node node, const OpSet& steps) {
  const Node step = node.input(0).producer();
  if (!node.input(0).has_single_use() || !steps.contains(step.op())) return kNoMatch;
  const auto layer = layer_of(node);
  const auto map = layer ? channel_map_of(step) : std::nullopt;
  if (!layer || !map) return kNoMatch;
  if (const std::string_view obstacle = layer->obstacle_before(*map); !obstacle.empty()) return rw.decline(obstacle);
  if (map->scales() && is_widely_shared(layer->weights())) return rw.decline("very many nodes share the weights");
  if (is_gelu_half(step) || is_norm_gain_or_bias(step)) return rw.decline("runtimes fuse it with what precedes it");
  if (const std::string_view harm = harm_of_gain(rw, *layer, *map, Channels::Inputs); !harm.empty())
    return rw.decline(harm);
  return layer->absorb_before(rw, *map) ? commit_without(rw, step) : rw.decline(kOutOfRange);
}

}  // namespace onnxtrim
