// ScatterNDs that come from assigning to a slice, or whose indices are constant.
#include <algorithm>
#include <array>

#include "analysis/piece.h"
#include "ops/contents.h"
#include "ops/traits.h"
#include "rewrite/emit.h"
#include "rules/families.h"
#include "rules/indexing/index_tuples.h"
#include "rules/lowering/regrouping.h"
#include "rules/matching.h"
#include "target/target.h"

namespace onnxtrim {
namespace {

// One entry of every index tuple, with a last axis of 1.
Value coordinate_of(Rewriter& rw, Value indices, int64_t entry) {
  const int64_t last = indices.rank() - 1;
  if (indices.dim(last) == 1) return indices;
  if (indices.is_constant()) return emit_piece(rw, {indices, last, entry, entry + 1});
  const Node concat = indices.producer(Op::Concat);
  const auto is_column = [](Value part) { return part.dim(-1) == 1; };
  return concat && axis_of(concat) == last && std::ranges::all_of(concat.inputs(), is_column) ? concat.input(entry)
                                                                                              : Value();
}

// Evenly spaced places along an axis.
struct Stripe {
  int64_t axis = 0;
  Dim first, length = 1;
  int64_t step = 1;
};

// The box that a ScatterND fills in row-major order: a stripe of each axis that it indexes.
std::optional<std::vector<Stripe>> scattered_box(Rewriter& rw, Node scatter) {
  const Value indices = scatter.input(1);
  const int64_t depth = indices.dim(-1).constant().value_or(0), grid_rank = indices.rank() - 1;
  if (depth < 1 || depth > scatter.input(0).rank()) return std::nullopt;
  std::vector<Stripe> box;
  int64_t grid_axis = 0;
  const auto skip_ones = [&] {
    while (grid_axis < grid_rank && provably_equal(indices.dim(grid_axis), 1)) ++grid_axis;
  };
  for (int64_t entry = 0; entry < depth; ++entry) {
    auto progression = progression_of(coordinate_of(rw, indices, entry));
    if (!progression || std::ssize(progression->strides) != indices.rank()) return std::nullopt;
    Stripe& stripe = box.emplace_back(Stripe{entry, progression->base});
    skip_ones();
    if (const int64_t step = progression->strides[grid_axis].constant().value_or(0); step != 0) {
      stripe.step = step;
      progression->strides[grid_axis] = 0;
      stripe.length = indices.dim(grid_axis++);
    }
    if (progression->strides != Shape(indices.rank())) return std::nullopt;
    if (provably_at_least(-1, stripe.first)) stripe.first = stripe.first + scatter.input(0).dim(entry);
  }
  skip_ones();
  return grid_axis == grid_rank ? std::optional(box) : std::nullopt;
}

// Where another axis is empty, nothing checks that the stripe lies within this one.
bool lies_within(const Stripe& stripe, Dim size) {
  const Dim last = stripe.first + ((stripe.length - 1) * stripe.step);
  const Dim low = stripe.step > 0 ? stripe.first : last, end = (stripe.step > 0 ? last : stripe.first) + 1;
  const SliceRange range = {stripe.axis, low, end, std::abs(stripe.step)};
  const bool fills_periods =
      provably_equal(stripe.length * stripe.step, size) && low.bounds().within(0, stripe.step - 1);
  return provably_at_least(low, 0) && (provably_at_least(size, end) || fills_periods ||
                                       provably_equal(clamp_range(range, size).length, stripe.length));
}

Value emit_stripe(Rewriter& rw, Value data, const Stripe& stripe) {
  if (stripe.step != 1)
    return emit_gather(rw, data, emit_positions(rw, stripe.length, stripe.first, stripe.step), stripe.axis);
  return emit_slice(rw, data, std::array{SliceRange{stripe.axis, stripe.first, stripe.first + stripe.length}});
}

// The sources are indices into the data with the updates behind it.
Value emit_overwritten(Rewriter& rw, Value data, Value updates, int64_t axis, Value sources) {
  return emit_gather(rw, emit_concat(rw, {data, updates}, axis), sources, axis);
}

// Those sources for updates at these places.
Value listed_sources(Rewriter& rw, int64_t size, const Ints& places) {
  Ints sources = first_axes(size);
  for (int64_t index = 0; index < std::ssize(places); ++index) sources[places[index]] = size + index;
  return rw.ints(sources);
}

constexpr int64_t kMostListedPlaces = int64_t{1} << 22;

Value emit_sources(Rewriter& rw, Dim size, const Stripe& stripe) {
  if (constants_of(Shape{size, stripe.first, stripe.length}) && size.offset() <= kMostListedPlaces) {
    Ints places = first_axes(stripe.length.offset());
    for (int64_t& place : places) place = stripe.first.offset() + (place * stripe.step);
    return listed_sources(rw, size.offset(), places);
  }
  const auto apply = [&](Op op, Value list, Dim number) { return rw.emit(op, {list, emit_scalar_dim(rw, number)}); };
  const Value places = emit_positions(rw, size), offsets = apply(Op::Sub, places, stripe.first);
  const Value steps = apply(Op::Max, apply(Op::Div, offsets, stripe.step), 0);
  const Value is_on_step = rw.emit(Op::Equal, {apply(Op::Mul, steps, stripe.step), offsets});
  const Value is_updated = rw.emit(Op::And, {is_on_step, apply(Op::Less, steps, stripe.length)});
  return rw.emit(Op::Where, {is_updated, apply(Op::Add, steps, size), places});
}

// The data with the updates in the place of the stripe.
Value emit_spliced(Rewriter& rw, Value data, Value updates, const Stripe& stripe) {
  if (data.rank() < 0 || updates.rank() < 0) return {};
  const int64_t axis = stripe.axis;
  const Dim size = data.dim(axis), end = stripe.first + stripe.length;
  if (stripe.step == 1) {
    Values parts = {updates};
    if (stripe.first != 0)
      parts.insert(parts.begin(), emit_slice(rw, data, std::array{SliceRange{axis, 0, stripe.first}}));
    if (!provably_at_least(end, size))
      parts.push_back(emit_slice(rw, data, std::array{SliceRange{axis, end, kInt64Max}}));
    return emit_concat(rw, parts, axis);
  }
  if (rw.target().has(Op::Gather)) return emit_overwritten(rw, data, updates, axis, emit_sources(rw, size, stripe));
  // With an axis for the places in a period, the stripe is one of them.
  if (!provably_equal(stripe.length * stripe.step, size) || !stripe.first.bounds().within(0, stripe.step - 1))
    return {};
  Shape periods = *updates.shape();
  periods.insert(periods.begin() + axis + 1, stripe.step);
  const Value split = emit_regrouped(rw, data, periods), column = emit_unsqueeze(rw, updates, {axis + 1});
  return emit_regrouped(rw, emit_spliced(rw, split, column, {axis + 1, stripe.first}), *data.shape());
}

// Cuts down to the box one axis at a time, and puts the pieces together on the way back.
Value emit_assigned(Rewriter& rw, Value data, Value updates, std::span<const Stripe> cuts) {
  if (cuts.empty()) return updates;
  if (cuts.size() > 1) updates = emit_assigned(rw, emit_stripe(rw, data, cuts[0]), updates, cuts.subspan(1));
  return emit_spliced(rw, data, updates, cuts[0]);
}

enum class Coverage : uint8_t { Everything, OneRange, AnyBox };

// x[:, a:b] = y -> Concat(x[:, :a], y, x[:, b:])
// Needs: no reduction, and indices that fill a box.
Outcome splice_updates(Rewriter& rw, Node node, Coverage least) {
  const Value data = node.input(0);
  if (!only_moves(node) || !node.input(2)) return kNoMatch;
  if (least != Coverage::AnyBox && is_shape_arithmetic(node.output())) return kNoMatch;
  auto cuts = scattered_box(rw, node);
  if (!cuts) return kNoMatch;
  Shape shape = *data.shape();
  std::erase_if(*cuts, [&](const Stripe& stripe) {
    return stripe.step == 1 && provably_equal(stripe.first, 0) && provably_equal(stripe.length, shape[stripe.axis]);
  });
  const bool is_one_range = cuts->size() == 1 && cuts->front().step == 1;
  const Coverage coverage = is_one_range ? Coverage::OneRange : Coverage::AnyBox;
  if (!cuts->empty() && coverage > least) return kNoMatch;
  for (const Stripe& cut : *cuts) {
    if (!lies_within(cut, shape[cut.axis])) return rw.decline("the range may lie outside the axis");
    shape[cut.axis] = cut.length;
  }
  Value updates = node.input(2);
  if (!has_shape(updates, shape))
    updates = least == Coverage::AnyBox ? emit_regrouped(rw, updates, shape) : emit_reshape(rw, updates, shape);
  const Value result = emit_assigned(rw, data, updates, *cuts);
  return result ? rw.replace(node, result) : rw.decline("the axis may not hold a whole number of steps");
}

RULE(concat_instead_of_scatter, "ScatterND over everything or a computed range -> the updates between Slices",
     .roots = {Op::ScatterND});
Outcome concat_instead_of_scatter(Rewriter& rw, Node node) {
  return splice_updates(rw, node, node.input(1).is_constant() ? Coverage::Everything : Coverage::OneRange);
}

// These forms save no nodes.
RULE(concat_instead_of_constant_scatter,
     "ScatterND over a constant range, or over several ranges or with steps -> the updates between Slices",
     .roots = {Op::ScatterND}, .flags = kByName | kLowers);
Outcome concat_instead_of_constant_scatter(Rewriter& rw, Node node) {
  return splice_updates(rw, node, Coverage::AnyBox);
}

RULE(lower_scatter_to_gather, "ScatterND by any constants -> Gather from x and the updates", .roots = {Op::ScatterND},
     .flags = kLowers);
Outcome lower_scatter_to_gather(Rewriter& rw, Node node) {
  const Value data = node.input(0);
  const int64_t depth = node.input(1).dim(-1).constant().value_or(0);
  if (!only_moves(node)) return rw.decline("it has a reduction");
  if (!node.input(1).is_constant()) return rw.decline("its indices are neither constant nor those of a slice");
  if (depth < 1 || depth > data.rank()) return kNoMatch;
  const auto indexed = std::span(*data.shape()).first(depth);
  const auto sizes = constants_of(indexed);
  const int64_t size = product(indexed).constant().value_or(kInt64Max);
  if (!sizes || size > kMostListedPlaces) return rw.decline("the indexed axes are too large, or not fixed");
  const auto tuples = constant_ints(node.input(1), kMostListedPlaces);
  const auto places = tuples ? merged_indices(*tuples, *sizes) : std::nullopt;
  if (!places) return rw.decline("an index is out of range, or they are too many");
  const auto as_rows = [&](Value value, int64_t count) {
    Shape shape(data.shape()->begin() + depth - 1, data.shape()->end());
    shape[0] = count;
    return emit_regrouped(rw, value, shape);
  };
  const Value rows = as_rows(data, size), updates = as_rows(node.input(2), std::ssize(*places));
  const Value result = emit_overwritten(rw, rows, updates, 0, listed_sources(rw, size, *places));
  return rw.replace(node, emit_regrouped(rw, result, *data.shape()));
}

}  // namespace

std::span<const Rule> scatter_rules() {
  return kRuleTable<concat_instead_of_scatter_rule, concat_instead_of_constant_scatter_rule,
                    lower_scatter_to_gather_rule>;
}

}  // namespace onnxtrim
