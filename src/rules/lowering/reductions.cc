// Reductions, pools and the layers that normalize, in terms of more common reductions.
#include <algorithm>
#include <array>
#include <limits>

#include "rewrite/emit.h"
#include "rules/arithmetic/clamp.h"
#include "rules/families.h"
#include "rules/layers/reduction.h"
#include "rules/lowering/numbers.h"

namespace onnxtrim {
namespace {

constexpr std::string_view kNeedsAxes = "its axes are not known, or there are none";
constexpr std::string_view kNeedsRank = "the rank of its input is not known";

// Needs: floats, and known axes.
RULE(lower_to_reduce_sum, "ReduceL1, ReduceL2, ReduceSumSquare or ReduceLogSum -> ReduceSum and elementwise operators",
     .roots = {Op::ReduceL1, Op::ReduceL2, Op::ReduceSumSquare, Op::ReduceLogSum}, .flags = kLowers | kRounds);
Outcome lower_to_reduce_sum(Rewriter& rw, Node node) {
  const Ints axes = reduced_axes(node).value_or(Ints());
  if (axes.empty()) return rw.decline(kNeedsAxes);
  if (!is_float(node.input(0).element_type())) return rw.decline(kNeedsFloats);
  Value terms = emit_widened(rw, node.input(0));
  if (node.is(Op::ReduceL1)) terms = rw.emit(Op::Abs, {terms});
  if (node.is(Op::ReduceL2) || node.is(Op::ReduceSumSquare)) terms = rw.emit(Op::Mul, {terms, terms});
  Value y = emit_reduce(rw, Op::ReduceSum, terms, axes, keeps_dims(node));
  if (node.is(Op::ReduceL2)) y = rw.emit(Op::Sqrt, {y});
  if (node.is(Op::ReduceLogSum)) y = rw.emit(Op::Log, {y});
  return rw.replace(node, emit_cast(rw, y, node.input(0).element_type()));
}

// Needs: floats, and a fixed number of terms other than 0.
RULE(lower_mean_or_sum, "ReduceMean -> ReduceSum / n; ReduceSum -> ReduceMean * n",
     .roots = {Op::ReduceMean, Op::ReduceSum}, .flags = kLowers | kRounds);
Outcome lower_mean_or_sum(Rewriter& rw, Node node) {
  const Value x = node.input(0);
  const Ints axes = reduced_axes(node).value_or(Ints());
  if (axes.empty() || x.rank() < 0) return rw.decline(kNeedsAxes);
  if (!is_float(x.element_type())) return rw.decline(kNeedsFloats);
  const int64_t count = product(permuted(*x.shape(), axes)).constant().value_or(0);
  if (count == 0) return rw.decline("the sizes of its axes are not fixed");
  const bool is_mean = node.is(Op::ReduceMean);
  const Value other =
      emit_reduce(rw, is_mean ? Op::ReduceSum : Op::ReduceMean, emit_widened(rw, x), axes, keeps_dims(node));
  const Value y = emit_binary(rw, is_mean ? Op::Div : Op::Mul, other, static_cast<double>(count));
  return rw.replace(node, emit_cast(rw, y, x.element_type()));
}

// The peak is kept finite, since an infinite one would give NaN when it is subtracted from itself.
// Needs: floats, and known axes.
RULE(lower_log_sum_exp, "ReduceLogSumExp(x) -> Log(ReduceSum(Exp(x - peak))) + peak", .roots = {Op::ReduceLogSumExp},
     .flags = kLowers | kRounds);
Outcome lower_log_sum_exp(Rewriter& rw, Node node) {
  const Ints axes = reduced_axes(node).value_or(Ints());
  if (axes.empty()) return rw.decline(kNeedsAxes);
  if (!is_float(node.input(0).element_type())) return rw.decline(kNeedsFloats);
  const Value x = emit_widened(rw, node.input(0));
  const double most =
      x.element_type() == ElementType::Double ? std::numeric_limits<double>::max() : std::numeric_limits<float>::max();
  const Value peak = emit_clip(rw, {emit_reduce(rw, Op::ReduceMax, x, axes, true), -most, most});
  const Value sum = emit_reduce(rw, Op::ReduceSum, rw.emit(Op::Exp, {rw.emit(Op::Sub, {x, peak})}), axes, true);
  const Value y = emit_cast(rw, rw.emit(Op::Add, {rw.emit(Op::Log, {sum}), peak}), node.input(0).element_type());
  return rw.replace(node, keeps_dims(node) ? y : emit_squeeze(rw, y, axes));
}

// Needs: floats, as the lowest integer has no negative.
RULE(lower_reduce_min, "ReduceMin(x) -> -ReduceMax(-x)", .roots = {Op::ReduceMin}, .flags = kLowers);
Outcome lower_reduce_min(Rewriter& rw, Node node) {
  if (!is_float(node.input(0).element_type())) return rw.decline(kNeedsFloats);
  const Value most = rw.emit(Op::ReduceMax, {rw.emit(Op::Neg, {node.input(0)}), node.input(1)}, node->attributes);
  return rw.replace(node, rw.emit(Op::Neg, {most}));
}

// Needs: known axes of fixed sizes other than 0.
RULE(lower_reduce_prod, "ReduceProd -> multiplying the two halves of each axis until one element is left",
     .roots = {Op::ReduceProd}, .flags = kLowers | kRounds);
Outcome lower_reduce_prod(Rewriter& rw, Node node) {
  const Ints axes = reduced_axes(node).value_or(Ints());
  if (axes.empty()) return rw.decline(kNeedsAxes);
  Value x = emit_widened(rw, node.input(0));
  for (const int64_t axis : axes) {
    int64_t size = node.input(0).dim(axis).constant().value_or(0);
    if (size == 0) return rw.decline("the sizes of its axes are not fixed");
    const auto part = [&](int64_t begin, int64_t end) {
      return emit_slice(rw, x, std::array{SliceRange{axis, begin, end}});
    };
    for (; size > 1; size -= size / 2) {
      const int64_t half = size / 2;
      Values parts = {rw.emit(Op::Mul, {part(0, half), part(half, 2 * half)})};
      if (size % 2 != 0) parts.push_back(part(size - 1, size));
      x = emit_concat(rw, parts, axis);
    }
  }
  return rw.replace(node,
                    emit_cast(rw, keeps_dims(node) ? x : emit_squeeze(rw, x, axes), node.input(0).element_type()));
}

// Needs: a known rank.
RULE(lower_global_pool, "GlobalAveragePool -> ReduceMean; GlobalMaxPool -> ReduceMax",
     .roots = {Op::GlobalAveragePool, Op::GlobalMaxPool}, .flags = kLowers);
Outcome lower_global_pool(Rewriter& rw, Node node) {
  const Value x = node.input(0);
  const bool is_mean = node.is(Op::GlobalAveragePool);
  if (x.rank() < 3) return rw.decline(kNeedsRank);
  if (is_mean && !rw.may_round(node.output())) return rw.decline("its result must keep its rounding");
  return rw.replace(node, emit_reduce(rw, is_mean ? Op::ReduceMean : Op::ReduceMax, x, spatial_axes(x), true));
}

// Needs: an image of a fixed size.
RULE(lower_global_pool_to_window, "a global pool -> AveragePool or MaxPool with a kernel of the image's size",
     .roots = {Op::GlobalAveragePool, Op::GlobalMaxPool}, .flags = kLowers | kRounds);
Outcome lower_global_pool_to_window(Rewriter& rw, Node node) {
  const Value x = node.input(0);
  const auto kernel = x.rank() < 3 ? std::nullopt : constants_of(std::span(*x.shape()).subspan(2));
  if (!kernel || std::ranges::count(*kernel, 0) > 0) return rw.decline("the size of its image is not fixed");
  const Op pool = node.is(Op::GlobalAveragePool) ? Op::AveragePool : Op::MaxPool;
  return rw.replace(node, rw.emit(pool, {x}, {{"kernel_shape", *kernel}}));
}

// Needs: a known rank.
RULE(lower_softmax, "Softmax or LogSoftmax -> ReduceMax, Sub, Exp, ReduceSum, and a Div or a Log and Sub",
     .roots = {Op::Softmax, Op::LogSoftmax}, .flags = kLowers | kRounds);
Outcome lower_softmax(Rewriter& rw, Node node) {
  const Ints axes = softmax_axes(node).value_or(Ints());
  if (axes.empty()) return rw.decline(kNeedsRank);
  const Value x = emit_widened(rw, node.input(0));
  const Value shifted = rw.emit(Op::Sub, {x, emit_reduce(rw, Op::ReduceMax, x, axes, true)});
  const Value powers = rw.emit(Op::Exp, {shifted}), sum = emit_reduce(rw, Op::ReduceSum, powers, axes, true);
  const Value y =
      node.is(Op::Softmax) ? rw.emit(Op::Div, {powers, sum}) : rw.emit(Op::Sub, {shifted, rw.emit(Op::Log, {sum})});
  return rw.replace(node, emit_cast(rw, y, node.input(0).element_type()));
}

RULE(approximate_log_softmax, "LogSoftmax(x) -> Log(Softmax(x)), which gives minus infinity for about -100 and less",
     .roots = {Op::LogSoftmax}, .flags = kLowers | kApproximates);
Outcome approximate_log_softmax(Rewriter& rw, Node node) {
  return rw.replace(node, rw.emit(Op::Log, {rw.emit(Op::Softmax, {node.input(0)}, node->attributes)}));
}

// Gives a list with a number for each channel the type of x, and the axes to broadcast against it.
Value emit_per_channel(Rewriter& rw, Value list, Value x) {
  Ints axes = first_axes(x.rank() - 1);
  if (!axes.empty()) axes.erase(axes.begin());
  return emit_unsqueeze(rw, emit_cast(rw, list, x.element_type()), axes);
}

// Needs: a known rank.
RULE(lower_instance_norm, "InstanceNormalization -> ReduceMean and elementwise operators",
     .roots = {Op::InstanceNormalization}, .flags = kLowers | kRounds);
Outcome lower_instance_norm(Rewriter& rw, Node node) {
  const Value x = emit_widened(rw, node.input(0));
  if (x.rank() < 3) return rw.decline(kNeedsRank);
  const Ints axes = spatial_axes(x);
  const Value centred = rw.emit(Op::Sub, {x, emit_reduce(rw, Op::ReduceMean, x, axes, true)});
  const Value variance = emit_reduce(rw, Op::ReduceMean, rw.emit(Op::Mul, {centred, centred}), axes, true);
  const Value padded = emit_binary(rw, Op::Add, variance, node.float_attribute("epsilon", 1e-5F));
  const Value gain = rw.emit(Op::Div, {emit_per_channel(rw, node.input(1), x), rw.emit(Op::Sqrt, {padded})});
  const Value y = rw.emit(Op::Add, {rw.emit(Op::Mul, {centred, gain}), emit_per_channel(rw, node.input(2), x)});
  return rw.replace(node, emit_cast(rw, y, node.input(0).element_type()));
}

// Where the norm is 0, so is the result.
// Needs: a known rank.
RULE(lower_lp_norm, "LpNormalization(x) -> x / ReduceL1(x) or x / ReduceL2(x)", .roots = {Op::LpNormalization},
     .flags = kLowers | kRounds);
Outcome lower_lp_norm(Rewriter& rw, Node node) {
  const Value x = emit_widened(rw, node.input(0));
  const auto axis = axis_of(node);
  if (!axis) return rw.decline(kNeedsRank);
  const Value norm = emit_reduce(rw, node.int_attribute("p", 2) == 1 ? Op::ReduceL1 : Op::ReduceL2, x, {*axis}, true);
  const Value is_zero = emit_cast(rw, emit_binary(rw, Op::Equal, norm, 0), x.element_type());
  const Value y = rw.emit(Op::Div, {x, rw.emit(Op::Add, {norm, is_zero})});
  return rw.replace(node, emit_cast(rw, y, node.input(0).element_type()));
}

// Needs: inference mode, a known rank, and statistics for each channel.
RULE(lower_batch_norm, "BatchNormalization -> x * a + b", .roots = {Op::BatchNormalization},
     .flags = kLowers | kRounds);
Outcome lower_batch_norm(Rewriter& rw, Node node) {
  if (!is_inference_mode(node)) return rw.decline("it is in training mode");
  const Value x = emit_widened(rw, node.input(0));
  if (x.rank() < 1 || node.input(1).rank() != 1) return rw.decline("its statistics are not known to be for channels");
  const auto operand = [&](size_t slot) { return emit_per_channel(rw, node.input(slot), x); };
  const Value padded = emit_binary(rw, Op::Add, operand(4), node.float_attribute("epsilon", 1e-5F));
  const Value gain = rw.emit(Op::Div, {operand(1), rw.emit(Op::Sqrt, {padded})});
  const Value shift = rw.emit(Op::Sub, {operand(2), rw.emit(Op::Mul, {operand(3), gain})});
  const Value y = rw.emit(Op::Add, {rw.emit(Op::Mul, {x, gain}), shift});
  return rw.replace(node, emit_cast(rw, y, node.input(0).element_type()));
}

}  // namespace

std::span<const Rule> reduction_lowerings() {
  return kRuleTable<lower_to_reduce_sum_rule, lower_mean_or_sum_rule, lower_reduce_min_rule, lower_reduce_prod_rule,
                    lower_global_pool_rule, lower_global_pool_to_window_rule, lower_softmax_rule,
                    approximate_log_softmax_rule, lower_instance_norm_rule, lower_batch_norm_rule,
                    lower_log_sum_exp_rule, lower_lp_norm_rule>;
}

}  // namespace onnxtrim
