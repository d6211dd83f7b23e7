#include "edit/interface/images.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <ranges>

#include "base/fail.h"
#include "edit/interface/input_adapter.h"
#include "edit/interface/interface.h"
#include "ops/operands.h"
#include "tensor/numbers.h"

namespace onnxtrim {
namespace {

// Grey, colour, or colour with alpha.
bool counts_colours(const DeclaredDim& dim) { return dim.size == 1 || dim.size == 3 || dim.size == 4; }

// The channels come before the height and the width, unless only the last dim can count them.
int64_t image_channel_axis(std::span<const DeclaredDim> dims) {
  const bool comes_last = counts_colours(dims.back()) && !counts_colours(dims[dims.size() - 3]);
  return std::ssize(dims) - (comes_last ? 1 : 3);
}

bool holds_pixels(Value input) {
  if (has_default(input) || !input->declared || input->declared->kind != TypeKind::Tensor) return false;
  const ElementType type = input->declared->element;
  return is_float(type) || (is_integer(type) && bit_width(type) == 8);
}

bool looks_like_image(Value input) {
  const std::span dims = declared_dims(input);
  if (!holds_pixels(input) || dims.size() < 3 || dims.size() > 4) return false;
  const DeclaredDim& channels = dims[image_channel_axis(dims)];
  return dims.size() == 3 ? channels.size == 3 : counts_colours(channels) || channels.size <= 0;
}

std::vector<Value> find_images(const Model& model, const Options& options) {
  std::vector<Value> images;
  for (const std::string& name : options.image.inputs) {
    const Value input = find_input(model, name);
    if (!holds_pixels(input) || declared_dims(input).size() < 3) {
      fail(ErrorKind::InvalidOption,
           "input '{}' is no image: that has floats or bytes, three or more dims, and no default value", input->name);
    }
    if (std::ranges::count(images, input) == 0) images.push_back(input);
  }
  if (!images.empty()) return images;
  std::ranges::copy_if(model.graph->inputs, std::back_inserter(images), looks_like_image);
  if (images.size() == 1) return images;
  const std::string found = images.empty()
                                ? "no input looks like an image"
                                : fmt::format("both '{}' and '{}' look like images", images[0]->name, images[1]->name);
  fail(ErrorKind::InvalidOption, "{}; name the images with {}", found, options.spell("--image-inputs"));
}

class ImageChange {
 public:
  ImageChange(Model& model, Value input, const Options& options, std::vector<std::string>& notes)
      : input_(input),
        options_(options),
        notes_(notes),
        adapter_(model, input),
        type_(input->declared->element),
        dims_(*input->declared->dims),
        axis_(image_channel_axis(dims_)) {}

  // The Gather comes last: next to a Conv it folds in any case, whereas zero padding holds the mean back.
  // Returns whether the channels moved.
  bool run() {
    const ImageFormat& format = options_.image;
    settle_channels();
    if (format.is_uint8) take_bytes();
    const bool moves = format.is_nhwc && take_channels_last();
    normalize(Op::Sub, format.mean, "--image-mean");
    normalize(Op::Div, format.scale, "--image-scale");
    if (format.is_reversed)
      adapter_.append(Op::Gather, int_list(with_red_and_blue_swapped(first_axes(channels_))), {{"axis", axis_}});
    adapter_.finish();
    return moves;
  }

 private:
  [[noreturn]] void refuse(std::string_view flag, std::string_view reason) const {
    fail(ErrorKind::InvalidOption, "{} does not fit input '{}': {}", options_.spell(flag), input_->name, reason);
  }

  void note_idle(std::string_view flag, std::string_view state) {
    notes_.push_back(
        fmt::format("{} changes nothing: input '{}' {} already.", options_.spell(flag), input_->name, state));
  }

  template <class List>
  static List with_red_and_blue_swapped(List list) {
    if (list.size() > 2) std::swap(list[0], list[2]);
    return list;
  }

  // An option that tells the channels apart fixes their number.
  void settle_channels() {
    const ImageFormat& format = options_.image;
    const int64_t listed = std::max(std::ssize(format.mean), std::ssize(format.scale));
    DeclaredDim& dim = dims_[axis_];
    if (dim.size <= 0 && (listed > 1 || format.is_reversed)) dim = {listed > 1 ? listed : 3};
    channels_ = dim.size;
    if (format.is_reversed && channels_ != 3 && channels_ != 4)
      refuse("--image-bgr", fmt::format("it needs 3 or 4 channels, and there are {}", channels_));
  }

  void take_bytes() {
    if (type_ == ElementType::UInt8) return note_idle("--image-uint8", "is uint8");
    if (!is_float(type_)) refuse("--image-uint8", fmt::format("it is {}, not a float", name_of(type_)));
    adapter_.take_as(ElementType::UInt8);
  }

  bool take_channels_last() {
    if (axis_ == std::ssize(dims_) - 1) {
      note_idle("--image-nhwc", "has its channels last");
      return false;
    }
    Ints perm = first_axes(std::ssize(dims_));
    std::rotate(perm.begin() + axis_, perm.end() - 1, perm.end());
    std::rotate(dims_.begin() + axis_, dims_.begin() + axis_ + 1, dims_.end());
    input_->declared->rest.clear();  // Its denotations go by the old axes.
    adapter_.append(Op::Transpose, {}, {{"perm", perm}});
    return true;
  }

  void normalize(Op op, std::vector<double> numbers, std::string_view flag) {
    if (numbers.empty()) return;
    if (!is_float(type_)) refuse(flag, fmt::format("it is {}, not a float", name_of(type_)));
    if (numbers.size() > 1 && std::ssize(numbers) != channels_)
      refuse(flag, fmt::format("there are {} numbers for {} channels", numbers.size(), channels_));
    const FloatFormat limits = float_format(type_);
    for (const double number : numbers) {
      const bool vanishes = op == Op::Div && std::abs(number) < limits.smallest_normal;
      if (vanishes || !(std::abs(number) <= limits.largest))
        refuse(flag, fmt::format("{:g} is out of range for {}", number, op == Op::Div ? "a divisor" : name_of(type_)));
    }
    if (options_.image.is_reversed) numbers = with_red_and_blue_swapped(std::move(numbers));
    Ints dims(numbers.size() > 1 ? dims_.size() : 0, 1);
    if (!dims.empty()) dims[axis_] = channels_;
    adapter_.append(op, number_tensor(numbers, dims, type_));
  }

  Value input_;
  const Options& options_;
  std::vector<std::string>& notes_;
  InputAdapter adapter_;
  ElementType type_;  // This and the channels' axis are what the model computes with.
  std::vector<DeclaredDim>& dims_;
  int64_t axis_, channels_ = -1;
};

}  // namespace

bool changes_images(const ImageFormat& format) {
  const bool normalizes = !format.mean.empty() || !format.scale.empty();
  return format.is_nhwc || format.is_uint8 || format.is_reversed || normalizes;
}

std::vector<Value> change_image_format(Model& model, const Options& options, std::vector<std::string>& notes) {
  if (!changes_images(options.image)) {
    if (!options.image.inputs.empty())
      notes.push_back(options.spell("--image-inputs") + " changes nothing: no option changes an image.");
    return {};
  }
  require_adapter_opset(model, options);
  std::vector<Value> moved;
  for (const Value image : find_images(model, options)) {
    if (ImageChange(model, image, options, notes).run()) moved.push_back(image);
  }
  return moved;
}

}  // namespace onnxtrim
