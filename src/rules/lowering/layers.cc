// Gemm, and the operators that work along an axis: 1-D windows, Pad, CumSum, OneHot and STFT.
#include <algorithm>
#include <array>
#include <cmath>
#include <cstdlib>
#include <numbers>
#include <utility>
#include <vector>

#include "analysis/value_range.h"
#include "ops/contents.h"
#include "rewrite/emit.h"
#include "rules/families.h"
#include "rules/lowering/numbers.h"
#include "rules/lowering/regrouping.h"
#include "rules/matching.h"
#include "target/target.h"
#include "tensor/numbers.h"

namespace onnxtrim {
namespace {

RULE(lower_gemm, "Gemm -> MatMul and Add", .roots = {Op::Gemm}, .flags = kLowers | kRounds);
Outcome lower_gemm(Rewriter& rw, Node node) {
  if (!is_float(node.input(0).element_type())) return rw.decline(kNeedsFloats);
  if (node.input(0).rank() != 2) return rw.decline("its input is not known to be a matrix");
  const auto operand = [&](size_t slot, std::string_view flag) {
    return node.int_attribute(flag, 0) != 0 ? emit_transpose(rw, node.input(slot), {1, 0}) : node.input(slot);
  };
  const auto scaled = [&](Value x, float factor) { return factor == 1 ? x : emit_binary(rw, Op::Mul, x, factor); };
  const Value y =
      scaled(rw.emit(Op::MatMul, {operand(0, "transA"), operand(1, "transB")}), node.float_attribute("alpha", 1));
  const float beta = node.float_attribute("beta", 1);
  return rw.replace(node, node.input(2) && beta != 0 ? rw.emit(Op::Add, {y, scaled(node.input(2), beta)}) : y);
}

RULE(lower_vector_product, "MatMul with a vector -> the same with a matrix of one row or column", .roots = {Op::MatMul},
     .flags = kLowers | kRounds);
Outcome lower_vector_product(Rewriter& rw, Node node) {
  const Value a = node.input(0), b = node.input(1);
  if ((a.rank() != 1 && b.rank() != 1) || node.output().rank() < 0) return kNoMatch;
  const Value left = a.rank() == 1 ? emit_unsqueeze(rw, a, {0}) : a;
  const Value y = rw.emit(Op::MatMul, {left, b.rank() == 1 ? emit_unsqueeze(rw, b, {1}) : b});
  return rw.replace(node, emit_regrouped(rw, y, *node.output().shape()));
}

// Pads one axis. It returns null if it cannot.
using AxisPadder = Value (*)(Rewriter&, Value x, int64_t axis, int64_t before, int64_t after, std::string_view mode);

// Needs: a mode that copies, and constant amounts that add less than the axis has, except at an edge.
Outcome lower_pad_by(Rewriter& rw, Node node, AxisPadder pad_axis) {
  const std::string_view mode = node.string_attribute("mode", "constant");
  if (mode != "reflect" && mode != "edge" && mode != "wrap") return kNoMatch;
  const auto symbolic = pad_amounts(node);
  const auto amounts = symbolic ? constants_of(*symbolic) : std::nullopt;
  if (!amounts) return rw.decline("its amounts are not constant");
  Value x = node.input(0);
  const int64_t rank = std::ssize(*amounts) / 2;
  for (int64_t axis = 0; axis < rank; ++axis) {
    const int64_t before = (*amounts)[axis], after = (*amounts)[rank + axis], most = std::max(before, after);
    if (before < 0 || after < 0 || most > kLargestDim) return rw.decline("it also crops");
    if (most == 0) continue;
    if (mode != "edge" && !provably_at_least(x.dim(axis), mode == "reflect" ? most + 1 : most))
      return rw.decline("an axis is shorter than its padding, or its size is not fixed");
    x = pad_axis(rw, x, axis, before, after, mode);
    if (!x) return rw.decline("an axis is too long, or its size is not fixed");
  }
  return rw.replace(node, x);
}

Value pad_with_slices(Rewriter& rw, Value x, int64_t axis, int64_t before, int64_t after, std::string_view mode) {
  constexpr int64_t kMostCopies = 256;
  const auto slice = [&](int64_t start, int64_t end, int64_t step) {
    return emit_slice(rw, x, std::array{SliceRange{axis, start, end, step}});
  };
  Values parts;
  if (mode == "edge") {
    if (before + after > kMostCopies) return {};
    if (before > 0) parts.assign(before, slice(0, 1, 1));
    parts.push_back(x);
    if (after > 0) parts.insert(parts.end(), after, slice(-1, kInt64Max, 1));
  } else {
    if (before > 0) parts.push_back(mode == "wrap" ? slice(-before, kInt64Max, 1) : slice(before, 0, -1));
    parts.push_back(x);
    if (after > 0) parts.push_back(mode == "wrap" ? slice(0, after, 1) : slice(-2, -2 - after, -1));
  }
  return emit_concat(rw, parts, axis);
}

RULE(lower_pad_to_slices, "a Pad that reflects, wraps or repeats the edge -> Slices and Concat", .roots = {Op::Pad},
     .flags = kLowers);
Outcome lower_pad_to_slices(Rewriter& rw, Node node) { return lower_pad_by(rw, node, pad_with_slices); }

Value pad_with_gather(Rewriter& rw, Value x, int64_t axis, int64_t before, int64_t after, std::string_view mode) {
  constexpr int64_t kMostIndices = int64_t{1} << 20;
  const int64_t size = x.dim(axis).constant().value_or(0), last = size - 1;
  if (size == 0 || size > kMostIndices - before - after) return {};
  Ints indices;
  for (int64_t index = -before; index < size + after; ++index) {
    const int64_t mirrored = last - std::abs(last - std::abs(index));
    const int64_t repeated = mode == "wrap" ? (index + size) % size : std::clamp<int64_t>(index, 0, last);
    indices.push_back(mode == "reflect" ? mirrored : repeated);
  }
  return emit_gather(rw, x, rw.ints(indices), axis);
}

RULE(lower_pad_to_gather, "a Pad that reflects, wraps or repeats the edge -> a Gather for each axis",
     .roots = {Op::Pad}, .flags = kLowers);
Outcome lower_pad_to_gather(Rewriter& rw, Node node) { return lower_pad_by(rw, node, pad_with_gather); }

// A product with a triangle of ones would be shorter, but it spreads an infinity backwards as NaN.
// Needs: a constant axis of a fixed length.
RULE(lower_cum_sum, "CumSum -> adding the tensor shifted by 1, then the sum shifted by 2, by 4 and so on",
     .roots = {Op::CumSum}, .flags = kLowers | kRounds);
Outcome lower_cum_sum(Rewriter& rw, Node node) {
  Value sum = node.input(0);
  const int64_t rank = sum.rank();
  const auto given = single_int(node.input(1));
  const auto axis = given ? normalize_axis(*given, rank) : std::nullopt;
  const int64_t length = axis ? sum.dim(*axis).constant().value_or(0) : 0;
  if (!axis || length == 0 || length > kLargestDim) return rw.decline("the length of its axis is not fixed");
  const bool is_reversed = node.int_attribute("reverse", 0) != 0;
  const auto shifted = [&](int64_t distance) {
    Ints amounts(2 * rank);
    amounts[*axis + (is_reversed ? rank : 0)] = distance;
    const int64_t start = is_reversed ? distance : 0;
    return emit_slice(rw, emit_pad(rw, sum, amounts), std::array{SliceRange{*axis, start, start + length}});
  };
  if (node.int_attribute("exclusive", 0) != 0) sum = shifted(1);
  for (int64_t distance = 1; distance < length; distance *= 2) sum = rw.emit(Op::Add, {sum, shifted(distance)});
  return rw.replace(node, sum);
}

// Each place gets a copy of the axis, in which the terms that it does not count are zeros.
// Needs: a constant axis whose length varies, as lower_cum_sum takes less memory for a fixed one.
RULE(lower_dynamic_cum_sum, "CumSum of a dynamic length n -> ReduceSum(Where(an n by n triangle, x, 0))",
     .roots = {Op::CumSum}, .flags = kLowers | kRounds);
Outcome lower_dynamic_cum_sum(Rewriter& rw, Node node) {
  const Value x = node.input(0);
  const auto given = single_int(node.input(1));
  const auto axis = given ? normalize_axis(*given, x.rank()) : std::nullopt;
  if (!axis || !x.dim(*axis).is_symbolic()) return kNoMatch;
  const auto positions = [&](int64_t rank) { return emit_leading_positions(rw, x.dim(*axis), 1, rank); };
  Value first = positions(x.rank() - *axis), last = positions(x.rank() - *axis + 1);
  if (node.int_attribute("reverse", 0) != 0) std::swap(first, last);
  if (node.int_attribute("exclusive", 0) == 0) last = emit_binary(rw, Op::Add, last, 1);
  const Value counts = rw.emit(Op::Less, {first, last});
  const Value terms = rw.emit(Op::Where, {counts, emit_unsqueeze(rw, x, {*axis}), rw.scalar(x, 0)});
  return rw.replace(node, emit_reduce(rw, Op::ReduceSum, terms, {*axis + 1}, false));
}

// Needs: integer indices of a known rank, and a constant depth and values.
RULE(lower_one_hot, "OneHot -> Where(Equal(indices, classes), on, off)", .roots = {Op::OneHot}, .flags = kLowers);
Outcome lower_one_hot(Rewriter& rw, Node node) {
  constexpr double kMostClasses = 0x1p20;
  const Value indices = node.input(0), values = node.input(2);
  const auto axis = normalize_axis(node.int_attribute("axis", -1), indices.rank() + 1);
  if (!is_index_type(indices.element_type()) || !axis) return rw.decline("its indices are no integers of a known rank");
  const double depth = single_number(node.input(1)).value_or(0);
  if (!(depth >= 1 && depth <= kMostClasses) || values.constant().count() != 2)
    return rw.decline("its depth or values are not constant");
  const auto count = static_cast<int64_t>(depth);
  Ints dims(indices.rank() + 1 - *axis, 1);
  dims[0] = count;
  const Value classes = rw.constant(int_tensor(first_axes(count), dims, indices.element_type()));
  const Value column = emit_unsqueeze(rw, indices, {*axis});
  Value is_hot = rw.emit(Op::Equal, {column, classes});
  if (range_of(indices).low < 0) {
    const Value from_the_end = emit_binary(rw, Op::Sub, classes, static_cast<double>(count));
    is_hot = rw.emit(Op::Or, {is_hot, rw.emit(Op::Equal, {column, from_the_end})});
  }
  if (constant_numbers(values) == std::vector{0.0, 1.0})
    return rw.replace(node, emit_cast(rw, is_hot, values.element_type()));
  const auto value = [&](int64_t index) { return rw.fold(Op::Gather, {values, emit_scalar_dim(rw, index)}); };
  return rw.replace(node, rw.emit(Op::Where, {is_hot, value(1), value(0)}));
}

// The kernels of a Conv that gives the real and the imaginary part of each bin in turn.
Tensor fourier_kernels(std::span<const double> window, int64_t bins) {
  const int64_t length = std::ssize(window);
  Bytes bytes(static_cast<size_t>(2 * bins * length) * sizeof(float));
  const std::span<float> kernels = bytes.fill<float>();
  for (int64_t bin = 0; bin < bins; ++bin) {
    for (int64_t time = 0; time < length; ++time) {
      // Whole quarter turns are taken out first, since C libraries disagree on the tiny sine of a rounded pi.
      const int64_t quarters = 4 * (bin * time % length);
      const double angle = std::numbers::pi / 2 * static_cast<double>(quarters % length) / static_cast<double>(length);
      const std::array cosines = {std::cos(angle), -std::sin(angle), -std::cos(angle), std::sin(angle)};
      const int64_t quadrant = quarters / length;
      kernels[(2 * bin * length) + time] = static_cast<float>(window[time] * cosines[quadrant]);
      kernels[(((2 * bin) + 1) * length) + time] = static_cast<float>(window[time] * cosines[(quadrant + 1) % 4]);
    }
  }
  return {ElementType::Float, {2 * bins, 1, length}, bytes};
}

// Needs: a real signal of float, a constant step, and a constant window or none. The kernels grow with the square of
// the frame's length.
RULE(lower_stft, "STFT -> Conv, Transpose, Reshape", .roots = {Op::Rare}, .flags = kLowers | kRounds);
Outcome lower_stft(Rewriter& rw, Node node) {
  constexpr int64_t kLongestFrame = 4096;
  if (node.op_type() != "STFT" || !node->domain.empty()) return kNoMatch;
  const Value signal = node.input(0), window = node.input(2);
  const bool is_real = signal.rank() == 2 || (signal.rank() == 3 && signal.dim(2) == 1);
  if (!is_real || signal.element_type() != ElementType::Float) return rw.decline("its signal is not real float32");
  const int64_t step = single_int(node.input(1)).value_or(0);
  const int64_t length = (window ? window.dim(0).constant() : single_int(node.input(3))).value_or(0);
  if (length > kLongestFrame) return rw.decline("its frames are longer than 4096");
  const auto weights = window ? constant_numbers(window) : std::vector(std::max<int64_t>(length, 0), 1.0);
  if (step < 1 || length < 1 || !weights) return rw.decline("its step or window is not constant");
  const int64_t bins = node.int_attribute("onesided", 1) != 0 ? (length / 2) + 1 : length;
  const Value row = signal.rank() == 2 ? emit_unsqueeze(rw, signal, {1}) : emit_transpose(rw, signal, {0, 2, 1});
  const Value spectra = rw.emit(Op::Conv, {row, rw.constant(fourier_kernels(*weights, bins))},
                                {{"kernel_shape", Ints{length}}, {"strides", Ints{step}}});
  const Value frames = emit_transpose(rw, spectra, {0, 2, 1});
  return rw.replace(node, emit_reshape(rw, frames, {frames.dim(0), frames.dim(1), bins, 2}));
}

// Needs: no indices are read.
RULE(lower_to_two_dims, "a 1-D Conv, AveragePool or MaxPool -> the 2-D one, on a height of 1",
     .roots = {Op::AveragePool, Op::Conv, Op::MaxPool}, .flags = kLowers);
Outcome lower_to_two_dims(Rewriter& rw, Node node) {
  const Ints height = {2};
  if (rw.limit_broken_by(node) != Limit::Rank || node.input(0).rank() != 3) return kNoMatch;
  if (node.output(1).is_used()) return rw.decline("its indices are read");
  Attributes attributes = node->attributes;
  for (const char* name : {"dilations", "kernel_shape", "strides"}) {
    if (const Ints list = node.ints_attribute(name); list.size() == 1)
      attributes = with_attribute(attributes, {name, Ints{1, list.front()}});
  }
  if (const Ints pads = node.ints_attribute("pads"); pads.size() == 2)
    attributes = with_attribute(attributes, {"pads", Ints{0, pads.front(), 0, pads.back()}});
  Values inputs = node.inputs();
  inputs[0] = emit_unsqueeze(rw, inputs[0], height);
  if (node.is(Op::Conv)) inputs[1] = emit_unsqueeze(rw, inputs[1], height);
  Values results(node.outputs().size());
  results[0] = emit_squeeze(rw, rw.emit(node.op(), inputs, attributes), height);
  return rw.replace(node, results);
}

}  // namespace

std::span<const Rule> layer_lowerings() {
  return kRuleTable<lower_gemm_rule, lower_vector_product_rule, lower_pad_to_slices_rule, lower_pad_to_gather_rule,
                    lower_cum_sum_rule, lower_dynamic_cum_sum_rule, lower_one_hot_rule, lower_stft_rule,
                    lower_to_two_dims_rule>;
}

}  // namespace onnxtrim
