#include "rules/weights/affine_step.h"

#include <algorithm>
#include <cmath>

#include "analysis/widening.h"
#include "ops/contents.h"
#include "ops/operands.h"
#include "tensor/numbers.h"

namespace onnxtrim {
namespace {

using Numbers = std::vector<double>;

Tensor one_double(double number) { return scalar_tensor(ElementType::Double, number); }

Ints channel_dims(int64_t axis, int64_t count) {
  Ints dims(-axis, 1);
  if (axis != 0) dims[0] = count;
  return dims;
}

std::optional<Affine> affine_of_batch_norm(Node node) {
  const int64_t rank = node.input(0).rank(), count = node.input(1).constant().count();
  std::vector<Numbers> operands;
  for (size_t slot = 1; slot <= 4; ++slot) {
    const auto numbers = constant_numbers(node.input(slot));
    if (!numbers || node.input(slot).constant().dims() != Ints{count}) return std::nullopt;
    operands.push_back(*numbers);
  }
  Numbers &scale = operands[0], &shift = operands[1];
  const Numbers &mean = operands[2], &variance = operands[3];
  const double epsilon = node.float_attribute("epsilon", 1e-5F);
  for (int64_t channel = 0; channel < count; ++channel) {
    scale[channel] /= std::sqrt(variance[channel] + epsilon);
    shift[channel] -= mean[channel] * scale[channel];
  }
  const Ints dims = channel_dims(1 - rank, count);
  return Affine{doubles(scale, dims), doubles(shift, dims)};
}

std::optional<Affine> unchecked_affine_of(Node node) {
  if (node.is(Op::BatchNormalization)) return affine_of_batch_norm(node);
  const Tensor zero = one_double(0), one = one_double(1), minus_one = one_double(-1);
  if (node.is(Op::Neg)) return Affine{minus_one, zero};
  const Tensor operand = coefficients_of(node.input(constant_slot(node)));
  if (node.is(Op::Mul)) return Affine{operand, zero};
  if (node.is(Op::Div)) return Affine{compute(Binary::Div, one, operand), zero};
  if (node.is(Op::Add)) return Affine{one, operand};
  return constant_slot(node) == 0 ? Affine{minus_one, operand} : Affine{one, compute(Binary::Sub, zero, operand)};
}

// Gives the axis from the end along which an array varies, 0 if none, or nothing if there are several.
std::optional<int64_t> varying_axis(const Ints& dims) {
  const auto varies = [](int64_t dim) { return dim != 1; };
  if (std::ranges::count_if(dims, varies) > 1) return std::nullopt;
  return std::ranges::find_if(dims, varies) - dims.end();
}

}  // namespace

ChannelMap ChannelMap::along(int64_t axis, std::vector<ChannelTerm> terms) {
  if (terms.empty()) return {};
  if (std::ranges::count(terms, terms[0]) == std::ssize(terms)) return {0, {terms[0]}};
  return {axis, std::move(terms)};
}

bool ChannelMap::scales() const {
  return std::ranges::any_of(terms, [](ChannelTerm term) { return term.scale != 1; });
}

bool ChannelMap::shifts() const {
  return std::ranges::any_of(terms, [](ChannelTerm term) { return term.shift != 0; });
}

ChannelMap ChannelMap::without_shift() const {
  std::vector<ChannelTerm> scaling = terms;
  for (ChannelTerm& term : scaling) term.shift = 0;
  return along(axis, std::move(scaling));
}

bool ChannelMap::fits(int64_t channel_axis, int64_t count) const {
  return is_uniform() || (axis == channel_axis && std::ssize(terms) == count);
}

Affine ChannelMap::coefficients() const {
  Numbers scale(terms.size()), shift(terms.size());
  std::ranges::transform(terms, scale.begin(), &ChannelTerm::scale);
  std::ranges::transform(terms, shift.begin(), &ChannelTerm::shift);
  const Ints dims = channel_dims(axis, std::ssize(terms));
  return {doubles(scale, dims), doubles(shift, dims)};
}

size_t constant_slot(Node step) { return step.input(1).is_constant() ? 1 : 0; }

Value affine_input(Node node) {
  if (!kAffineOps.contains(node.op()) || !is_float(node.output().element_type())) return {};
  Value x = node.input(0);
  if (node.is(Op::BatchNormalization)) {
    const Tensor scale = node.input(1).constant();
    const bool has_scale_per_channel =
        x.rank() >= 2 && scale.count() > 0 && !provably_different(x.dim(1), scale.count());
    if (!is_inference_mode(node) || node.int_attribute("spatial", 1) == 0 || !has_scale_per_channel) return {};
  } else if (!node.is(Op::Neg)) {
    const size_t slot = constant_slot(node);
    const Tensor operand = node.input(slot).constant();
    x = node.input(1 - slot);
    if (operand.count() == 0 || (node.is(Op::Div) && slot == 0) || !never_widens(node.input(slot), x)) return {};
  }
  return x.is_constant() ? Value() : x;
}

std::optional<Affine> affine_of(Node node) {
  const auto affine = affine_input(node) ? unchecked_affine_of(node) : std::nullopt;
  return affine && is_finite(affine->scale) && is_finite(affine->shift) ? affine : std::nullopt;
}

std::optional<ChannelMap> channel_map_of(Node node) {
  if (!affine_input(node)) return std::nullopt;
  const auto axis = node.is(Op::BatchNormalization) ? 1 - node.input(0).rank()
                                                    : varying_axis(node.input(constant_slot(node)).constant().dims());
  const auto affine = axis ? affine_of(node) : std::nullopt;
  if (!axis || !affine) return std::nullopt;
  const Bytes scale_bytes = affine->scale.load(), shift_bytes = affine->shift.load();
  const auto scale = scale_bytes.view<double>(), shift = shift_bytes.view<double>();
  std::vector<ChannelTerm> terms(std::max(scale.size(), shift.size()));
  for (size_t i = 0; i < terms.size(); ++i)
    terms[i] = {scale[scale.size() > 1 ? i : 0], shift[shift.size() > 1 ? i : 0]};
  return ChannelMap::along(*axis, std::move(terms));
}

double gain_after(Value value) {
  constexpr int kMostSteps = 6;
  constexpr OpSet kKeepsErrors = OpSet::with_trait(kMoves | kSelects | kCarriesScale | kCarriesPositiveScale);
  double gain = 1;
  for (int step = 0; step < kMostSteps; ++step) {
    const Node reader = value.single_reader();
    const auto affine = affine_of(reader);
    if (!affine && !kKeepsErrors.contains(reader.op())) break;
    if (affine) gain *= largest_of(affine->scale);
    value = reader.output();
  }
  return std::max(gain, 1.0);
}

}  // namespace onnxtrim
