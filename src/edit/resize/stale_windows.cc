// The operands and attributes that say where along an axis a node reads, and that nothing can re-derive.
#include "edit/resize/stale_windows.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <functional>

#include "ir/op_set.h"
#include "ops/contents.h"
#include "ops/operands.h"

namespace onnxtrim {
namespace {

constexpr OpSet kTakesCoordinates = {Op::GatherND,        Op::GatherElements, Op::Scatter,  Op::ScatterND,
                                     Op::ScatterElements, Op::GridSample,     Op::RoiAlign, Op::Compress};
constexpr std::string_view kInDoubt = "which may or may not follow from the old size";

// An adaptive pool is exported as one whose windows span the input exactly, at a stride of size / count.
bool may_be_adaptive(Node pool, int64_t size, int64_t kernel, int64_t stride) {
  if (size < kernel || (size - kernel) % stride != 0) return false;
  const int64_t count = ((size - kernel) / stride) + 1;
  if (count == 1) return true;
  const bool leaves_few = pool.is(Op::AveragePool) && count <= kLargestOrdinaryWindow;
  const bool is_unusual = kernel == 1 || kernel > kLargestOrdinaryWindow;
  return stride == size / count && (is_unusual || leaves_few);
}

// TensorFlow's SAME pads more at the end, by an amount that depends on the size modulo the stride.
bool keeps_phase(const Factor& size, int64_t stride) { return floor_mod(size.to - size.from, stride) == 0; }

void refuse_stale_kernel(Node node, const AxisHistory& history) {
  const auto window = window_of(node);
  if (!window || window->pads_by_input_size()) return;
  const size_t count = window->kernel.size();
  for (size_t axis = 0; axis < count; ++axis) {
    const Factor size = history.size_of(node.input(0), static_cast<int64_t>(axis) + 2);
    const int64_t kernel = window->kernel[axis], begin = window->pads[axis], end = window->pads[count + axis];
    if (!size.is_changed() || !size.from.is_constant()) continue;
    if (end > begin && !keeps_phase(size, window->strides[axis]))
      refuse_extent(node, fmt::format("pads by {} and {}, {}", begin, end, kInDoubt));
    if (begin != 0 || end != 0) continue;
    const int64_t old_size = size.from.offset();
    const bool is_stale = has_trait(node.op(), kPools) ? may_be_adaptive(node, old_size, kernel, window->strides[axis])
                                                       : kernel == old_size && kernel > 1;
    if (is_stale) refuse_extent(node, fmt::format("has a window of {} over {}, {}", kernel, old_size, kInDoubt));
  }
}

// The convolution or pool that a Pad prepares for, if there is one.
Node window_behind(Node pad) {
  Node reader = pad.output().single_reader();
  while (reader.is(Op::Transpose) || has_trait(reader.op(), kReshapes)) reader = reader.output().single_reader();
  const bool slides = has_trait(reader.op(), kPools | kConvolves);
  return slides || (reader && reader.op_type() == "STFT") ? reader : Node();
}

// A Pad may fill the axis up to a length, or to a multiple of a window.
bool is_steady_padding(Node pad, const Factor& size, int64_t begin, int64_t end) {
  const Node reader = window_behind(pad);
  if (begin == -end) return true;
  if (!reader) return begin == end && std::abs(begin) <= kLargestOrdinaryWindow;
  if (begin >= end) return true;
  if (const auto window = window_of(reader)) {
    // Padding for the window's sake is all that the window gets, and is shorter than it.
    const auto spans_it = [&](int64_t axis) { return provably_positive(window->extent(axis) - end); };
    if (std::ranges::any_of(window->pads, std::identity())) return false;
    if (std::ranges::none_of(first_axes(std::ssize(window->kernel)), spans_it)) return false;
  }
  const Ints strides = reader.ints_attribute("strides");
  return std::ranges::all_of(strides, [&](int64_t stride) { return keeps_phase(size, stride); });
}

void refuse_stale_pads(Node node, const AxisHistory& history) {
  const auto amounts = history.is_affected(node.input(1)) ? std::nullopt : pad_amounts(node);
  const int64_t rank = amounts ? std::ssize(*amounts) / 2 : 0;
  for (int64_t axis = 0; axis < rank; ++axis) {
    const Factor size = history.size_of(node.input(0), axis);
    const auto begin = (*amounts)[axis].constant(), end = (*amounts)[rank + axis].constant();
    if (!size.is_changed() || !begin || !end) continue;
    if (!is_steady_padding(node, size, *begin, *end))
      refuse_extent(node, fmt::format("pads by {} and {}, {}", *begin, *end, kInDoubt));
  }
}

// A scale such as 13 / 7 is the ratio of two sizes.
void refuse_stale_scales(Node node, const AxisHistory& history) {
  const Value operand = node.input(scales_slot(node));
  const auto* listed = node.attribute<std::vector<float>>("scales");
  const auto scales =
      listed != nullptr ? std::vector<double>(listed->begin(), listed->end()) : constant_numbers(operand);
  if (!scales || history.is_affected(operand)) return;
  const auto is_whole = [](double number) { return std::abs(number - std::round(number)) < 1e-5; };
  for (const double scale : *scales) {
    if (!is_whole(scale) && !is_whole(1 / scale))
      refuse_extent(node, fmt::format("scales by {:g}, {}", scale, kInDoubt));
  }
}

void refuse_stale_indices(Node node, const AxisHistory& history) {
  const auto axis = axis_of(node);
  if (!axis || history.is_affected(node.input(1))) return;
  const Factor size = history.size_of(node.input(0), *axis);
  if (!size.is_changed() || !size.from.is_constant()) return;
  const auto indices =
      node.is(Op::TopK) && !node.input(1) ? Ints{node.int_attribute("k", 0)} : constant_ints(node.input(1));
  if (!indices && node.input(1).is_constant()) refuse_extent(node, "has indices for the old size");
  for (const int64_t index : indices.value_or(Ints())) {
    if (is_steady_index(index, size.from.offset(), history)) continue;
    refuse_extent(node, fmt::format("takes {} {} of {}, {}", node.is(Op::TopK) ? "the top" : "index", index,
                                    size.from.offset(), kInDoubt));
  }
}

}  // namespace

bool is_steady_index(int64_t index, int64_t size, const AxisHistory& history) {
  constexpr int64_t kFinestShare = 8;
  if (index <= -size || index >= size) return false;
  const int64_t offset = std::abs(index);
  if (offset <= 1) return 2 * offset < size;
  // An exporter writes size // 4, or the length of a first part, as a plain number.
  for (int64_t parts = 2; parts <= kFinestShare; ++parts) {
    if (offset == size / parts) return false;
  }
  return 2 * offset < size && !history.old_sizes().contains(offset);
}

void refuse_stale_window(Node node, const AxisHistory& history) {
  const Op op = node.op();
  if (has_trait(op, kPools | kConvolves)) refuse_stale_kernel(node, history);
  if (op == Op::Pad) refuse_stale_pads(node, history);
  if (op == Op::Resize || op == Op::Upsample) refuse_stale_scales(node, history);
  if (op == Op::Gather || op == Op::TopK) refuse_stale_indices(node, history);
  if (kTakesCoordinates.contains(op) && node.input(1).is_constant() && !history.is_affected(node.input(1)))
    refuse_extent(node, "has indices for the old size");
  if (op == Op::ConvTranspose && node.attribute<Ints>("output_shape") != nullptr)
    refuse_extent(node, "has an output_shape for the old size");
}

}  // namespace onnxtrim
