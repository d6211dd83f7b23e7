#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "ir/model.h"

// An operator's parameters across opsets, with defaults applied and axes counted from 0.
// Nothing means not constant, or not valid; an absent list is empty.
namespace onnxtrim {

std::optional<int64_t> normalize_axis(int64_t axis, int64_t rank);
// The axes keep their order. There is no result if one repeats.
std::optional<Ints> normalize_axes(Ints axes, int64_t rank);
// 0, 1, ..., count - 1
Ints first_axes(int64_t count);

// The `axis` attribute, against the first input's rank.
std::optional<int64_t> axis_of(Node node);

// The first opset in which the operator takes its axes, sizes or pads as an input instead of an attribute.
int list_input_since(Op op);
// That list as it is written: the axes of Squeeze, Unsqueeze or a reduction, or Split's sizes.
std::optional<Ints> listed_ints(Node node);

// The sorted axes that Squeeze removes, by the input's rank, or that Unsqueeze adds, by the output's.
std::optional<Ints> squeezed_axes(Node node);
// The axes are sorted, and there are none when the reduction is a no-op by `noop_with_empty_axes`.
std::optional<Ints> reduced_axes(Node node);
// The axes that a Softmax, LogSoftmax or Hardmax works along: before opset 13, all from its axis on.
std::optional<Ints> softmax_axes(Node node);
std::optional<Ints> permutation_of(Node transpose);

// result[i] = items[perm[i]]
template <class T>
std::vector<T> permuted(const std::vector<T>& items, const Ints& perm) {
  std::vector<T> result;
  result.reserve(perm.size());
  for (const int64_t axis : perm) result.push_back(items[axis]);
  return result;
}

struct SliceRange {
  int64_t axis = 0;
  Dim start, end;  // As written; either may be unknown.
  int64_t step = 1;
};
std::optional<std::vector<SliceRange>> slice_ranges(Node slice);

struct Span {
  Dim first;  // Meaningful when the length is not 0.
  Dim length;
};
// What the range takes from an axis of this size.
Span clamp_range(const SliceRange& range, Dim size);

// The length of each output along the axis. Some may be unknown.
std::optional<Shape> split_sizes(Node split);

// For every axis of the input: all begins, then all ends. Some may be unknown.
std::optional<Shape> pad_amounts(Node pad);
// The scalar that a Pad in constant mode fills with. Null in other modes, and when it is not constant.
Tensor pad_fill(Node pad);

// The sliding window of a Conv, ConvTranspose or pool, with an entry for each spatial axis.
struct Window {
  Ints kernel, strides, dilations;
  Ints pads;  // Begins, then ends. Zeros under auto_pad.
  std::string_view auto_pad;
  bool pads_by_input_size() const { return auto_pad == "SAME_UPPER" || auto_pad == "SAME_LOWER"; }
  int64_t extent(size_t axis) const { return ((kernel[axis] - 1) * dilations[axis]) + 1; }
};
std::optional<Window> window_of(Node node);
// The weights of any kind of convolution.
Value weights_of(Node conv);

// Whether a Dropout or BatchNormalization provably runs in inference mode.
bool is_inference_mode(Node node);
// Whether a Loop's condition provably stays true, so that only its trip count ends it.
bool runs_every_trip(Node loop);
// Whether the same inputs always give the same outputs, subgraphs included.
bool is_deterministic(Node node);

// Which input of a Resize or an Upsample holds the scales. From opset 11 on, a Resize has its region of interest first.
inline size_t scales_slot(Node resize) { return resize.is(Op::Upsample) || resize.opset() < 11 ? 1 : 2; }

}  // namespace onnxtrim
