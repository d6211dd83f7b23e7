#include "rewrite/emit.h"

#include <algorithm>

#include "ops/equivalent_operands.h"
#include "rewrite/shape_plan.h"
#include "target/target.h"
#include "tensor/numbers.h"

namespace onnxtrim {
namespace {

Values emit_with_list(Rewriter& rw, Op op, Value data, const Ints& list, Attributes attributes, size_t outputs = 1) {
  if (rw.opset() >= list_input_since(op))
    return rw.emit_outputs(op, {data, rw.ints(list)}, std::move(attributes), outputs);
  attributes.push_back({op == Op::Split ? "split" : "axes", list});
  return rw.emit_outputs(op, {data}, std::move(attributes), outputs);
}

Value fail(Rewriter& rw) { return rw.constant({}); }

Value emit_planned(Rewriter& rw, const std::vector<Shape>& candidates, int64_t rank, const Values& sources = {}) {
  constexpr size_t kMostSources = 128;
  const Node anchor = rw.anchor();
  ShapePlan plan(rw.opset(), rw.target().limits_nodes());
  const Values& inputs = anchor->graph.root()->inputs;
  for (const Value input : std::span(inputs).first(std::min(inputs.size(), kMostSources))) plan.add_source(input);
  const Values& nearest = sources.empty() ? anchor.inputs() : sources;
  Values nearby(nearest.begin(), nearest.begin() + static_cast<int64_t>(std::min(nearest.size(), kMostSources)));
  for (size_t index = 0; index < nearby.size(); ++index) {
    const Node producer = nearby[index].producer();
    if (!producer) continue;
    for (const Value input : producer.inputs()) {
      if (nearby.size() < kMostSources && !input.is_constant() && std::ranges::count(nearby, input) == 0)
        nearby.push_back(input);
    }
  }
  const int64_t most_axes = rw.target().max_rank(Op::Shape);
  for (size_t index = nearby.size(); index-- > 0;) {
    if (nearby[index].rank() <= most_axes) plan.add_source(nearby[index]);
  }
  const auto step = plan.cheapest(candidates, rank, ElementType::Int64, anchor);
  return step ? plan.emit(rw, *step) : fail(rw);
}

}  // namespace

Attributes with_pads(const Attributes& attributes, const Ints& pads) {
  return with_attribute(without_attribute(attributes, "auto_pad"), {"pads", pads});
}

Value emit_squeeze(Rewriter& rw, Value data, const Ints& axes) {
  return axes.empty() ? data : emit_with_list(rw, Op::Squeeze, data, axes, {})[0];
}

Value emit_unsqueeze(Rewriter& rw, Value data, const Ints& axes) {
  return axes.empty() ? data : emit_with_list(rw, Op::Unsqueeze, data, axes, {})[0];
}

Value emit_reduce(Rewriter& rw, Op op, Value data, const Ints& axes, bool keep_dims) {
  return emit_with_list(rw, op, data, axes, {{"keepdims", int64_t{keep_dims}}})[0];
}

Value emit_transpose(Rewriter& rw, Value data, const Ints& perm) {
  return std::ranges::is_sorted(perm) ? data : rw.emit(Op::Transpose, {data}, {{"perm", perm}});
}

Value emit_cast(Rewriter& rw, Value data, ElementType to) {
  return data.element_type() == to ? data : rw.emit(Op::Cast, {data}, {{"to", static_cast<int64_t>(to)}});
}

Value emit_concat(Rewriter& rw, const Values& parts, int64_t axis) {
  return parts.size() == 1 ? parts[0] : rw.emit(Op::Concat, parts, {{"axis", axis}});
}

Values emit_split(Rewriter& rw, Value data, int64_t axis, const Ints& sizes) {
  return emit_with_list(rw, Op::Split, data, sizes, {{"axis", axis}}, sizes.size());
}

Value emit_slice(Rewriter& rw, Value data, std::span<const SliceRange> ranges, const Values& sources) {
  Shape starts, ends;
  Ints axes, steps;
  for (const SliceRange& range : ranges) {
    starts.push_back(range.start);
    ends.push_back(range.end);
    axes.push_back(range.axis);
    steps.push_back(range.step);
  }
  if (ranges.empty()) return data;
  if (rw.opset() >= list_input_since(Op::Slice)) {
    return rw.emit(Op::Slice,
                   {data, emit_dims(rw, starts, sources), emit_dims(rw, ends, sources), rw.ints(axes), rw.ints(steps)});
  }
  const auto first = constants_of(starts), last = constants_of(ends);
  if (!first || !last || steps != Ints(steps.size(), 1)) return fail(rw);
  return rw.emit(Op::Slice, {data}, {{"axes", axes}, {"ends", *last}, {"starts", *first}});
}

Value emit_piece(Rewriter& rw, const Piece& piece) {
  if (piece.is_whole()) return piece.whole;
  if (piece.drops_axis)
    return rw.emit(Op::Gather, {piece.whole, emit_scalar_dim(rw, piece.begin)}, {{"axis", piece.axis}});
  const Dim end = piece.end.is_constant() ? piece.end : kInt64Max;
  return emit_slice(rw, piece.whole, std::array{SliceRange{piece.axis, piece.begin, end}});
}

Value emit_pad(Rewriter& rw, Value data, const Ints& amounts, const Tensor& fill) {
  if (rw.opset() >= list_input_since(Op::Pad))
    return rw.emit(Op::Pad, {data, rw.ints(amounts), fill ? rw.constant(fill) : Value()});
  const double number = numbers_of(fill).value_or(std::vector{0.0})[0];
  const auto narrowed = static_cast<float>(number);
  return narrowed == number ? rw.emit(Op::Pad, {data}, {{"pads", amounts}, {"value", narrowed}}) : fail(rw);
}

Value emit_reshape(Rewriter& rw, Value data, const Shape& result, const Values& sources) {
  const std::vector<Shape> targets = reshape_targets(data.shape(), result);
  const auto numbers = first_constant(targets);
  return rw.emit(Op::Reshape, {data, numbers ? rw.ints(*numbers) : emit_planned(rw, targets, 1, sources)});
}

Value emit_dims(Rewriter& rw, const Shape& dims, const Values& sources) {
  const auto numbers = constants_of(dims);
  return numbers ? rw.ints(*numbers) : emit_planned(rw, {dims}, 1, sources);
}

Value emit_scalar_dim(Rewriter& rw, Dim dim) { return emit_planned(rw, {{dim}}, 0); }

Outcome replace_if_freed(Rewriter& rw, Node node, Value by, Value freed) {
  return freed.has_single_use() ? rw.replace(node, by) : rw.decline("its dims cannot be computed from anything else");
}

}  // namespace onnxtrim
