#include "ops/ranks.h"

#include <algorithm>

#include "ops/contents.h"
#include "ops/einsum.h"
#include "ops/operands.h"
#include "ops/operator.h"

namespace onnxtrim {
namespace {

bool may_lie_within(Value value, int64_t least, int64_t most = kInt64Max) {
  return value.rank() < 0 || (least <= value.rank() && value.rank() <= most);
}

// A negative rank asks for nothing.
bool may_have_rank(Value value, int64_t rank) { return rank < 0 || may_lie_within(value, rank, rank); }

bool may_have_ranks(Node node, const Ints& ranks) {
  for (size_t slot = 0; slot < ranks.size(); ++slot) {
    if (!may_have_rank(node.input(slot), ranks[slot])) return false;
  }
  return true;
}

bool may_match(Value a, Value b) { return may_have_rank(a, b.rank()); }

// Runtimes let some operators name an axis of a scalar.
bool may_have_axes(Value value, const std::optional<Ints>& axes, int64_t added = 0) {
  const auto exists = [&](int64_t axis) { return normalize_axis(axis, value.rank() + added).has_value(); };
  return value.rank() <= 0 || !axes || std::ranges::all_of(*axes, exists);
}

// The length of a list that is an attribute in some opsets and an input in others, or -1.
int64_t list_length(Node node, std::string_view attribute, size_t slot) {
  if (const auto* listed = node.attribute<Ints>(attribute)) return std::ssize(*listed);
  return node.input(slot).rank() == 1 ? node.input(slot).dim(0).constant().value_or(-1) : -1;
}

bool fits_its_window(Node node) {
  const auto* kernel = node.attribute<Ints>("kernel_shape");
  const Value image = node.input(0);
  return may_lie_within(image, 3) && may_match(image, weights_of(node)) &&
         (kernel == nullptr || may_have_rank(image, std::ssize(*kernel) + 2));
}

bool fits_its_scales(Node resize) {
  if (resize.attribute<Ints>("axes") != nullptr) return may_have_axes(resize.input(0), resize.ints_attribute("axes"));
  const int64_t length = std::max(list_length(resize, {}, scales_slot(resize)), list_length(resize, {}, 3));
  return length <= 0 || may_have_rank(resize.input(0), length);
}

bool fits_its_ranges(Node slice) {
  const bool has_attributes = slice.opset() < list_input_since(Op::Slice);
  const auto axes = has_attributes ? slice.ints_attribute("axes") : constant_ints(slice.input(3));
  const bool names_axes = slice.input(3) || slice.attribute<Ints>("axes") != nullptr;
  return names_axes ? may_have_axes(slice.input(0), axes)
                    : may_lie_within(slice.input(0), list_length(slice, "starts", 1));
}

bool fits_its_pads(Node pad) {
  if (pad.input(3)) return may_have_axes(pad.input(0), constant_ints(pad.input(3)));
  const int64_t length = list_length(pad, "pads", 1);
  return length < 0 || may_have_rank(pad.input(0), length / 2);
}

}  // namespace

bool accepts_ranks(Node node) {
  const Value data = node.input(0);
  const auto has_named_axis = [&] { return data.rank() <= 0 || axis_of(node).has_value(); };
  if (has_trait(node.op(), kReduces) || node.is(Op::Squeeze)) return may_have_axes(data, listed_ints(node));
  const bool is_runtime_conv = node.op_type().ends_with("Conv") && runtime_shape_rule(node) != nullptr;
  if (has_trait(node.op(), kConvolves | kPools) || node.is(Op::ConvTranspose) || is_runtime_conv)
    return fits_its_window(node);
  if (has_trait(node.op(), kRecurs)) return may_have_ranks(node, {3, 3, 3, 2, 1, 3, 3});
  switch (node.op()) {
    case Op::GlobalAveragePool:
    case Op::GlobalLpPool:
    case Op::GlobalMaxPool:
    case Op::InstanceNormalization:
    case Op::LRN: return may_lie_within(data, 3);
    case Op::GroupNormalization:
    case Op::Trilu: return may_lie_within(data, 2);
    case Op::DepthToSpace:
    case Op::SpaceToDepth: return may_have_rank(data, 4);
    case Op::RoiAlign: return may_have_ranks(node, {4, 2, 1});
    case Op::NonMaxSuppression: return may_have_ranks(node, {3, 3});
    case Op::GridSample: return may_lie_within(data, 3) && may_match(data, node.input(1));
    case Op::Attention:
    case Op::RotaryEmbedding: return may_lie_within(data, 3, 4);
    case Op::Gemm:
      return may_lie_within(data, 1, 2) && may_have_rank(node.input(1), 2) && may_lie_within(node.input(2), 0, 2);
    case Op::MatMul: return may_lie_within(data, 1) && may_lie_within(node.input(1), 1);
    case Op::Einsum: return !std::ranges::all_of(node.inputs(), &Value::shape) || equation_of(node).has_value();
    case Op::Transpose: return may_have_rank(data, list_length(node, "perm", 1));
    case Op::Tile: return may_have_rank(data, list_length(node, {}, 1));
    case Op::Pad: return fits_its_pads(node);
    case Op::Slice: return fits_its_ranges(node);
    case Op::Resize:
    case Op::Upsample: return fits_its_scales(node);
    case Op::Unsqueeze: {
      const auto axes = listed_ints(node);
      return !axes || may_have_axes(data, axes, std::ssize(*axes));
    }
    case Op::CumSum: return may_have_axes(data, constant_ints(node.input(1)));
    case Op::GatherElements:
    case Op::Scatter:
    case Op::ScatterElements: return has_named_axis() && may_match(data, node.input(1));
    case Op::GatherND:
    case Op::ScatterND: return may_lie_within(data, node.input(1).dim(-1).constant().value_or(0));
    case Op::ArgMax:
    case Op::ArgMin:
    case Op::Flatten:
    case Op::Gather:
    case Op::Hardmax:
    case Op::LayerNormalization:
    case Op::LogSoftmax:
    case Op::LpNormalization:
    case Op::RMSNormalization:
    case Op::Softmax:
    case Op::Split:
    case Op::TopK: return has_named_axis();
    default: return true;
  }
}

bool lacks_axes(Node squeeze) { return !squeeze.input(1) && squeeze.attribute<Ints>("axes") == nullptr; }

bool takes_vector_for_row(Node node) { return node.is(Op::Gemm) && node.input(0).rank() == 1; }

}  // namespace onnxtrim
