// What axes and indices mean: they count from the end only since opset 11, and Softmax takes one axis since opset 13.
#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "edit/opset/steps.h"
#include "ops/contents.h"
#include "rewrite/emit.h"

namespace onnxtrim {
namespace {

// `extra` is how many more axes there are to choose from than the first input has.
Ints counted_from_start(const OpsetAdapter& at, Ints axes, int64_t extra = 0) {
  for (int64_t& axis : axes) {
    if (axis < 0) axis += at.rank() + extra;
  }
  return axes;
}

void lower_axis(OpsetAdapter& at) {
  const int64_t axis = at.node.int_attribute("axis", 0);
  if (axis < 0) at.set_attribute({"axis", axis + at.rank()});
}

void lower_axes(OpsetAdapter& at) {
  const Ints axes = at.node.ints_attribute("axes");
  if (axes.empty()) return;
  Ints lowered = counted_from_start(at, axes, at.node.is(Op::Unsqueeze) ? std::ssize(axes) : 0);
  // Their order is free only since opset 11.
  std::ranges::sort(lowered);
  at.set_attribute({"axes", lowered});
}

void lower_slice_axes(OpsetAdapter& at) {
  if (!at.node.input(3)) return;
  const Ints axes = at.constant_input(3, "axes"), lowered = counted_from_start(at, axes);
  if (lowered != axes) at.set_input(3, emit_cast(at.rw, at.rw.ints(lowered), at.node.input(3).element_type()));
}

void lower_scan_axes(OpsetAdapter& at) {
  for (const std::string_view name : {"scan_input_axes", "scan_output_axes"}) {
    OpsetAdapter::require(std::ranges::all_of(at.node.ints_attribute(name), [](int64_t axis) { return axis >= 0; }),
                          "it counts axes from the end");
  }
}

bool may_be_negative(Value indices) {
  const auto is_negative = [](Dim index) { return !provably_at_least(index, 0); };
  if (const auto numbers = constant_ints(indices)) return std::ranges::any_of(*numbers, is_negative);
  if (const auto elements = known_elements(indices)) return std::ranges::any_of(*elements, is_negative);
  const auto progression = progression_of(indices);
  return !progression || indices.shape() == nullptr || is_negative(extremes(*progression, *indices.shape()).first);
}

void lower_indices(OpsetAdapter& at) {
  lower_axis(at);
  const Value indices = at.node.input(1);
  if (!may_be_negative(indices)) return;
  const ElementType type = indices.element_type();
  const Value size = emit_squeeze(at.rw, at.size_of(at.node.input(0), at.node.int_attribute("axis", 0)), {0});
  const Value is_negative = emit_cast(at.rw, at.emit(Op::Less, {indices, at.scalar(type, 0)}), type);
  at.set_input(1, at.emit(Op::Add, {indices, at.emit(Op::Mul, {is_negative, emit_cast(at.rw, size, type)})}));
}

void raise_scatter(OpsetAdapter& at) { at.become(Op::ScatterElements); }

void lower_scatter(OpsetAdapter& at) {
  lower_indices(at);
  at.become(Op::Scatter);
}

void lower_one_hot(OpsetAdapter& at) {
  OpsetAdapter::require(!may_be_negative(at.node.input(0)), "its indices may be negative");
  const int64_t axis = at.node.int_attribute("axis", -1);
  if (axis < -1) at.set_attribute({"axis", axis + at.rank() + 1});
}

void lower_scatter_reduction(OpsetAdapter& at) {
  const std::string_view reduction = at.node.string_attribute("reduction", "none");
  const int since = reduction == "mean" ? 29 : reduction == "min" || reduction == "max" ? 18 : 0;
  OpsetAdapter::require(at.destination() >= since, fmt::format("it reduces by {}", reduction));
}

// The input's axes from `first` on whose size may differ from 1.
Ints wide_axes(const OpsetAdapter& at, int64_t first) {
  Ints axes;
  for (int64_t axis = first; axis < at.rank(); ++axis) {
    if (at.node.input(0).dim(axis) != 1) axes.push_back(axis);
  }
  return axes;
}

// Before opset 13, it takes all axes from `axis` on as one.
void raise_softmax(OpsetAdapter& at) {
  const Node node = at.node;
  const Value x = node.input(0);
  const int64_t axis = node.int_attribute("axis", 1);
  if (axis == -1) return;
  if (const auto first = axis_of(node)) {
    const Ints wide = wide_axes(at, *first);
    if (wide.size() <= 1) return at.set_attribute({"axis", wide.empty() ? *first : wide[0]});
  }
  const Value rows = at.emit(node.op(), {at.emit(Op::Flatten, {x}, {{"axis", axis}})}, {{"axis", int64_t{-1}}});
  at.replace({emit_exact_reshape(at, rows, at.emit(Op::Shape, {x}), x.shape())});
}

void lower_softmax(OpsetAdapter& at) {
  const Node node = at.node;
  const int64_t given = node.int_attribute("axis", -1);
  if (given == -1) return at.set_attribute({"axis", given});
  const auto axis = normalize_axis(given, at.rank());
  if (!axis) OpsetAdapter::refuse("its axis is not valid");
  if (wide_axes(at, *axis + 1).empty()) return;
  Ints swap = first_axes(at.rank());
  std::swap(swap[*axis], swap.back());
  const Value moved = at.emit(node.op(), {emit_transpose(at.rw, node.input(0), swap)}, {{"axis", at.rank() - 1}});
  at.replace({emit_transpose(at.rw, moved, swap)});
}

constexpr std::string_view kWithAxes =
    "ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd ReduceSum "
    "ReduceSumSquare Squeeze Unsqueeze";

constexpr auto kAxisSteps = std::to_array<OpsetStep>({
    {"ArgMax ArgMin Compress Concat Flatten Hardmax LogSoftmax Softmax Split TopK", 11, nullptr, lower_axis},
    {kWithAxes, 11, nullptr, lower_axes},
    {"Gather", 11, nullptr, lower_indices},
    {"OneHot", 11, nullptr, lower_one_hot},
    {"Scan", 11, nullptr, lower_scan_axes},
    {"Scatter", 11, raise_scatter, nullptr},
    {"ScatterElements", 11, nullptr, lower_scatter},
    {"Slice", 11, nullptr, lower_slice_axes},
    {"Hardmax LogSoftmax Softmax", 13, raise_softmax, lower_softmax},
    {"ScatterElements ScatterND", 18, nullptr, lower_scatter_reduction},
    {"ScatterElements ScatterND", 29, nullptr, lower_scatter_reduction},
});

}  // namespace

std::span<const OpsetStep> axis_steps() { return kAxisSteps; }

}  // namespace onnxtrim
