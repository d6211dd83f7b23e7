#include "rules/layout/relayout.h"

#include <algorithm>

#include "ops/axes.h"
#include "ops/contents.h"
#include "rewrite/emit.h"
#include "tensor/numbers.h"

namespace onnxtrim {
namespace {

void set_list(Relayout& change, const char* attribute, size_t slot, Ints list) {
  if (change.node.opset() < list_input_since(change.node.op())) {
    change.attributes = with_attribute(change.attributes, {attribute, std::move(list)});
  } else {
    change.list_slot = slot;
    change.list = std::move(list);
  }
}

bool move_axis(Relayout& change) {
  const auto axis = axis_of(change.node);
  const auto place = axis ? change.input_layout.places_of({*axis}) : std::nullopt;
  if (place) change.attributes = with_attribute(change.attributes, {"axis", place->front()});
  return place.has_value();
}

bool move_axes(Relayout& change, const std::optional<Ints>& axes, size_t slot) {
  auto places = axes && !axes->empty() ? change.input_layout.places_of(*axes) : std::nullopt;
  if (!places) return false;
  if (!change.node.is(Op::Slice)) std::ranges::sort(*places);
  set_list(change, "axes", slot, *places);
  return true;
}

// Where the rank changes, the axes that stay keep their new order, and those that are added stay where they are.
bool follow_rank_change(Relayout& change) {
  const AxisMap labels = change.input_layout.permutes() ? axis_labels(change.node) : std::nullopt;
  if (!labels) return false;
  const Ints order = without_unlabelled(permuted(labels->inputs[0], inverse_of(change.input_layout.places())));
  if (order.size() != without_unlabelled(labels->outputs[0]).size()) return false;
  Ints perm = first_axes(std::ssize(labels->outputs[0]));
  auto next = order.begin();
  for (int64_t& axis : perm) {
    if (labels->outputs[0][axis] != kNoLabel) axis = *labels->output_axis(0, *next++);
  }
  change.output_layout = Layout::permuting(inverse_of(perm));
  return true;
}

// The axis is counted from the end, where that is allowed, as runtimes match it so.
bool keep_trailing_axes(Relayout& change) {
  constexpr int kNegativeAxesSince = 11;
  const auto axis = axis_of(change.node);
  const Layout& layout = change.input_layout;
  if (!axis || !layout.keeps_axes_from(*axis)) return false;
  const int64_t place = change.node.opset() < kNegativeAxesSince ? layout.places()[*axis] : *axis - layout.old_rank();
  change.attributes = with_attribute(change.attributes, {"axis", place});
  return true;
}

bool adapt_norm(Relayout& change) {
  const Node node = change.node;
  const int64_t normalized = change.input_layout.old_rank() - axis_of(node).value_or(0);
  const auto fits = [&](Value operand) { return !operand || (operand.rank() >= 0 && operand.rank() <= normalized); };
  return node.outputs().size() == 1 && fits(node.input(1)) && fits(node.input(2)) && keep_trailing_axes(change);
}

// Rows are as good as batch dims when they all meet the same matrix.
bool adapt_matmul(Relayout& change) {
  const Layout& layout = change.input_layout;
  const int64_t rank = layout.old_rank(), right_rank = change.node.input(1).rank();
  if (rank < 2 || layout.new_rank() < 2) return false;
  if (right_rank == 2) return layout.keeps_axes_from(rank - 1);
  change.data_inputs = 2;
  return right_rank == rank && layout.keeps_axes_from(rank - 2);
}

bool adapt_quantization(Relayout& change) {
  const Node node = change.node;
  const Value scale = node.input(1);
  if (node.int_attribute("block_size", 0) != 0 || !is_computable(node.input(0).element_type()) ||
      !is_computable(node.output().element_type()))
    return false;
  if (scale.rank() != 0 && scale.dim(0) != 1) return scale.rank() == 1 && move_axis(change);
  change.attributes = without_attribute(change.attributes, "axis");
  return true;
}

bool adapt_slice(Relayout& change) {
  const auto ranges = slice_ranges(change.node);
  if (!ranges) return false;
  Ints axes;
  for (const SliceRange& range : *ranges) axes.push_back(range.axis);
  return move_axes(change, axes, 3);
}

bool adapt_pad(Relayout& change) {
  const auto amounts = change.node.input(3) ? std::nullopt : pad_amounts(change.node);
  const auto old_pads = amounts ? constants_of(*amounts) : std::nullopt;
  if (!old_pads) return false;
  const Layout& layout = change.input_layout;
  Ints pads(2 * layout.new_rank());
  for (int64_t index = 0; index < std::ssize(*old_pads); ++index) {
    if ((*old_pads)[index] == 0) continue;
    const int64_t place = layout.places()[index % layout.old_rank()];
    if (place < 0) return false;
    pads[(index / layout.old_rank() * layout.new_rank()) + place] = (*old_pads)[index];
  }
  if (pads.empty()) return false;
  set_list(change, "pads", 1, pads);
  return true;
}

// Computed repeats have to read the same in both layouts.
bool adapt_tile(Relayout& change) {
  const Layout& layout = change.input_layout;
  const auto repeats = known_elements(change.node.input(1));
  if (!repeats || !layout.permutes() || std::ssize(*repeats) != layout.old_rank()) return false;
  const Shape moved = permuted(*repeats, inverse_of(layout.places()));
  const auto numbers = constants_of(moved);
  if (!numbers) return provably_equal(moved, *repeats);
  change.list_slot = 1;
  change.list = *numbers;
  return true;
}

// Runtimes resize in few layouts, so it only moves to the one that all have: batch and channels first.
bool adapt_resize(Relayout& change) {
  const Node node = change.node;
  const Layout& layout = change.input_layout;
  const auto scales = node.opset() >= 11 && !node.input(3) ? constant_numbers(node.input(2)) : std::nullopt;
  const bool is_scaled_image = scales && scales->size() == 4 && is_float(node.output().element_type());
  const bool is_plain = node.attribute<Ints>("axes") == nullptr &&
                        !node.string_attribute("coordinate_transformation_mode", "").starts_with("tf_");
  if (!is_scaled_image || !is_plain || layout.old_rank() != 4 || !layout.permutes()) return false;
  change.list_slot = 2;
  change.list = inverse_of(layout.places());
  return (*scales)[change.list[0]] == 1 && (*scales)[change.list[1]] == 1;
}

// Rewrites the attributes and operands that name axes. Runtimes may lack other operators in other layouts.
bool adapt(Relayout& change) {
  constexpr int kSingleAxisSoftmaxSince = 13;
  const Node node = change.node;
  if (has_trait(node.op(), kBroadcasts) || node.is(Op::PRelu) || node.is(Op::Concat))
    change.data_inputs = node.inputs().size();
  if (has_trait(node.op(), kPointwise | kBroadcasts)) return true;
  if (has_trait(node.op(), kReduces)) return move_axes(change, reduced_axes(node), 1);
  switch (node.op()) {
    case Op::PRelu:
    case Op::Unsqueeze: return true;
    case Op::Concat:
    case Op::Split:
    case Op::ArgMax:
    case Op::ArgMin: return move_axis(change);
    case Op::Gather: return (node.input(1).rank() == 0 || node.input(1).rank() == 1) && move_axis(change);
    case Op::Softmax:
    case Op::LogSoftmax:
    case Op::Hardmax:
      return keep_trailing_axes(change) || (node.opset() >= kSingleAxisSoftmaxSince && move_axis(change));
    case Op::LayerNormalization:
    case Op::RMSNormalization: return adapt_norm(change);
    case Op::Squeeze: return move_axes(change, squeezed_axes(node), 1);
    case Op::Slice: return adapt_slice(change);
    case Op::Pad: return adapt_pad(change);
    case Op::Tile: return adapt_tile(change);
    case Op::Resize: return adapt_resize(change);
    case Op::MatMul: return adapt_matmul(change);
    case Op::QuantizeLinear:
    case Op::DequantizeLinear: return adapt_quantization(change);
    default: return false;
  }
}

}  // namespace

std::optional<Relayout> relayout(Node node, const Layout& input_layout) {
  const bool broadcasts = has_trait(node.op(), kBroadcasts);
  if (!node.input(0) || !node.output() ||
      (broadcasts ? node.output() : node.input(0)).rank() != input_layout.old_rank())
    return std::nullopt;
  if (!node.subgraphs().empty()) return std::nullopt;
  Relayout change{node, input_layout, input_layout, 1, node->attributes};
  if (!adapt(change)) return std::nullopt;
  const bool changes_rank = node.output().rank() != input_layout.old_rank();
  if (changes_rank && (change.data_inputs > 1 || !follow_rank_change(change))) return std::nullopt;
  const auto suits = [](const Layout& layout, Value value) {
    return value.rank() >= 0 && layout.suits(*value.shape());
  };
  const bool works = std::ranges::all_of(std::span(node.inputs()).first(change.data_inputs),
                                         [&](Value input) { return suits(input_layout, input); }) &&
                     std::ranges::all_of(node.outputs(), [&](Value output) {
                       return output.rank() == change.output_layout.old_rank() && suits(change.output_layout, output);
                     });
  return works ? std::optional(std::move(change)) : std::nullopt;
}

Values emit_relayout(Rewriter& rw, const Relayout& change, Values inputs) {
  const Node node = change.node;
  if (node.is(Op::Resize)) {
    inputs[change.list_slot] = rw.fold(Op::Gather, {inputs[change.list_slot], rw.ints(change.list)});
  } else if (change.list_slot != 0) {
    const ElementType type = node.is(Op::Slice) ? node.input(1).element_type() : ElementType::Int64;
    inputs.resize(std::max(inputs.size(), change.list_slot + 1));
    inputs[change.list_slot] =
        rw.constant(is_integer(type) ? int_tensor(change.list, {std::ssize(change.list)}, type) : Tensor());
  }
  return rw.emit_like(node, inputs, change.attributes);
}

}  // namespace onnxtrim
