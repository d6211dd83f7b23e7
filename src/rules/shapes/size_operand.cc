// Operands that are computed from sizes, and need not be.
#include <algorithm>
#include <vector>

#include "ops/contents.h"
#include "ops/equivalent_operands.h"
#include "ops/ranks.h"
#include "rewrite/emit.h"
#include "rewrite/runtime_faults.h"
#include "rules/families.h"
#include "target/target.h"
#include "tensor/numbers.h"

namespace onnxtrim {
namespace {

// Needs: every dynamic dim of the result is the input's at that index, except for one that -1 can stand for.
RULE(use_constant_reshape_target, "Reshape(x, computed) -> Reshape(x, constant with 0 and -1)", .roots = {Op::Reshape},
     .flags = kFolds, .onnxsim_names = "fuse_concat_into_reshape");
Outcome use_constant_reshape_target(Rewriter& rw, Node node) {
  const Shape* result = node.output().shape();
  if (node.input(1).is_constant() || result == nullptr) return kNoMatch;
  const auto target = first_constant(reshape_targets(node.input(0).shape(), *result, rest_index(node)));
  if (!target) return rw.decline("its shape depends on sizes in a way that 0 and -1 cannot express");
  return rw.modify(node, {node.input(0), rw.ints(*target)}, without_attribute(node->attributes, "allowzero"));
}

// Needs: no entry of the target can be 0.
RULE(drop_allowzero, "Reshape with allowzero=1 but no 0 -> plain Reshape", .roots = {Op::Reshape});
Outcome drop_allowzero(Rewriter& rw, Node node) {
  const auto target = node.int_attribute("allowzero", 0) != 0 ? known_elements(node.input(1)) : std::nullopt;
  if (!target) return kNoMatch;
  if (std::ranges::any_of(*target, may_be_zero) && !rest_index(node)) return rw.decline("its target may hold a 0");
  // Inference would lose what assume_nonempty_batch has told it.
  const bool tells_batch = rw.target().assumes_nonempty && !target->empty() && target->front().is_symbolic() &&
                           !provably_equal(target->front(), node.input(0).dim(0));
  if (tells_batch) return rw.decline("it tells that the batch is not empty");
  return rw.modify(node, node.inputs(), without_attribute(node->attributes, "allowzero"));
}

// Expand gets 1 for the dims that x has already, and Slice counts from the end.
RULE(use_constant_operand, "Expand or Slice by x's own dims -> by constants", .roots = {Op::Expand, Op::Slice},
     .flags = kFolds);
Outcome use_constant_operand(Rewriter& rw, Node node) {
  for (const size_t slot : {1, 2}) {
    const Value operand = node.input(slot);
    const auto numbers = operand.is_constant() ? std::nullopt : first_constant(equivalent_operands(node, slot));
    if (numbers)
      return rw.set_input(node, slot,
                          rw.constant(int_tensor(*numbers, {std::ssize(*numbers)}, operand.element_type())));
  }
  return kNoMatch;
}

// Needs: whole factors, sizes that a float holds, no dim that may be 0, and a policy that stretches.
RULE(use_constant_resize_scales, "Resize to k * dims -> Resize by constant scales", .roots = {Op::Resize},
     .flags = kFolds);
Outcome use_constant_resize_scales(Rewriter& rw, Node node) {
  constexpr int64_t kLargestFactor = 1024;
  const Value data = node.input(0), sizes = node.input(3);
  const auto axes = normalize_axes(node.ints_attribute("axes", first_axes(data.rank())), data.rank());
  if (!sizes || sizes.is_constant() || !axes) return kNoMatch;
  if (node.string_attribute("keep_aspect_ratio_policy", "stretch") != "stretch")
    return rw.decline("it keeps the aspect ratio");
  if (node.string_attribute("coordinate_transformation_mode", "") == "tf_crop_and_resize")
    return rw.decline("it also crops");
  std::vector<double> scales;
  for (const int64_t axis : *axes) {
    const Dim before = data.dim(axis), after = node.output().dim(axis);
    const auto factor =
        provably_equal(before, after) ? 1 : exact_div(after, before).value_or(Dim::unknown()).constant();
    if (!factor || *factor < 1 || *factor > kLargestFactor)
      return rw.decline("its sizes are no whole multiples of the input's");
    if (!scales_exactly(data, before, *factor)) return rw.decline("a size may be too large for a float to hold");
    scales.push_back(static_cast<double>(*factor));
  }
  const Value constant = rw.constant(number_tensor(scales, {std::ssize(scales)}, ElementType::Float));
  return rw.modify(node, {data, node.input(1), constant}, node->attributes);
}

// ONNX Runtime takes an Expand for idle if no entry of its target makes a dim grow, although a 0 makes one shrink.
RULE(slice_instead_of_empty_expand, "an Expand that only takes dims from 1 to 0 -> Slice", .roots = {Op::Expand});
Outcome slice_instead_of_empty_expand(Rewriter& rw, Node expand) {
  const Value data = expand.input(0);
  const auto target = constant_ints(expand.input(1));
  if (!target || std::ssize(*target) > data.rank()) return kNoMatch;
  std::vector<SliceRange> emptied;
  int64_t axis = data.rank() - std::ssize(*target);
  for (const int64_t size : *target) {
    if (size != 1 && data.dim(axis) != size) {
      if (size != 0) return kNoMatch;
      emptied.push_back({axis, 0, 0});
    }
    ++axis;
  }
  return emptied.empty() ? kNoMatch : rw.replace(expand, emit_slice(rw, data, emptied));
}

RULE(use_even_split, "Split by computed equal sizes -> even Split", .roots = {Op::Split}, .flags = kFolds);
Outcome use_even_split(Rewriter& rw, Node node) {
  const auto sizes = node.input(1) && !node.input(1).is_constant() ? split_sizes(node) : std::nullopt;
  if (!sizes || !std::ranges::all_of(*sizes, [&](Dim size) { return provably_equal(size, sizes->front()); }))
    return kNoMatch;
  if (rw.opset() < 18) return rw.modify(node, {node.input(0)}, node->attributes);
  // ONNX Runtime refuses more outputs than elements.
  if (may_be_zero(sizes->front())) return rw.decline("the axis may be empty");
  return rw.modify(node, {node.input(0)}, with_attribute(node->attributes, {"num_outputs", std::ssize(*sizes)}));
}

// TensorRT refuses a Squeeze without axes of a dynamic shape. A dim that we know may still be declared dynamic.
// Needs: the readers allow only one choice of the dims that are 1, so that inference knows the result's shape.
RULE(name_squeezed_axes, "Squeeze without axes -> with those that its input or its readers decide",
     .roots = {Op::Squeeze});
Outcome name_squeezed_axes(Rewriter& rw, Node node) {
  const Value data = node.input(0);
  if (!lacks_axes(node) || data.rank() < 0 || (data.rank() <= 1 && data.static_dims())) return kNoMatch;
  const Shape* result = node.output().shape();
  Ints axes;
  int64_t kept = 0;
  for (int64_t axis = 0; axis < data.rank(); ++axis) {
    if (provably_equal(data.dim(axis), node.output().dim(kept))) {
      ++kept;
    } else {
      axes.push_back(axis);
    }
  }
  if (result == nullptr || kept != std::ssize(*result)) return rw.decline("a dynamic dim may be 1 or not");
  return rw.replace(node, emit_squeeze(rw, data, axes));
}

// ONNX Runtime runs such a Gemm while it cannot tell the rank, as after a squeeze() at a batch of 1. Once the batch is
// pinned it can, and refuses the model.
RULE(make_row_for_gemm, "Gemm of a vector -> Gemm of a row", .roots = {Op::Gemm});
Outcome make_row_for_gemm(Rewriter& rw, Node gemm) {
  if (!takes_vector_for_row(gemm)) return kNoMatch;
  return rw.set_input(gemm, 0, emit_unsqueeze(rw, gemm.input(0), {0}));
}

// The same goes for a reduction that names an axis of a scalar.
RULE(drop_axes_of_scalar, "a reduction of a scalar along an axis -> without axes; ArgMax or ArgMin -> 0",
     .roots = OpSet({Op::ArgMax, Op::ArgMin}, kReduces));
Outcome drop_axes_of_scalar(Rewriter& rw, Node node) {
  if (node.input(0).rank() != 0) return kNoMatch;
  if (!has_trait(node.op(), kReduces)) return rw.replace(node, emit_scalar_dim(rw, 0));
  if (listed_ints(node).value_or(Ints()).empty()) return kNoMatch;
  const Attributes attributes = without_attribute(without_attribute(node->attributes, "axes"), "noop_with_empty_axes");
  return rw.replace(node, rw.emit(node.op(), {node.input(0)}, attributes));
}

// Before opset 11, ONNX's own inference misreads unsorted axes, and would contradict the shapes that we write.
RULE(sort_squeeze_axes, "Squeeze with unsorted axes, before opset 11 -> sorted", .roots = {Op::Squeeze});
Outcome sort_squeeze_axes(Rewriter& rw, Node node) {
  Ints axes = node.ints_attribute("axes");
  if (rw.opset() >= 11 || std::ranges::is_sorted(axes)) return kNoMatch;
  std::ranges::sort(axes);
  return rw.modify(node, node.inputs(), with_attribute(node->attributes, {"axes", axes}));
}

// ONNX Runtime moves a Transpose across a Pad as if the pads covered every axis, and the model then fails. Any rewrite
// could bring the two together.
// Needs: a known rank, and constant axes and pads.
RULE(pad_every_axis, "Pad with axes -> Pad with pads for every axis", .roots = {Op::Pad});
Outcome pad_every_axis(Rewriter& rw, Node pad) {
  if (!pad.input(3)) return kNoMatch;
  if (pads_weights(pad)) return rw.decline("ONNX Runtime would then take it for a Pad of the Conv's data");
  const auto amounts = pad_amounts(pad);
  const auto numbers = amounts ? constants_of(*amounts) : std::nullopt;
  if (!numbers) return rw.decline("its rank, axes or pads are not known");
  return rw.modify(pad, {pad.input(0), rw.ints(*numbers), pad.input(2)}, pad->attributes);
}

}  // namespace

std::span<const Rule> size_operand_rules() {
  return kRuleTable<use_constant_reshape_target_rule, drop_allowzero_rule, use_constant_operand_rule,
                    use_constant_resize_scales_rule, slice_instead_of_empty_expand_rule, name_squeezed_axes_rule,
                    make_row_for_gemm_rule, drop_axes_of_scalar_rule, sort_squeeze_axes_rule, pad_every_axis_rule,
                    use_even_split_rule>;
}

}  // namespace onnxtrim
