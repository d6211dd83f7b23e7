#include "rules/lowering/regrouping.h"

#include <algorithm>
#include <vector>

#include "analysis/value_range.h"
#include "ops/equivalent_operands.h"
#include "ops/reshape.h"
#include "rewrite/emit.h"
#include "rules/layout/view_plan.h"
#include "rules/matching.h"
#include "target/target.h"

namespace onnxtrim {
namespace {

// Permutes the factors in steps. Each step brings the next run of them to its place, which takes four axes: those in
// place, those that it passes, the run, and the rest. With three, the rest goes along.
Value emit_steps(Rewriter& rw, Value data, const View& view, int64_t most_axes) {
  const Ints& wanted = view.order();
  Ints order = first_axes(std::ssize(wanted));
  while (order != wanted) {
    const auto [place, next] = std::ranges::mismatch(order, wanted);
    const auto run = std::ranges::find(order, *next);
    const auto rest = most_axes > 3 ? std::mismatch(run, order.end(), next, wanted.end()).first : order.end();
    const auto count = [&](auto from, auto to) { return product(permuted(view.factors(), Ints(from, to))); };
    Shape blocks = {count(order.begin(), place), count(place, run), count(run, rest)};
    Ints swap = {0, 2, 1};
    if (rest != order.end()) {
      blocks.push_back(count(rest, order.end()));
      swap.push_back(3);
    }
    data = emit_transpose(rw, emit_regrouped(rw, data, blocks), swap);
    std::rotate(place, run, rest);
  }
  return data;
}

// Without allowzero, a 0 in the target copies the input's dim. Cutting those axes at the number of elements leaves a
// tensor that has any as it is, and gives an empty one nothing but zeros to copy.
Value emit_reshape_copying_zeros(Rewriter& rw, Value data, const Shape& result) {
  if (data.rank() < 0) return {};
  Ints added;
  std::vector<SliceRange> ranges;
  int64_t axis = 0;
  for (int64_t place = 0; place < std::ssize(result); ++place) {
    // The axes that it lacks come in where nothing is copied. The Slice goes first, while the rank is low.
    const bool lacks_axes = std::ssize(result) - place > data.rank() - axis;
    if (lacks_axes && !may_be_zero(result[place])) {
      added.push_back(place);
      continue;
    }
    if (axis == data.rank()) {
      const int64_t missing = std::ssize(result) - data.rank();
      return emit_reshape_copying_zeros(rw, emit_unsqueeze(rw, data, first_axes(missing)), result);
    }
    if (!zero_implies_zero(result[place], data.dim(axis))) ranges.push_back({axis, 0, product(result)});
    ++axis;
  }
  return rw.emit(Op::Reshape, {emit_unsqueeze(rw, emit_slice(rw, data, ranges), added), emit_dims(rw, result)});
}

// How far the indices lead into a table whose axis of this size has this stride.
Value emit_offsets(Rewriter& rw, Value indices, bool may_be_negative, Dim size, Dim stride) {
  indices = emit_cast(rw, indices, ElementType::Int64);
  if (may_be_negative) {
    const Value is_negative = rw.emit(Op::Less, {indices, emit_scalar_dim(rw, 0)});
    const Value wrap = rw.emit(Op::Mul, {emit_cast(rw, is_negative, ElementType::Int64), emit_scalar_dim(rw, size)});
    indices = rw.emit(Op::Add, {indices, wrap});
  }
  return is_one(stride) ? indices : rw.emit(Op::Mul, {indices, emit_scalar_dim(rw, stride)});
}

}  // namespace

Value emit_regrouped(Rewriter& rw, Value data, const Shape& result) {
  constexpr int kAllowZeroSince = 14;
  const int64_t most_axes = rw.target().max_rank(Op::Reshape);
  for (size_t step = 0; step < kLongestViewChain && data.rank() > most_axes; ++step) {
    if (const Value source = reshaped_input(data.producer()); source.rank() >= 0) data = source;
  }
  if (data.rank() < 0) return rw.constant({});
  if (has_shape(data, result)) return data;
  const std::vector<Shape> targets = reshape_targets(data.shape(), result);
  const Target& target = rw.target();
  const bool has_views = target.has(Op::Flatten) && target.has(Op::Squeeze) && target.has(Op::Unsqueeze);
  if (has_views && !first_constant(targets) && data.rank() != std::ssize(result)) {
    const auto plan = ViewPlan::make(View(*data.shape()).reshaped(result), {});
    if (plan && plan->cost().nodes == 1) return plan->emit(rw, data);
  }
  // ONNX Runtime puts -1 for a computed entry, which fails where another one is 0.
  const bool is_plain = first_constant(targets) || (!targets.empty() && std::ranges::count_if(result, may_be_zero) < 2);
  if (targets.empty() && rw.opset() < kAllowZeroSince) return emit_reshape_copying_zeros(rw, data, result);
  if (is_plain || rw.opset() < kAllowZeroSince) return emit_reshape(rw, data, result);
  return rw.emit(Op::Reshape, {data, emit_dims(rw, result)}, {{"allowzero", int64_t{1}}});
}

Value emit_permuted(Rewriter& rw, Value data, const Shape& source, const Ints& perm, const Shape& result) {
  const int64_t most_axes = rw.target().max_rank(Op::Transpose);
  const View view = View(source).transposed(perm);
  if (!view) return rw.constant({});
  if (!view.moves_elements()) return emit_regrouped(rw, data, result);
  Shape factors = view.factors();
  Ints order = view.order();
  // Converters take the first axis for the batch, so it stays apart where there is room.
  if (perm[0] == 0 && std::ssize(order) < most_axes && !provably_equal(factors[0], source[0])) {
    const auto rest = order[0] == 0 ? exact_div(factors[0], source[0]) : std::nullopt;
    if (rest || is_one(source[0])) {
      factors[0] = rest.value_or(factors[0]);
      factors.insert(factors.begin(), source[0]);
      for (int64_t& axis : order) ++axis;
      order.insert(order.begin(), 0);
    }
  }
  if (std::ssize(order) > most_axes) return emit_regrouped(rw, emit_steps(rw, data, view, most_axes), result);
  return emit_regrouped(rw, emit_transpose(rw, emit_regrouped(rw, data, factors), order), result);
}

Value emit_positions(Rewriter& rw, Dim count, Dim first, Dim step) {
  constexpr int64_t kMostListed = int64_t{1} << 20;
  const Dim end = first + (count * step);
  if (constants_of(Shape{count, first, step, end}) && count.offset() <= kMostListed) {
    Ints positions = first_axes(count.offset());
    for (int64_t& position : positions) position = first.offset() + (position * step.offset());
    return rw.ints(positions);
  }
  // A Range cannot step by 0, and ONNX Runtime turns a Gather by a Range into a Slice, for which -1 is the far end.
  if (!provably_positive(step)) {
    const Value steps = rw.emit(Op::Mul, {emit_positions(rw, count), emit_scalar_dim(rw, step)});
    return rw.emit(Op::Add, {steps, emit_scalar_dim(rw, first)});
  }
  return rw.emit(Op::Range, {emit_scalar_dim(rw, first), emit_scalar_dim(rw, end), emit_scalar_dim(rw, step)});
}

Value emit_leading_positions(Rewriter& rw, Dim count, Dim step, int64_t rank) {
  Ints others = first_axes(rank);
  std::erase(others, 0);
  return emit_unsqueeze(rw, emit_positions(rw, count, 0, step), others);
}

Value emit_gather(Rewriter& rw, Value data, Value indices, int64_t axis) {
  return indices ? rw.emit(Op::Gather, {data, indices}, {{"axis", axis}}) : Value();
}

Value emit_flat_indices(Rewriter& rw, Value indices, std::span<const Dim> sizes, int64_t first,
                        std::optional<int64_t> tuple_size) {
  const int64_t count = tuple_size.value_or(1), grid_rank = indices.rank() - (tuple_size ? 1 : 0);
  const auto stride_of = [&](int64_t axis) { return product(sizes.subspan(axis + 1)); };
  Value rows;
  const auto add = [&](Value offsets) { rows = rows ? rw.emit(Op::Add, {rows, offsets}) : offsets; };
  for (int64_t axis = 0; axis < std::ssize(sizes); ++axis) {
    if ((axis < first || axis >= first + count) && !is_one(indices.dim(axis)))
      add(emit_leading_positions(rw, indices.dim(axis), stride_of(axis), grid_rank - axis));
  }
  const bool may_be_negative = sizes.size() > 1 && range_of(indices).low < 0;
  for (int64_t axis = first; axis < first + count; ++axis) {
    const Value given = tuple_size ? emit_gather(rw, indices, emit_scalar_dim(rw, axis - first), grid_rank) : indices;
    add(emit_offsets(rw, given, may_be_negative, sizes[axis], stride_of(axis)));
  }
  return rows;
}

}  // namespace onnxtrim
