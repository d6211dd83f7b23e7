// Each axis is a list of factors, and each factor has an old size, a new size, and the input dims that it comes from.
// Here a detector's input changes from 12 x 20 to 20 x 12:
//
//   x                       [1, 2, h: 12->20, w: 20->12]
//   p = MaxPool(x)          [1, 2, h: 6->10, w: 10->6]      An axis that is resampled keeps its source.
//   a = Reshape(x)          [1, 2, (12->20) * (20->12)]     A merged axis keeps its factors, and can be split again.
//   b = Reshape(p)          [1, 2, (6->10) * (10->6)]
//   c = Concat(a, b)        [1, 2, h w: 300->300]           It is rearranged, and knows its Concat for a later Split.
//   y = Add(c, anchors)                                     The anchors vary along that axis, so the change is refused.
//
// The number 300 did not change, so only the axis's history tells that the anchors are stale.
#include "edit/resize/axis_history.h"

#include <fmt/format.h>

#include <algorithm>

#include "ir/describe.h"
#include "ops/contents.h"
#include "ops/operands.h"

namespace onnxtrim {
namespace {

constexpr size_t kSourceBits = 64;

bool is_same_size(const Factor& a, const Factor& b) { return a.from == b.from && a.to == b.to; }

// A few elements from one end, or the k best, lie on no grid any more.
bool picks_a_few(Node node, const Factor& before, const Factor& after) {
  if (after.is_changed()) return false;
  return node.is(Op::TopK) || (node.is(Op::Slice) && provably_positive(before.from - (after.from * 2)));
}

}  // namespace

void refuse_extent(Node node, std::string_view fault) {
  throw ExtentRefusal(fmt::format("{} {}", describe(node), fault));
}

AxisHistory::AxisHistory(const std::vector<DimChange>& changes, Analysis& analysis) {
  std::map<std::string, Dim> symbols;
  for (size_t index = 0; index < changes.size(); ++index) {
    const auto& [input, axis, from, size, name, step] = changes[index];
    if (size < 0 && !symbols.contains(name)) symbols[name] = analysis.new_input_dim(name);
    const Dim to = size < 0 ? symbols[name] * step : size;
    Shape shape = *input.shape();
    shape[axis] = to;
    if (!product(shape).is_known() && std::ranges::all_of(shape, &Dim::is_constant))
      throw ExtentRefusal("the input would have more elements than a tensor can");
    retire(input);
    input->type.shape = std::move(shape);
    std::vector<Factors>& factors = earlier_.at(input->id).factors;
    factors.resize(input.rank());
    factors[axis] = {{from, to, uint64_t{1} << (index % kSourceBits)}};
    old_input_sizes_.insert(from);
  }
  for (const DimChange& change : changes) note_sizes(change.input);
}

void AxisHistory::retire(Value value) {
  earlier_.try_emplace(
      value->id,
      Earlier{
          value.shape() != nullptr ? value->type.shape : std::nullopt, known_elements(value), {}, value.is_constant()});
  value->type.shape.reset();
  value->contents = {};
}

void AxisHistory::replace_list(Value old_list, Value new_list) {
  auto elements = is_affected(old_list) ? earlier_.at(old_list->id).elements : known_elements(old_list);
  earlier_[new_list->id] = {new_list->type.shape, std::move(elements)};
}

void AxisHistory::replace_partner(Value old_operand, Value new_operand, int64_t axis, const Factor& size) {
  if (!is_affected(old_operand)) return;
  Earlier earlier = earlier_.at(old_operand->id);
  earlier.factors.resize(old_operand.rank());
  earlier.factors[axis] = {size};
  earlier_[new_operand->id] = std::move(earlier);
}

void AxisHistory::follow(Node node, std::vector<std::vector<Factors>> known) {
  const std::optional<AxisLabels> labels = axis_labels(node);
  known.resize(node.outputs().size());
  for (const Value output : node.outputs()) {
    if (output.rank() < 0) continue;
    std::vector<Factors> factors = std::move(known[output->index]);
    factors.resize(output.rank());
    for (int64_t axis = 0; axis < output.rank(); ++axis) {
      if (factors[axis].empty()) factors[axis] = inherited(node, output, axis, labels ? &*labels : nullptr);
    }
    earlier_.at(output->id).factors = std::move(factors);
    note_sizes(output);
  }
}

Factors AxisHistory::inherited(Node node, Value output, int64_t axis, const AxisLabels* labels) const {
  Factor size = plain_size(output, axis);
  if (size.from == 1 && size.to == 1) return {};
  if (node.is(Op::Reshape)) return reshaped(node.input(0), size);
  if (node.is(Op::Concat) && axis_of(node) == axis) {
    for (const Value part : node.inputs()) {
      size.sources |= size_of(part, axis).sources;
      size.is_rearranged |= is_resized(part, axis);
    }
    size.concat = node;
    return {size};
  }

  std::vector<OperandAxis> linked, all;
  for (const Graph branch : node.subgraphs()) linked.push_back({branch->results.input(output->index), axis});
  for (size_t slot = 0; slot < node.inputs().size(); ++slot) {
    for (int64_t own = 0; own < node.input(slot).rank(); ++own) {
      all.push_back({node.input(slot), own});
      if (labels != nullptr && labels->output_axis(output->index, labels->label_of(slot, own)) == axis)
        linked.push_back(all.back());
    }
  }
  if (!linked.empty()) return likeliest(linked, size);
  // Where the rank changes and no label tells how, any axis of the same sizes may be the source.
  const Value data = node.input(0);
  if (data.rank() != output.rank()) return node.is(Op::Expand) ? Factors() : likeliest(all, size);

  // A norm, a convolution or a pool mixes the elements along an axis, but leaves the axis in its place.
  const Factor before = size_of(data, axis);
  if (is_same_size(before, size)) return factors_of(data, axis);
  if (picks_a_few(node, before, size)) return {};
  size.sources = before.sources;
  size.is_rearranged = before.is_rearranged;
  return {size};
}

// Among the axes that have these sizes, the one of which most is known wins.
Factors AxisHistory::likeliest(const std::vector<OperandAxis>& candidates, const Factor& size) const {
  const auto merit = [](const Factors& factors) {
    return std::tuple(product(factors).is_changed(), product(factors).sources != 0, factors.size());
  };
  Factors best;
  for (const auto& [value, axis] : candidates) {
    Factors factors = factors_of(value, axis);
    if (is_same_size(product(factors), size) && merit(factors) > merit(best)) best = std::move(factors);
  }
  return best;
}

// A Reshape whose factors could not be dealt out may have put the changed elements on any axis that is new.
Factors AxisHistory::reshaped(Value data, Factor size) const {
  for (int64_t axis = 0; axis < data.rank(); ++axis) {
    const Factor own = size_of(data, axis);
    if (!own.is_changed() && is_same_size(own, size)) return factors_of(data, axis);
  }
  size.sources = product(factors_between(data, 0, data.rank())).sources;
  size.is_rearranged = is_resized(data);
  return {size};
}

void AxisHistory::note_sizes(Value value) {
  Dim area = 1;
  for (int64_t axis = 0; axis < value.rank(); ++axis) {
    const Factor size = size_of(value, axis);
    if (!size.from.is_constant() || !size.to.is_known()) continue;
    if (value.dim(axis).is_symbolic()) dynamic_axes_[value.dim(axis)].push_back({value, axis});
    if (size.is_changed() || size.sources != 0) {
      auto& sizes = new_sizes_[{value.rank(), axis, size.from.offset()}];
      if (std::ranges::count(sizes, std::pair(size.to, size.sources)) == 0) sizes.emplace_back(size.to, size.sources);
    }
    if (size.is_changed()) old_sizes_.insert(size.from.offset());
    // The area of an image also changes if only its width does.
    if (size.is_changed() || (value.rank() > 3 && axis > 1)) area = area * size.from;
  }
  if (area.is_constant() && is_resized(value)) old_sizes_.insert(area.offset());
}

bool AxisHistory::is_resized(Value value) const {
  if (!is_affected(value)) return false;
  const auto is_changed = [&](int64_t axis) { return is_resized(value, axis); };
  return value.rank() < 0 || std::ranges::any_of(first_axes(value.rank()), is_changed);
}

int64_t AxisHistory::old_rank(Value value) const {
  if (!is_affected(value)) return value.rank();
  const std::optional<Shape>& shape = earlier_.at(value->id).shape;
  return shape ? std::ssize(*shape) : -1;
}

Factor AxisHistory::plain_size(Value value, int64_t axis) const {
  if (!is_affected(value)) return {value.dim(axis), value.dim(axis)};
  const bool had_axis = old_rank(value) == value.rank() && axis < value.rank();
  return {had_axis ? (*earlier_.at(value->id).shape)[axis] : Dim::unknown(), value.dim(axis)};
}

Factors AxisHistory::factors_of(Value value, int64_t axis) const {
  if (is_affected(value)) {
    const std::vector<Factors>& factors = earlier_.at(value->id).factors;
    if (axis < std::ssize(factors) && !factors[axis].empty()) return factors[axis];
  }
  return {plain_size(value, axis)};
}

Factors AxisHistory::factors_between(Value value, int64_t first, int64_t end) const {
  Factors all;
  for (int64_t axis = first; axis < end; ++axis) std::ranges::copy(factors_of(value, axis), std::back_inserter(all));
  return all;
}

std::optional<int64_t> AxisHistory::baked_entry(Value list, size_t index) const {
  const auto now = known_elements(list), then = is_affected(list) ? earlier_.at(list->id).elements : now;
  if (!now || !then) return std::nullopt;
  if (index >= now->size() || now->size() != then->size()) return std::nullopt;
  return (*now)[index] == (*then)[index] ? (*now)[index].constant() : std::nullopt;
}

std::optional<OperandAxis> AxisHistory::axis_of_size(Dim size, Node reader) const {
  const auto axes = dynamic_axes_.find(size);
  if (axes == dynamic_axes_.end()) return std::nullopt;
  const auto first =
      std::ranges::find_if(axes->second, [&](const OperandAxis& each) { return is_available(each.value, reader); });
  return first != axes->second.end() ? std::optional(*first) : std::nullopt;
}

Shape AxisHistory::new_sizes_of(int64_t rank, int64_t axis, int64_t old_size, uint64_t sources) const {
  Shape sizes;
  const auto found = new_sizes_.find({rank, axis, old_size});
  if (found == new_sizes_.end()) return sizes;
  for (const auto& [size, own_sources] : found->second) {
    const bool is_related = sources == 0 || (sources & own_sources) != 0;
    if (is_related && std::ranges::count(sizes, size) == 0) sizes.push_back(size);
  }
  return sizes;
}

}  // namespace onnxtrim
