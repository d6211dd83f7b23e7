// Operators that only move elements, written with others that do.
#include <algorithm>
#include <array>
#include <utility>
#include <vector>

#include "analysis/view.h"
#include "ops/contents.h"
#include "rewrite/emit.h"
#include "rules/families.h"
#include "rules/lowering/regrouping.h"
#include "rules/matching.h"
#include "target/target.h"
#include "tensor/numbers.h"

namespace onnxtrim {
namespace {

// Cuts out whole periods, gives the places in a period an axis of their own, and takes one of them.
Value slice_through_reshape(Rewriter& rw, Value data, const SliceRange& range, const Span& span) {
  const int64_t axis = range.axis;
  const Dim size = data.dim(axis), covered = span.length * range.step;
  if (range.step < 0 || !provably_at_least(size, covered)) return {};
  const bool is_whole = provably_equal(size, covered);
  const Dim begin = is_whole ? 0 : min(span.first, size - covered);
  // Where the axis may be empty, the first index is no constant, but the start as it is written is.
  const bool starts_in_first_period = is_whole && range.start.bounds().within(0, range.step - 1);
  const auto place = (starts_in_first_period ? range.start : span.first - begin).constant();
  if (!place) return {};
  Shape result = *data.shape();
  result[axis] = span.length;
  Shape periods = result;
  // The axes behind it merge with the period, so that the rank stays.
  const Dim inner = product(std::span(result).subspan(axis + 1));
  const bool merges = inner.constant() > 0;
  const Dim unit = merges ? inner : 1;
  if (merges) periods.resize(axis + 1);
  periods.insert(periods.begin() + axis + 1, unit * range.step);
  if (!is_whole) data = emit_slice(rw, data, std::array{SliceRange{axis, begin, begin + covered}});
  const SliceRange taken = {axis + 1, unit * *place, unit * (*place + 1)};
  return emit_regrouped(rw, emit_slice(rw, emit_regrouped(rw, data, periods), {&taken, 1}), result);
}

Value slice_through_gather(Rewriter& rw, Value data, const SliceRange& range, const Span& span) {
  return emit_gather(rw, data, emit_positions(rw, span.length, span.first, range.step), range.axis);
}

Outcome lower_steps(Rewriter& rw, Node node, Value (*take)(Rewriter&, Value, const SliceRange&, const Span&)) {
  const auto ranges = slice_ranges(node);
  if (rw.limit_broken_by(node) != Limit::Operand || !ranges) return kNoMatch;
  std::vector<SliceRange> plain = *ranges;
  if (std::erase_if(plain, [](const SliceRange& range) { return range.step != 1; }) == 0) return kNoMatch;
  Value data = emit_slice(rw, node.input(0), plain);
  for (const SliceRange& range : *ranges) {
    if (range.step == 1) continue;
    const Span span = clamp_range(range, data.dim(range.axis));
    if (!span.first.is_known() || !span.length.is_known()) return rw.decline("its bounds are not fixed");
    data = take(rw, data, range, span);
    if (!data) return rw.decline("the axis may not hold a whole number of steps forwards");
  }
  return rw.replace(node, data);
}

RULE(lower_strided_slice, "a Slice with a step -> Reshape, Slice, Reshape", .roots = {Op::Slice}, .flags = kLowers);
Outcome lower_strided_slice(Rewriter& rw, Node node) { return lower_steps(rw, node, slice_through_reshape); }

RULE(lower_strided_slice_to_gather, "a Slice with a step -> Gather", .roots = {Op::Slice}, .flags = kLowers);
Outcome lower_strided_slice_to_gather(Rewriter& rw, Node node) { return lower_steps(rw, node, slice_through_gather); }

// What an Expand or Tile does: it lays copies of its input side by side.
struct Copies {
  Value data;    // It has the result's rank.
  Shape counts;  // Along each axis.
};

std::optional<Copies> copies_of(Rewriter& rw, Node node) {
  const Value data = node.input(0), result = node.output();
  if (rw.limit_broken_by(node) != Limit::Operator || data.rank() < 0 || result.rank() < data.rank()) return {};
  if (node.is(Op::Tile)) {
    const auto repeats = known_elements(node.input(1));
    return repeats && std::ssize(*repeats) == data.rank() ? std::optional(Copies{data, *repeats}) : std::nullopt;
  }
  Shape counts = *result.shape();
  for (int64_t axis = -data.rank(); axis < 0; ++axis) {
    if (provably_equal(data.dim(axis), result.dim(axis))) {
      counts.end()[axis] = 1;
    } else if (!is_one(data.dim(axis))) {
      return std::nullopt;
    }
  }
  return Copies{emit_unsqueeze(rw, data, first_axes(result.rank() - data.rank())), counts};
}

// This is how grouped attention repeats its key and value heads.
RULE(lower_repetition_to_concat, "Expand or Tile by a few copies -> Concat", .roots = {Op::Expand, Op::Tile},
     .flags = kLowers);
Outcome lower_repetition_to_concat(Rewriter& rw, Node node) {
  constexpr int64_t kMostCopies = 32;
  auto copies = copies_of(rw, node);
  if (!copies) return kNoMatch;
  for (int64_t axis = 0; axis < std::ssize(copies->counts); ++axis) {
    const Dim count = copies->counts[axis];
    if (!count.is_constant()) return rw.decline("the number of copies is not fixed");
    if (!count.bounds().within(1, kMostCopies)) return rw.decline("it makes no copies, or more than 32");
    copies->data = emit_concat(rw, Values(count.offset(), copies->data), axis);
  }
  return rw.replace(node, copies->data);
}

RULE(lower_expand_to_tile, "Expand -> Tile", .roots = {Op::Expand}, .flags = kLowers);
Outcome lower_expand_to_tile(Rewriter& rw, Node node) {
  const auto copies = copies_of(rw, node);
  return copies ? rw.replace(node, rw.emit(Op::Tile, {copies->data, emit_dims(rw, copies->counts)})) : kNoMatch;
}

RULE(lower_tile_to_expand, "Tile -> Expand, between Reshapes", .roots = {Op::Tile}, .flags = kLowers);
Outcome lower_tile_to_expand(Rewriter& rw, Node node) {
  const auto copies = copies_of(rw, node);
  if (!copies) return kNoMatch;
  Shape spread, target;
  for (int64_t axis = 0; axis < std::ssize(copies->counts); ++axis) {
    const Dim size = copies->data.dim(axis), count = copies->counts[axis];
    spread.push_back(is_one(count) ? size : 1);
    target.push_back(count);
    if (is_one(count) || is_one(size)) continue;
    spread.push_back(size);
    target.emplace_back(1);
  }
  const Value expanded = rw.emit(Op::Expand, {emit_regrouped(rw, copies->data, spread), emit_dims(rw, target)});
  return rw.replace(node, emit_regrouped(rw, expanded, *node.output().shape()));
}

// Needs: a known rank.
RULE(lower_to_reshape, "Flatten, Squeeze or Unsqueeze -> Reshape", .roots = {Op::Flatten, Op::Squeeze, Op::Unsqueeze},
     .flags = kLowers);
Outcome lower_to_reshape(Rewriter& rw, Node node) {
  if (rw.limit_broken_by(node) != Limit::Operator || node.output().rank() < 0) return kNoMatch;
  return rw.replace(node, emit_regrouped(rw, node.input(0), *node.output().shape()));
}

// Needs: a known rank.
RULE(lower_split, "Split -> a Slice for each part", .roots = {Op::Split}, .flags = kLowers);
Outcome lower_split(Rewriter& rw, Node node) {
  const auto axis = axis_of(node);
  const Limit limit = rw.limit_broken_by(node);
  if ((limit != Limit::Operator && limit != Limit::Operand) || !axis) return kNoMatch;
  Values parts;
  Dim begin = 0;
  for (const Value part : node.outputs()) {
    const Dim end = begin + part.dim(*axis);
    if (!end.is_known()) return rw.decline("the sizes of its parts are not fixed");
    parts.push_back(emit_slice(rw, node.input(0), std::array{SliceRange{*axis, begin, end}}));
    begin = end;
  }
  return rw.replace(node, parts);
}

RULE(lower_depth_to_space, "DepthToSpace or SpaceToDepth -> Reshape, Transpose, Reshape",
     .roots = {Op::DepthToSpace, Op::SpaceToDepth}, .flags = kLowers);
Outcome lower_depth_to_space(Rewriter& rw, Node node) {
  const Value x = node.input(0), y = node.output();
  const Dim block = node.int_attribute("blocksize", 0);
  if (x.rank() != 4 || y.rank() != 4 || !provably_positive(block)) return kNoMatch;
  const bool spreads = node.is(Op::DepthToSpace), is_crd = node.string_attribute("mode", "DCR") == "CRD";
  const Value deep = spreads ? x : y, wide = spreads ? y : x;
  const Shape pixels = {x.dim(0), wide.dim(1), deep.dim(2), block, deep.dim(3), block};
  const Ints to_depth = is_crd ? Ints{0, 1, 3, 5, 2, 4} : Ints{0, 3, 5, 1, 2, 4};
  return rw.replace(node, spreads ? emit_permuted(rw, x, permuted(pixels, to_depth), inverse_of(to_depth), *y.shape())
                                  : emit_permuted(rw, x, pixels, to_depth, *y.shape()));
}

RULE(lower_gather_by_coordinates, "GatherND or GatherElements -> Gather from x with the indexed axes merged",
     .roots = {Op::GatherND, Op::GatherElements}, .flags = kLowers);
Outcome lower_gather_by_coordinates(Rewriter& rw, Node node) {
  const Value data = node.input(0), indices = node.input(1);
  const bool has_tuples = node.is(Op::GatherND);
  const int64_t first = has_tuples ? node.int_attribute("batch_dims", 0) : axis_of(node).value_or(-1);
  const int64_t count = has_tuples ? indices.dim(-1).constant().value_or(0) : 1;
  const int64_t grid_rank = indices.rank() - (has_tuples ? 1 : 0);
  if (data.rank() < 0 || indices.rank() < 0 || count < 1) return rw.decline("it is not known which axes it indexes");
  const bool fits_ranks = has_tuples ? first <= grid_rank : grid_rank == data.rank();
  if (first < 0 || count > data.rank() - first || !fits_ranks) return kNoMatch;

  const int64_t depth = has_tuples ? first + count : data.rank();
  const auto sizes = std::span(*data.shape()).first(depth);
  const Value rows = emit_flat_indices(rw, indices, sizes, first, has_tuples ? std::optional(count) : std::nullopt);
  Shape table(data.shape()->begin() + depth - 1, data.shape()->end());
  table[0] = product(sizes);
  return rw.replace(node, emit_gather(rw, emit_regrouped(rw, data, table), rows, 0));
}

// The places that a Gather by constants takes, counted from 0. The list is empty if they are not known.
Ints gathered_places(Node gather, int64_t axis) {
  Ints places = constant_ints(gather.input(1)).value_or(Ints());
  const int64_t size = gather.input(0).dim(axis).constant().value_or(0);
  for (int64_t& place : places) {
    if (place < -size || place >= size) return {};
    place += place < 0 ? size : 0;
  }
  return places;
}

// Some converters take the first axis for the batch, as with the stacked states of a recurrent layer.
// Needs: fixed shapes, and for a Gather one constant index.
RULE(lower_first_axis, "Concat or Gather along the first axis -> Concat or Slice of one row, between Reshapes",
     .roots = {Op::Concat, Op::Gather}, .flags = kLowers);
Outcome lower_first_axis(Rewriter& rw, Node node) {
  if (rw.limit_broken_by(node) != Limit::Operand || axis_of(node) != 0 || node.input(0).rank() < 2) return kNoMatch;
  const Ints places = node.is(Op::Gather) ? gathered_places(node, 0) : Ints();
  if (node.is(Op::Gather) && places.size() != 1) return kNoMatch;
  if (!std::ranges::all_of(node.inputs(), [](Value input) { return input.static_dims().has_value(); }))
    return rw.decline("its shapes are not fixed");
  Values rows;
  for (const Value input : node.is(Op::Gather) ? Values{node.input(0)} : node.inputs())
    rows.push_back(emit_regrouped(rw, input, {1, product(*input.shape())}));
  Value row = emit_concat(rw, rows, 1);
  const Dim length = product(std::span(*node.input(0).shape()).subspan(1));
  for (const int64_t place : places)
    row = emit_slice(rw, row, std::array{SliceRange{1, length * place, length * (place + 1)}});
  return node.output().rank() < 0 ? kNoMatch : rw.replace(node, emit_regrouped(rw, row, *node.output().shape()));
}

// Needs: an axis of a fixed size.
RULE(lower_gather_to_slices, "a Gather by constants -> a Slice for each run of neighbours, and Concat",
     .roots = {Op::Gather}, .flags = kLowers);
Outcome lower_gather_to_slices(Rewriter& rw, Node node) {
  constexpr size_t kMostRuns = 512;
  const auto axis = axis_of(node);
  const Limit limit = rw.limit_broken_by(node);
  if (limit != Limit::Operator && limit != Limit::Operand) return kNoMatch;
  if (!axis || !node.input(1).is_constant() || node.output().rank() < 0) return kNoMatch;
  const Ints places = gathered_places(node, *axis);
  if (places.empty()) return rw.decline("the size of its axis is not fixed");
  std::vector<SliceRange> runs;
  for (const int64_t place : places) {
    if (runs.empty() || runs.back().end != place) runs.push_back({*axis, place, place});
    runs.back().end = place + 1;
  }
  if (runs.size() > kMostRuns) return rw.decline("it would take more than 512 Slices");
  Values parts;
  for (const SliceRange& run : runs) parts.push_back(emit_slice(rw, node.input(0), {&run, 1}));
  return rw.replace(node, emit_regrouped(rw, emit_concat(rw, parts, *axis), *node.output().shape()));
}

// Needs: floats, and an axis of a fixed size.
RULE(lower_gather_assuming_finite,
     "a Gather by constants -> MatMul with zeros and ones, which spreads an infinity as NaN", .roots = {Op::Gather},
     .flags = kLowers | kApproximates);
Outcome lower_gather_assuming_finite(Rewriter& rw, Node node) {
  constexpr int64_t kLargestMatrix = int64_t{1} << 22;
  const Value x = node.input(0);
  const auto axis = axis_of(node);
  if (!axis || !is_float(x.element_type()) || node.output().rank() < 0) return kNoMatch;
  const Ints places = gathered_places(node, *axis);
  const int64_t count = std::ssize(places), size = x.dim(*axis).constant().value_or(0);
  if (count == 0 || size > kLargestMatrix / count) return kNoMatch;
  std::vector<double> matrix(static_cast<size_t>(size * count));
  for (int64_t column = 0; column < count; ++column) matrix[(places[column] * count) + column] = 1;
  Ints swap = first_axes(x.rank());
  std::swap(swap[*axis], swap.back());
  const Value picks = rw.constant(number_tensor(matrix, {size, count}, x.element_type()));
  const Value picked = emit_transpose(rw, rw.emit(Op::MatMul, {emit_transpose(rw, x, swap), picks}), swap);
  return rw.replace(node, emit_regrouped(rw, picked, *node.output().shape()));
}

}  // namespace

std::span<const Rule> move_lowerings() {
  return kRuleTable<lower_strided_slice_rule, lower_strided_slice_to_gather_rule, lower_repetition_to_concat_rule,
                    lower_expand_to_tile_rule, lower_tile_to_expand_rule, lower_depth_to_space_rule,
                    lower_gather_by_coordinates_rule, lower_to_reshape_rule, lower_split_rule, lower_first_axis_rule,
                    lower_gather_to_slices_rule, lower_gather_assuming_finite_rule>;
}

}  // namespace onnxtrim
