// Axes, sizes and bounds that moved from attributes to inputs, and other changes to how operands are given.
#include <algorithm>
#include <array>
#include <bit>
#include <limits>

#include "edit/opset/steps.h"
#include "ops/contents.h"
#include "rewrite/emit.h"
#include "tensor/numbers.h"

namespace onnxtrim {
namespace {

// An empty list stands for none.
void move_to_input(OpsetAdapter& at, std::string_view name, size_t slot) {
  const Ints list = at.node.ints_attribute(name);
  if (!list.empty()) at.set_input(slot, at.rw.ints(list));
  at.drop_attribute(name);
}

void move_to_attribute(OpsetAdapter& at, const std::string& name, size_t slot) {
  const Ints list = at.node.input(slot) ? at.constant_input(slot, name) : Ints();
  if (!list.empty()) at.set_attribute({name, list});
  at.omit_input(slot);
}

void raise_axes(OpsetAdapter& at) { move_to_input(at, "axes", 1); }

void raise_unsqueeze(OpsetAdapter& at) {
  at.node.ints_attribute("axes").empty() ? at.replace({at.node.input(0)}) : raise_axes(at);
}

void lower_squeeze(OpsetAdapter& at) {
  const Node node = at.node;
  if (!node.input(1) || !at.constant_input(1, "axes").empty()) return move_to_attribute(at, "axes", 1);
  OpsetAdapter::require(node.is(Op::Unsqueeze) || squeezed_axes(node), "runtimes differ on its empty list of axes");
  at.replace({node.input(0)});
}

void lower_reduction(OpsetAdapter& at) {
  const Node node = at.node;
  if (node.int_attribute("noop_with_empty_axes", 0) != 0 && (!node.input(1) || at.constant_input(1, "axes").empty())) {
    // Over no axes, ReduceL1 and its like still apply their function to each element.
    return at.replace({emit_reduce(at.rw, node.op(), emit_unsqueeze(at.rw, node.input(0), {0}), {0}, false)});
  }
  move_to_attribute(at, "axes", 1);
  at.drop_attribute("noop_with_empty_axes");
}

void raise_slice(OpsetAdapter& at) {
  if (at.node.ints_attribute("starts").empty()) return at.replace({at.node.input(0)});
  move_to_input(at, "starts", 1);
  move_to_input(at, "ends", 2);
  move_to_input(at, "axes", 3);
}

void lower_slice(OpsetAdapter& at) {
  const Ints steps = at.node.input(4) ? at.constant_input(4, "steps") : Ints();
  OpsetAdapter::require(steps == Ints(steps.size(), 1), "it has steps other than 1");
  at.omit_input(4);
  move_to_attribute(at, "starts", 1);
  move_to_attribute(at, "ends", 2);
  move_to_attribute(at, "axes", 3);
}

void raise_split_sizes(OpsetAdapter& at) { move_to_input(at, "split", 1); }

bool splits_evenly(Node split) {
  const auto sizes = split_sizes(split);
  return sizes && std::ranges::all_of(*sizes, [&](Dim size) { return provably_equal(size, sizes->front()); });
}

void lower_split_sizes(OpsetAdapter& at) {
  const Node node = at.node;
  // A branch that is never taken may have negative sizes, and runtimes refuse to load those as an attribute.
  const auto sizes = constant_ints(node.input(1));
  if (!node.input(1) || (sizes && std::ranges::all_of(*sizes, [](int64_t size) { return size >= 0; })))
    return move_to_attribute(at, "split", 1);
  if (splits_evenly(node)) return at.omit_input(1);
  const Value axis = at.rw.ints({node.int_attribute("axis", 0)});
  Value start = at.rw.ints({0});
  Values pieces;
  for (int64_t index = 0; index < std::ssize(node.outputs()); ++index) {
    const Value end = at.emit(Op::Add, {start, at.emit(Op::Gather, {node.input(1), at.rw.ints({index})})});
    pieces.push_back(at.emit(Op::Slice, {node.input(0), std::exchange(start, end), end, axis}));
  }
  at.replace(pieces);
}

// The sizes that `num_outputs` stands for: equal ones, rounded up, and the rest.
Value emit_chunk_sizes(OpsetAdapter& at) {
  const int64_t count = std::ssize(at.node.outputs());
  const Value whole = at.size_of(at.node.input(0), at.node.int_attribute("axis", 0)), others = at.rw.ints({count - 1});
  const Value chunk = at.emit(Op::Div, {at.emit(Op::Add, {whole, others}), at.rw.ints({count})});
  Values sizes(count, chunk);
  sizes.back() = at.emit(Op::Sub, {whole, at.emit(Op::Mul, {chunk, others})});
  return emit_concat(at.rw, sizes, 0);
}

void raise_split_count(OpsetAdapter& at) {
  const Node node = at.node;
  if (node.input(1) && node.input(1).dim(0) != 0) return;
  // ONNX Runtime refuses `num_outputs` for an empty axis.
  if (may_be_zero(node.input(0).dim(node.int_attribute("axis", 0)))) return at.set_input(1, emit_chunk_sizes(at));
  at.omit_input(1);
  at.set_attribute({"num_outputs", std::ssize(node.outputs())});
}

void lower_split_count(OpsetAdapter& at) {
  if (!at.node.input(1) && !splits_evenly(at.node)) at.set_input(1, emit_chunk_sizes(at));
  at.drop_attribute("num_outputs");
}

// An input's one number, if a float attribute can hold it.
std::optional<float> as_attribute(Value value) {
  const auto number = single_number(value);
  return number && static_cast<float>(*number) == *number ? std::optional(static_cast<float>(*number)) : std::nullopt;
}

void raise_pad(OpsetAdapter& at) {
  at.set_input(1, at.rw.ints(at.node.ints_attribute("pads")));
  if (const auto* fill = at.node.attribute<float>("value"); fill != nullptr && std::bit_cast<uint32_t>(*fill) != 0)
    at.set_input(2, at.scalar(at.element_type(), *fill));
  at.drop_attribute("pads");
  at.drop_attribute("value");
}

void lower_pad(OpsetAdapter& at) {
  if (at.node.input(2) && at.node.string_attribute("mode", "constant") == "constant") {
    const auto fill = as_attribute(at.node.input(2));
    if (!fill) OpsetAdapter::refuse("its input 'constant_value' is not a constant that a float holds");
    at.set_attribute({"value", *fill});
  }
  at.omit_input(2);
  move_to_attribute(at, "pads", 1);
}

void lower_pad_axes(OpsetAdapter& at) {
  if (!at.node.input(3)) return;
  const int64_t rank = at.rank();
  const auto axes = normalize_axes(at.constant_input(3, "axes"), rank);
  if (!axes) OpsetAdapter::refuse("its axes are not valid");
  Ints places = *axes;
  for (const int64_t axis : *axes) places.push_back(rank + axis);
  at.set_input(1, emit_spread(at, at.node.input(1), places, at.rw.ints(Ints(2 * rank)), 2 * rank));
  at.omit_input(3);
}

void lower_wrapping_pad(OpsetAdapter& at) {
  if (at.node.string_attribute("mode", "") != "wrap") return;
  const auto symbolic = pad_amounts(at.node);
  const auto amounts = symbolic ? constants_of(*symbolic) : std::nullopt;
  if (!amounts) OpsetAdapter::refuse("it wraps around, by amounts that are not constant");
  Value data = at.node.input(0);
  for (int64_t axis = 0; axis < at.rank(); ++axis) {
    const int64_t before = (*amounts)[axis], after = (*amounts)[at.rank() + axis];
    if (before == 0 && after == 0) continue;
    OpsetAdapter::require(std::min(before, after) >= 0 && provably_at_least(data.dim(axis), std::max(before, after)),
                          "it wraps around, and may crop or go round more than once");
    const auto piece = [&](Dim start, Dim end) {
      return emit_slice(at.rw, data, std::array{SliceRange{axis, start, end}});
    };
    Values parts = {data};
    if (before > 0) parts.insert(parts.begin(), piece(-before, kLargestDim));
    if (after > 0) parts.push_back(piece(0, after));
    data = at.emit(Op::Concat, parts, {{"axis", axis}});
  }
  at.replace({data});
}

constexpr float kLargestFloat = std::numeric_limits<float>::max();

// A missing bound is the largest float before opset 11, and the type's largest number from then on.
void raise_clip(OpsetAdapter& at) {
  const auto raise = [&](std::string_view name, size_t slot, float usual) {
    const float bound = at.node.float_attribute(name, usual);
    if (bound != usual || at.element_type() != ElementType::Float)
      at.set_input(slot, at.scalar(at.element_type(), bound));
    at.drop_attribute(name);
  };
  raise("min", 1, -kLargestFloat);
  raise("max", 2, kLargestFloat);
}

// The bound is null where the node needs none. Floats always have bounds, which an infinity exceeds.
Value clip_bound(OpsetAdapter& at, size_t slot) {
  const ElementType type = at.element_type();
  if (at.node.input(slot) || !is_float(type)) return at.node.input(slot);
  return at.scalar(type, slot == 1 ? -float_format(type).largest : float_format(type).largest);
}

void lower_clip(OpsetAdapter& at) {
  const auto least = as_attribute(clip_bound(at, 1)), most = as_attribute(clip_bound(at, 2));
  if (!least || !most || *least > *most) return at.replace({emit_clip_in_parts(at)});
  at.set_attribute({"min", *least});
  at.set_attribute({"max", *most});
  at.omit_input(1);
  at.omit_input(2);
}

void raise_top_k(OpsetAdapter& at) {
  at.set_input(1, at.rw.ints({at.node.int_attribute("k", 0)}));
  at.drop_attribute("k");
}

int64_t single_constant(OpsetAdapter& at, size_t slot, std::string_view name) {
  const Ints numbers = at.constant_input(slot, name);
  OpsetAdapter::require(numbers.size() == 1, "it has a list where one number belongs");
  return numbers[0];
}

void lower_top_k(OpsetAdapter& at) {
  at.set_attribute({"k", single_constant(at, 1, "K")});
  at.omit_input(1);
}

// A sorted result is one of the orders that `sorted=0` allows.
void lower_top_k_order(OpsetAdapter& at) { at.drop_attribute("sorted"); }

// The default axis is 1 before opset 20, and -2 from then on.
void raise_dft(OpsetAdapter& at) {
  at.set_input(2, at.rw.constant(int_list({at.node.int_attribute("axis", 1)}).with_dims({})));
  at.drop_attribute("axis");
}

void lower_dft(OpsetAdapter& at) {
  const int64_t axis = at.node.input(2) ? single_constant(at, 2, "axis") : -2;
  at.set_attribute({"axis", normalize_axis(axis, at.node.input(0).rank()).value_or(axis)});
  at.omit_input(2);
}

void lower_reshape(OpsetAdapter& at) {
  const Node node = at.node;
  if (node.int_attribute("allowzero", 0) != 0)
    at.replace({emit_exact_reshape(at, node.input(0), node.input(1), node.output().shape())});
}

// Slice clamps as Shape does.
void lower_shape(OpsetAdapter& at) {
  const int64_t start = at.node.int_attribute("start", 0), end = at.node.int_attribute("end", kInt64Max);
  if (start == 0 && end == kInt64Max) return at.drop_attribute("end");
  at.replace({at.emit(Op::Slice, {at.emit(Op::Shape, {at.node.input(0)}), at.rw.ints({start}), at.rw.ints({end})})});
}

constexpr std::string_view kOtherReductions =
    "ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd ReduceSumSquare";

constexpr auto kOperandSteps = std::to_array<OpsetStep>({
    {"Slice", 10, raise_slice, lower_slice},
    {"TopK", 10, raise_top_k, lower_top_k},
    {"TopK", 11, nullptr, lower_top_k_order},
    {"Clip", 11, raise_clip, lower_clip},
    {"Pad", 11, raise_pad, lower_pad},
    {"ReduceSum", 13, raise_axes, lower_reduction},
    {"Split", 13, raise_split_sizes, lower_split_sizes},
    {"Squeeze", 13, raise_axes, lower_squeeze},
    {"Unsqueeze", 13, raise_unsqueeze, lower_squeeze},
    {"Reshape", 14, nullptr, lower_reshape},
    {"Shape", 15, nullptr, lower_shape},
    {kOtherReductions, 18, raise_axes, lower_reduction},
    {"Pad", 18, nullptr, lower_pad_axes},
    {"Split", 18, raise_split_count, lower_split_count},
    {"Pad", 19, nullptr, lower_wrapping_pad},
    {"DFT", 20, raise_dft, lower_dft},
});

}  // namespace

std::span<const OpsetStep> operand_steps() { return kOperandSteps; }

Value emit_clip_in_parts(OpsetAdapter& at) {
  Value result = at.node.input(0);
  if (const Value low = clip_bound(at, 1)) result = at.emit(Op::Max, {result, low});
  if (const Value high = clip_bound(at, 2)) result = at.emit(Op::Min, {result, high});
  return result;
}

Value emit_spread(OpsetAdapter& at, Value given, const Ints& places, Value others, int64_t length) {
  Ints sources = first_axes(length);
  for (int64_t index = 0; index < std::ssize(places); ++index) sources[places[index]] = length + index;
  return at.emit(Op::Gather, {emit_concat(at.rw, {others, given}, 0), at.rw.ints(sources)});
}

}  // namespace onnxtrim
