// Resizes and pools that do nothing, and rearrangements of an image, which a convolution may take in.
#include <algorithm>
#include <cmath>

#include "analysis/piece.h"
#include "analysis/view.h"
#include "ops/contents.h"
#include "ops/operands.h"
#include "rewrite/emit.h"
#include "rules/families.h"
#include "rules/matching.h"

namespace onnxtrim {
namespace {

// Needs: scales of exactly 1. A scale of 1.2 keeps a size of 2, but moves the samples.
RULE(drop_identity_resize, "Resize or Upsample by 1 -> x", .roots = {Op::Resize, Op::Upsample});
Outcome drop_identity_resize(Rewriter& rw, Node node) {
  const std::string_view mapping = node.string_attribute("coordinate_transformation_mode", "");
  if (mapping == "tf_crop_and_resize" || mapping == "tf_half_pixel_for_nn") return kNoMatch;
  bool is_identity = false;
  if (const auto* listed = node.attribute<std::vector<float>>("scales")) {
    is_identity = std::ranges::all_of(*listed, [](float scale) { return scale == 1; });
  } else if (node.input(3)) {
    is_identity = have_same_shape(node.input(0), node.output()) &&
                  node.string_attribute("keep_aspect_ratio_policy", "stretch") == "stretch";
  } else {
    is_identity = uniform_number(node.input(scales_slot(node))) == 1.0;
  }
  return is_identity ? rw.replace(node, node.input(0)) : kNoMatch;
}

RULE(drop_identity_pool, "a pool over single elements -> x",
     .roots = {Op::AveragePool, Op::MaxPool, Op::GlobalAveragePool, Op::GlobalMaxPool});
Outcome drop_identity_pool(Rewriter& rw, Node node) {
  const Value data = node.input(0);
  bool is_identity = false;
  if (node.is(Op::GlobalAveragePool) || node.is(Op::GlobalMaxPool)) {
    is_identity = data.rank() > 2 && product(std::span(*data.shape()).subspan(2)) == 1;
  } else if (const auto window = window_of(node)) {
    is_identity = all_are(window->kernel, 1) && all_are(window->strides, 1) && all_are(window->pads, 0);
  }
  if (!is_identity) return kNoMatch;
  return node.output(1).is_used() ? rw.decline("its indices are read") : rw.replace(node, data);
}

// Needs: VALID, a stride of 1 or a constant size. Runtimes differ on dilated pools and on negative pads.
RULE(use_explicit_pads, "auto_pad -> pads", .roots = OpSet::with_trait(kConvolves | kPools), .flags = kByName | kLowers,
     .onnxsim_names = "explicit_auto_pad");
Outcome use_explicit_pads(Rewriter& rw, Node node) {
  auto window = window_of(node);
  if (!window || window->auto_pad == "NOTSET") return kNoMatch;
  if (node.int_attribute("ceil_mode", 0) != 0) return rw.decline("it has ceil_mode");
  const size_t count = window->kernel.size();
  for (size_t axis = 0; axis < count && window->pads_by_input_size(); ++axis) {
    const int64_t stride = window->strides[axis];
    const auto size = stride == 1 ? 1 : node.input(0).dim(static_cast<int64_t>(axis) + 2).constant();
    if (!size || *size == 0) return rw.decline("the pads depend on the image's size");
    const int64_t total = window->extent(axis) - 1 - ((*size - 1) % stride);
    if (total < 0 || (!weights_of(node) && window->dilations[axis] != 1))
      return rw.decline("runtimes differ on negative pads and on dilated pools");
    window->pads[axis] = (total + (window->auto_pad == "SAME_LOWER" ? 1 : 0)) / 2;
    window->pads[count + axis] = total - window->pads[axis];
  }
  return rw.modify(node, node.inputs(), with_pads(node->attributes, window->pads));
}

Ints times(Ints numbers, int64_t factor) {
  for (int64_t& number : numbers) number *= factor;
  return numbers;
}

// block * row + column, for a Slice that takes that pixel of every block. The columns' axis follows the rows'.
std::optional<int64_t> phase_of(Node slice, int64_t block, int64_t row_axis) {
  const auto ranges = narrowing_ranges(slice);
  if (!ranges || ranges->size() != 2) return std::nullopt;
  int64_t phase = 0;
  for (const SliceRange& range : *ranges) {
    const Dim size = slice.input(0).dim(range.axis);
    const int64_t start = range.start.constant().value_or(-1);
    if (range.step != block || start < 0 || start >= block) return std::nullopt;
    const bool takes_every_block = provably_at_least(range.end, min(size, kLargestDim)) ||
                                   provably_equal(clamp_range(range, size).length * block, size);
    if (!takes_every_block || (range.axis != row_axis && range.axis != row_axis + 1)) return std::nullopt;
    phase += start * (range.axis == row_axis ? block : 1);
  }
  return phase;
}

// A Concat, along the channels, of a strided Slice for each pixel of a block. It takes them only if they have one
// shape, so the block divides height and width.
struct Focus {
  Value image;  // Null when there is none.
  int64_t block = 0;
  Ints places;  // Where the Concat has each pixel, row by row.
};

Focus focus_of(Node concat, int64_t channel_axis) {
  constexpr int64_t kLargestBlock = 8;
  const Value image = concat.input(0).producer(Op::Slice).input(0);
  if (image.rank() != 4 || axis_of(concat) != channel_axis) return {};
  const int64_t count = std::ssize(concat.inputs()), block = std::llround(std::sqrt(count));
  if (block < 2 || block > kLargestBlock || block * block != count) return {};
  Ints places(count, -1);
  for (int64_t place = 0; place < count; ++place) {
    const Node slice = concat.input(place).single_use_producer(Op::Slice);
    const auto phase = slice.input(0) == image ? phase_of(slice, block, channel_axis == 1 ? 2 : 1) : std::nullopt;
    if (!phase || std::exchange(places[*phase], place) != -1) return {};
  }
  return {image, block, places};
}

// The Gather goes into the weights if a Conv follows. An image with its channels last needs a Transpose next to it,
// against which one of the two new ones cancels.
RULE(fuse_space_to_depth,
     "a strided Slice for each pixel of a block, Concat -> SpaceToDepth, and a Gather for another order",
     .roots = {Op::Concat}, .flags = kFusesOp | kLate);
Outcome fuse_space_to_depth(Rewriter& rw, Node concat) {
  constexpr int64_t kMostChannels = 4096;
  const bool is_channels_last = axis_of(concat) == 3;
  const auto [image, block, places] = focus_of(concat, is_channels_last ? 3 : 1);
  if (!is_float(image.element_type())) return kNoMatch;
  const Ints to_first = is_channels_last ? Ints{0, 3, 1, 2} : first_axes(4), back = inverse_of(to_first);
  const auto is_transpose = [](Node node, const Ints& perm) {
    return node.is(Op::Transpose) && permutation_of(node) == perm;
  };
  if (is_channels_last && !is_transpose(concat.output().single_reader(), to_first) &&
      !is_transpose(image.producer(), back))
    return rw.decline("SpaceToDepth wants the channels first");
  Value result = rw.emit(Op::SpaceToDepth, {emit_transpose(rw, image, to_first)}, {{"blocksize", block}});
  if (!std::ranges::is_sorted(places)) {
    const int64_t channels = image.dim(to_first[1]).constant().value_or(0);
    if (channels < 1 || channels > kMostChannels) return rw.decline("the channels to reorder are not few and constant");
    Ints order;
    for (const int64_t phase : inverse_of(places)) {
      for (const int64_t channel : first_axes(channels)) order.push_back((phase * channels) + channel);
    }
    result = rw.emit(Op::Gather, {result, rw.ints(order)}, {{"axis", int64_t{1}}});
  }
  return rw.replace(concat, emit_transpose(rw, result, back));
}

// Needs: one group, and each channel is taken once.
RULE(fuse_channel_order_into_conv, "Conv of a Gather that reorders the channels -> Conv", .roots = {Op::Conv},
     .flags = kRounds);
Outcome fuse_channel_order_into_conv(Rewriter& rw, Node conv) {
  const Node gather = conv.input(0).single_use_producer(Op::Gather);
  if (!gather || axis_of(gather) != 1 || gather.input(1).rank() != 1 || !conv.input(1).is_constant()) return kNoMatch;
  const auto listed = constant_ints(gather.input(1));
  if (!listed || gather.input(0).dim(1) != std::ssize(*listed)) return kNoMatch;
  const auto order = normalize_axes(*listed, std::ssize(*listed));
  if (!order) return kNoMatch;
  if (conv.int_attribute("group", 1) != 1) return rw.decline("the Conv has groups");
  const Value weights = rw.fold(Op::Gather, {conv.input(1), rw.ints(inverse_of(*order))}, {{"axis", int64_t{1}}});
  return weights ? rw.modify(conv, {gather.input(0), weights, conv.input(2)}, conv->attributes) : kNoMatch;
}

// The Conv gets its kernel, strides and pads doubled.
RULE(fuse_focus_into_conv, "four stride-2 Slices, Concat, Conv -> one Conv", .roots = {Op::Conv},
     .flags = kRounds | kByName);
Outcome fuse_focus_into_conv(Rewriter& rw, Node conv) {
  const auto [image, block, places] = focus_of(conv.input(0).single_use_producer(Op::Concat), 1);
  if (block != 2) return kNoMatch;
  const Value weights = conv.input(1);
  const auto window = fixed_window_of(conv);
  if (!window || !all_are(window->dilations, 1) || conv.int_attribute("group", 1) != 1)
    return rw.decline("the Conv has auto_pad, dilations or groups");
  if (!weights.is_constant() || weights.rank() != 4) return rw.decline("the weights are not constant");
  const Ints dims = weights.constant().dims();
  const int64_t filters = dims[0], channels = dims[1] / 4, height = dims[2], width = dims[3];
  const auto reshape = [&](Value value, const Ints& to) { return rw.fold(Op::Reshape, {value, rw.ints(to)}); };
  Value spread = reshape(weights, {filters, 4, channels, height, width});
  spread = rw.fold(Op::Gather, {spread, rw.ints(places)}, {{"axis", int64_t{1}}});
  spread = emit_transpose(rw, reshape(spread, {filters, 2, 2, channels, height, width}), {0, 3, 4, 1, 5, 2});
  spread = reshape(spread, {filters, channels, 2 * height, 2 * width});
  return rw.replace(conv, rw.emit(Op::Conv, {image, spread, conv.input(2)},
                                  {{"kernel_shape", times(window->kernel, 2)},
                                   {"pads", times(window->pads, 2)},
                                   {"strides", times(window->strides, 2)}}));
}

// The image whose batch and channels were swapped to give this one, for one reader.
Value before_swap(Value swapped) {
  const Node node = sole_producer(swapped);
  const Value image = node.input(0);
  if (image.rank() != 4 || swapped.rank() != 4) return {};
  const Ints swap = {1, 0, 2, 3};
  if (node.is(Op::Transpose)) return permutation_of(node) == swap ? image : Value();
  const bool is_view = node.is(Op::Reshape) && (image.dim(0) == 1 || image.dim(1) == 1);
  return is_view && provably_equal(permuted(*image.shape(), swap), *swapped.shape()) ? image : Value();
}

// The two rearrangements are spelled as DepthToSpace and SpaceToDepth with batch and channels swapped. The swaps that
// remain cancel against those outside, and the Pad and the crop then join the Conv.
RULE(fuse_dilated_conv, "space-to-batch, Conv, batch-to-space -> dilated Conv", .roots = {Op::DepthToSpace},
     .flags = kRounds);
Outcome fuse_dilated_conv(Rewriter& rw, Node node) {
  const Node conv = before_swap(node.input(0)).single_use_producer(Op::Conv);
  const Node to_batch = before_swap(conv.input(0)).single_use_producer(Op::SpaceToDepth);
  const int64_t block = node.int_attribute("blocksize", 0);
  if (!to_batch || block < 1 || block > kLargestDim || to_batch.int_attribute("blocksize", 0) != block) return kNoMatch;
  if (node.string_attribute("mode", "DCR") != to_batch.string_attribute("mode", "DCR")) return kNoMatch;
  const auto window = fixed_window_of(conv);
  if (!window || !all_are(window->strides, 1)) return rw.decline("the Conv has auto_pad or strides");
  const Attributes attributes = with_attribute(with_pads(conv->attributes, times(window->pads, block)),
                                               {"dilations", times(window->dilations, block)});
  const Value image = emit_transpose(rw, to_batch.input(0), {1, 0, 2, 3});
  return rw.replace(
      node, emit_transpose(rw, rw.emit(Op::Conv, {image, conv.input(1), conv.input(2)}, attributes), {1, 0, 2, 3}));
}

}  // namespace

std::span<const Rule> resampling_rules() {
  return kRuleTable<drop_identity_resize_rule, drop_identity_pool_rule, fuse_dilated_conv_rule,
                    fuse_space_to_depth_rule, fuse_channel_order_into_conv_rule, fuse_focus_into_conv_rule,
                    use_explicit_pads_rule>;
}

}  // namespace onnxtrim
