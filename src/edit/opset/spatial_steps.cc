// Resizing, sampling and sliding windows.
#include <algorithm>
#include <array>
#include <cmath>

#include "edit/opset/steps.h"
#include "ops/contents.h"
#include "rewrite/emit.h"
#include "tensor/numbers.h"

namespace onnxtrim {
namespace {

constexpr const char* kCoordinates = "coordinate_transformation_mode";

void set_text(OpsetAdapter& at, const char* name, std::string_view text) {
  at.set_attribute({name, std::string(text)});
}

Value float_list(OpsetAdapter& at, const std::vector<double>& numbers) {
  return at.rw.constant(number_tensor(numbers, {std::ssize(numbers)}, ElementType::Float));
}

bool is_empty(Value list) { return !list || list.dim(0) == 0; }

bool never_shrinks(Value scales) {
  const auto numbers = constant_numbers(scales);
  return numbers && std::ranges::none_of(*numbers, [](double scale) { return scale < 1; });
}

bool never_grows(Value scales) {
  const auto numbers = constant_numbers(scales);
  return numbers && std::ranges::none_of(*numbers, [](double scale) { return scale > 1; });
}

// Whether it is the Min or the Max of something and 1.
bool is_clamped(Value scales, Op by) {
  const Node clamp = scales.producer(by);
  return clamp && clamp.inputs().size() == 2 && single_number(clamp.input(1)) == 1.0;
}

void raise_upsample_scales(OpsetAdapter& at) {
  const std::vector<float>& scales = *at.node.attribute<std::vector<float>>("scales");
  at.set_input(1, float_list(at, {scales.begin(), scales.end()}));
  at.drop_attribute("scales");
}

void lower_upsample_scales(OpsetAdapter& at) {
  const auto scales = constant_numbers(at.node.input(1));
  if (!scales) OpsetAdapter::refuse("its input 'scales' is not constant");
  at.set_attribute({"scales", std::vector<float>(scales->begin(), scales->end())});
  at.omit_input(1);
}

void raise_upsample(OpsetAdapter& at) { at.become(Op::Resize); }

void lower_to_upsample(OpsetAdapter& at) {
  OpsetAdapter::require(never_shrinks(at.node.input(1)), "it may shrink its input");
  at.become(Op::Upsample);
}

// In opset 10, coordinates are asymmetric, and the nearest one is found downwards on an axis that grows and upwards
// on one that shrinks.
void raise_first_resize(OpsetAdapter& at) {
  const Node node = at.node;
  const Value scales = node.input(1);
  if (node.string_attribute("mode", "nearest") == "nearest") {
    const bool grows = at.original_op() == Op::Upsample || never_shrinks(scales) || is_clamped(scales, Op::Max);
    if (!grows && !never_grows(scales) && !is_clamped(scales, Op::Min)) {
      OpsetAdapter::require(!scales.is_constant() || constant_numbers(scales), "its scales are not valid");
      const Value one = at.scalar(ElementType::Float, 1);
      const Value shrunk = at.emit(Op::Resize, {node.input(0), at.emit(Op::Min, {scales, one})});
      return at.replace({at.emit(Op::Resize, {shrunk, at.emit(Op::Max, {scales, one})})});
    }
    set_text(at, "nearest_mode", grows ? "floor" : "ceil");
  }
  set_text(at, kCoordinates, "asymmetric");
  at.set_input(2, scales);
  at.set_input(1, float_list(at, {}));
}

void lower_to_first_resize(OpsetAdapter& at) {
  const Node node = at.node;
  const Value scales = node.input(2);
  const std::string mode(node.string_attribute("mode", "nearest"));
  const std::string_view rounding = node.string_attribute("nearest_mode", "");
  OpsetAdapter::require(node.string_attribute(kCoordinates, "") == "asymmetric", "its coordinates are not asymmetric");
  OpsetAdapter::require(is_empty(node.input(3)), "it is given sizes instead of scales");
  OpsetAdapter::require(mode != "cubic", "it is cubic");
  const auto rounds_alike = [&] {
    return rounding == "floor" ? never_shrinks(scales) : rounding == "ceil" && never_grows(scales);
  };
  OpsetAdapter::require(mode != "nearest" || rounds_alike(), "it rounds coordinates in a way that opset 10 does not");
  node->attributes = {{"mode", mode}};
  at.set_input(1, scales);
  at.omit_input(2);
  at.omit_input(3);
}

void raise_resize_inputs(OpsetAdapter& at) {
  const Node node = at.node;
  if (node.string_attribute(kCoordinates, "") == "tf_half_pixel_for_nn") {
    // Rounding a coordinate down is rounding one that is a half less to the nearest.
    OpsetAdapter::require(
        node.string_attribute("mode", "nearest") == "nearest" && node.string_attribute("nearest_mode", "") == "floor",
        "opset 13 has no tf_half_pixel_for_nn");
    set_text(at, kCoordinates, "half_pixel");
    set_text(at, "nearest_mode", "round_prefer_ceil");
  }
  for (const size_t slot : {1, 2, 3}) {
    if (is_empty(node.input(slot))) at.omit_input(slot);
  }
}

void lower_resize_inputs(OpsetAdapter& at) {
  for (const size_t slot : {1, 2}) {
    if (!at.node.input(slot)) at.set_input(slot, float_list(at, {}));
  }
}

void lower_resize_axes(OpsetAdapter& at) {
  const Node node = at.node;
  const bool has_sizes = !is_empty(node.input(3));
  if (!has_sizes) at.drop_attribute("keep_aspect_ratio_policy");
  const Ints given = node.ints_attribute("axes");
  at.drop_attribute("axes");
  if (given.empty()) return;
  const int64_t rank = at.rank();
  const auto axes = normalize_axes(given, rank);
  if (!axes) OpsetAdapter::refuse("its axes are not valid");
  const size_t slot = has_sizes ? 3 : 2;
  const Value unchanged = has_sizes ? at.emit(Op::Shape, {node.input(0)}) : float_list(at, std::vector(rank, 1.0));
  at.set_input(slot, emit_spread(at, node.input(slot), *axes, unchanged, rank));
  if (node.string_attribute(kCoordinates, "") != "tf_crop_and_resize" || !node.input(1)) return at.omit_input(1);

  Ints places = *axes;
  for (const int64_t axis : *axes) places.push_back(rank + axis);
  std::vector whole(rank, 0.0);
  whole.resize(2 * rank, 1);
  const Value regions = emit_cast(at.rw, node.input(1), ElementType::Float);
  at.set_input(1, emit_spread(at, regions, places, float_list(at, whole), 2 * rank));
}

void lower_symmetric_resize(OpsetAdapter& at) {
  if (at.node.string_attribute(kCoordinates, "") != "half_pixel_symmetric") return;
  // The two differ by what is cut off to make the output's size a whole number.
  const auto scales = constant_numbers(at.node.input(2));
  OpsetAdapter::require(scales && !scales->empty() &&
                            std::ranges::all_of(*scales, [](double scale) { return scale == std::floor(scale); }),
                        "it uses half_pixel_symmetric with scales that may be fractions");
  set_text(at, kCoordinates, "half_pixel");
}

void raise_roi_align(OpsetAdapter& at) { set_text(at, kCoordinates, "output_half_pixel"); }

void lower_roi_align(OpsetAdapter& at) {
  OpsetAdapter::require(at.node.string_attribute(kCoordinates, "") == "output_half_pixel", "it shifts by half a pixel");
  at.drop_attribute(kCoordinates);
}

void raise_grid_sample(OpsetAdapter& at) {
  const std::string_view mode = at.node.string_attribute("mode", "");
  if (mode.starts_with("bi")) set_text(at, "mode", mode.substr(2));
}

void lower_grid_sample(OpsetAdapter& at) {
  OpsetAdapter::require(at.rank() == 4, "it samples other than two dimensions");
  const std::string mode(at.node.string_attribute("mode", ""));
  if (mode == "linear" || mode == "cubic") set_text(at, "mode", "bi" + mode);
}

Window known_window(const OpsetAdapter& at) {
  auto window = window_of(at.node);
  if (!window) OpsetAdapter::refuse("its window is not known");
  return std::move(*window);
}

// How far the last window reaches beyond the padded input on this axis, at most, when `ceil_mode` is set.
int64_t overhang(Node pool, const Window& window, size_t axis) {
  const int64_t stride = window.strides[axis];
  const auto size = pool.input(0).dim(static_cast<int64_t>(axis) + 2).constant();
  if (!size || window.pads_by_input_size()) return stride - 1;
  const int64_t slack = *size + window.pads[axis] + window.pads[window.kernel.size() + axis] - window.extent(axis);
  return (stride - (slack % stride)) % stride;
}

bool may_overhang(const OpsetAdapter& at) {
  if (at.node.int_attribute("ceil_mode", 0) == 0) return false;
  const Window window = known_window(at);
  return std::ranges::any_of(first_axes(std::ssize(window.kernel)),
                             [&](int64_t axis) { return overhang(at.node, window, axis) > 0; });
}

void lower_dilations(OpsetAdapter& at) {
  const Ints dilations = at.node.ints_attribute("dilations");
  if (std::ranges::all_of(dilations, [](int64_t dilation) { return dilation == 1; })) at.drop_attribute("dilations");
}

void lower_ceil_mode(OpsetAdapter& at) {
  if (!may_overhang(at)) at.drop_attribute("ceil_mode");
}

// Before opset 19, ONNX Runtime fails where SAME comes to less than no padding.
void require_no_gaps(OpsetAdapter& at) {
  if (!at.node.string_attribute("auto_pad", "").starts_with("SAME")) return;
  const Window window = known_window(at);
  for (size_t axis = 0; axis < window.kernel.size(); ++axis)
    OpsetAdapter::require(window.strides[axis] <= window.extent(axis), "it pads by SAME and strides past its window");
}

// Since opset 22, such a window is left out.
void require_no_window_in_padding(OpsetAdapter& at) {
  if (!may_overhang(at)) return;
  const Window window = known_window(at);
  const size_t count = window.kernel.size();
  for (size_t axis = 0; axis < count; ++axis) {
    OpsetAdapter::require(window.pads[count + axis] + overhang(at.node, window, axis) < window.extent(axis),
                          "its last window may start in the padding, which opsets 21 and 22 treat differently");
  }
}

void lower_storage_order(OpsetAdapter& at) {
  if (!at.node.output(1).is_used()) at.drop_attribute("storage_order");
}

// Opsets 10 and 11 put the odd one of the pads that they work out on opposite sides.
void require_even_padding(OpsetAdapter& at) {
  const Node node = at.node;
  const Ints sizes = node.ints_attribute("output_shape");
  if (sizes.empty() && !node.string_attribute("auto_pad", "").starts_with("SAME")) return;
  const Window window = known_window(at);
  const size_t count = window.kernel.size();
  const Ints extra = node.ints_attribute("output_padding", Ints(count));
  OpsetAdapter::require(extra.size() == count && (sizes.empty() || sizes.size() >= count), "its window is not known");
  for (size_t axis = 0; axis < count; ++axis) {
    const Dim input = node.input(0).dim(static_cast<int64_t>(axis) + 2), stride = window.strides[axis];
    const Dim output = sizes.empty() ? input * stride : sizes[sizes.size() - count + axis];
    const Dim total = stride * (input - 1) + extra[axis] + window.extent(axis) - output;
    OpsetAdapter::require(provably_equal(floor_mod(total, 2), 0),
                          "its padding may be odd, which opsets 10 and 11 share out differently");
  }
}

constexpr auto kSpatialSteps = std::to_array<OpsetStep>({
    {"MaxPool", 8, nullptr, lower_storage_order},
    {"Upsample", 9, raise_upsample_scales, lower_upsample_scales},
    {"Upsample", 10, raise_upsample, nullptr},
    {"Resize", 10, nullptr, lower_to_upsample},
    {"AveragePool MaxPool", 10, nullptr, lower_ceil_mode},
    {"MaxPool", 10, nullptr, lower_dilations},
    {"ConvTranspose", 11, require_even_padding, require_even_padding},
    {"Resize", 11, raise_first_resize, lower_to_first_resize},
    {"Resize", 13, raise_resize_inputs, lower_resize_inputs},
    {"RoiAlign", 16, raise_roi_align, lower_roi_align},
    {"LpPool", 18, nullptr, lower_ceil_mode},
    {"LpPool", 18, nullptr, lower_dilations},
    {"Resize", 18, nullptr, lower_resize_axes},
    {"AveragePool", 19, nullptr, lower_dilations},
    {"AveragePool", 19, nullptr, require_no_gaps},
    {"Resize", 19, nullptr, lower_symmetric_resize},
    {"GridSample", 20, raise_grid_sample, lower_grid_sample},
    {"AveragePool MaxPool", 22, require_no_window_in_padding, require_no_window_in_padding},
});

}  // namespace

std::span<const OpsetStep> spatial_steps() { return kSpatialSteps; }

}  // namespace onnxtrim
