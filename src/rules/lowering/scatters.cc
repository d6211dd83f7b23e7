// Scatters whose indices are only known at run time. indexing/scatter.cc has those that assign to a slice.
#include <algorithm>
#include <span>

#include "analysis/value_range.h"
#include "ops/contents.h"
#include "ops/traits.h"
#include "rewrite/emit.h"
#include "rules/families.h"
#include "rules/lowering/regrouping.h"

namespace onnxtrim {
namespace {

// Whether no two updates of the ScatterElements go to one place. `places` are its indices into the flattened data.
bool writes_once(Node node, int64_t axis, Value places) {
  const Value indices = node.input(1);
  const Node top = indices.producer(Op::TopK);
  if (indices.dim(axis) == 1 || (top && indices == top.output(1) && axis_of(top) == axis)) return true;
  auto listed = constant_ints(places);
  if (!listed) return false;
  std::ranges::sort(*listed);
  return (listed->empty() || listed->front() >= 0) && std::ranges::adjacent_find(*listed) == listed->end();
}

// Of two updates of one place, ONNX Runtime keeps the last in a ScatterElements, and either in a ScatterND.
// Needs: known ranks.
Outcome flatten_scatter(Rewriter& rw, Node node, bool trusts_indices) {
  const Value data = node.input(0), indices = node.input(1);
  const auto axis = axis_of(node);
  if (!axis || indices.rank() != data.rank()) return rw.decline("a rank is not known");
  const Dim count = product(*indices.shape());
  const Value places = emit_flat_indices(rw, indices, *data.shape(), *axis, std::nullopt);
  if (!trusts_indices && only_moves(node) && !writes_once(node, *axis, places))
    return rw.decline("its indices may repeat");
  const Values inputs = {emit_regrouped(rw, data, {product(*data.shape())}), emit_regrouped(rw, places, {count, 1}),
                         emit_regrouped(rw, node.input(2), {count})};
  const Value flat = rw.emit(Op::ScatterND, inputs, without_attribute(node->attributes, "axis"));
  return rw.replace(node, emit_regrouped(rw, flat, *data.shape()));
}

// Needs: a reduction, or indices that cannot repeat.
RULE(lower_scatter_elements, "ScatterElements -> ScatterND into the flattened tensor", .roots = {Op::ScatterElements},
     .flags = kLowers);
Outcome lower_scatter_elements(Rewriter& rw, Node node) { return flatten_scatter(rw, node, /*trusts_indices=*/false); }

RULE(lower_scatter_assuming_distinct,
     "ScatterElements -> ScatterND, which may keep another update where an index repeats",
     .roots = {Op::ScatterElements}, .flags = kLowers | kApproximates);
Outcome lower_scatter_assuming_distinct(Rewriter& rw, Node node) {
  return flatten_scatter(rw, node, /*trusts_indices=*/true);
}

// Each row of the data is compared with each index. Without a reduction, the last update of a row wins.
// Needs: fixed shapes whose comparisons fit into memory, and no reduction but a sum of floats.
RULE(lower_scatter_by_comparing, "ScatterND by any indices -> Equal, and a Gather or a ReduceSum of the updates",
     .roots = {Op::ScatterND}, .flags = kLowers);
Outcome lower_scatter_by_comparing(Rewriter& rw, Node node) {
  constexpr double kMostComparisons = 0x1p23;
  const Value data = node.input(0), indices = node.input(1);
  const bool sums = node.string_attribute("reduction", "none") == "add" && is_float(data.element_type());
  if (only_moves(node) && indices.is_constant()) return kNoMatch;
  if (!only_moves(node) && !sums) return rw.decline("its reduction is no sum of floats");
  if (sums && !rw.may_round(node.output())) return rw.decline("its result must keep its rounding");
  if (!data.static_dims() || !indices.static_dims()) return rw.decline("its shapes are not fixed");
  const int64_t depth = indices.dim(-1).constant().value_or(0);
  if (depth < 1 || depth > data.rank()) return kNoMatch;
  const auto sizes = std::span(*data.shape()).first(depth);
  const Dim rows = product(sizes), width = product(std::span(*data.shape()).subspan(depth));
  const Dim count = product(std::span(*indices.shape()).first(indices.rank() - 1));
  const auto comparisons = (rows * count * (sums ? width : 1)).constant();
  if (!comparisons || *comparisons == 0 || static_cast<double>(*comparisons) > kMostComparisons)
    return rw.decline("it has no updates, or too many to compare with each row");

  const Value places = emit_regrouped(rw, emit_flat_indices(rw, indices, sizes, 0, depth), {count, 1});
  Value hits = rw.emit(Op::Equal, {places, emit_positions(rw, rows)});
  if (depth == 1 && range_of(indices).low < 0)
    hits = rw.emit(Op::Or, {hits, rw.emit(Op::Equal, {places, emit_positions(rw, rows, -rows.offset())})});
  const Value table = emit_regrouped(rw, data, {rows, width});
  Value result;
  if (sums) {
    const Value updates = emit_regrouped(rw, node.input(2), {count, 1, width});
    const Value terms = rw.emit(Op::Where, {emit_unsqueeze(rw, hits, {2}), updates, rw.scalar(data, 0)});
    result = rw.emit(Op::Add, {table, emit_reduce(rw, Op::ReduceSum, terms, {0}, false)});
  } else {
    // The updates follow the rows, so the greatest candidate is the source. Float holds them all.
    const auto numbered = [&](Value positions) { return emit_cast(rw, positions, ElementType::Float); };
    const Value later = numbered(emit_unsqueeze(rw, emit_positions(rw, count, rows), {1}));
    const Value candidates = rw.emit(Op::Where, {hits, later, numbered(emit_positions(rw, rows))});
    const Value sources = emit_cast(rw, emit_reduce(rw, Op::ReduceMax, candidates, {0}, false), ElementType::Int64);
    result =
        emit_gather(rw, emit_concat(rw, {table, emit_regrouped(rw, node.input(2), {count, width})}, 0), sources, 0);
  }
  return rw.replace(node, emit_regrouped(rw, result, *data.shape()));
}

}  // namespace

std::span<const Rule> scatter_lowerings() {
  return kRuleTable<lower_scatter_elements_rule, lower_scatter_assuming_distinct_rule, lower_scatter_by_comparing_rule>;
}

}  // namespace onnxtrim
