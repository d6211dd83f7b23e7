#include "rules/layout/layout.h"

#include <algorithm>

#include "ops/operands.h"
#include "ops/reshape.h"

namespace onnxtrim {

Layout Layout::permuting(Ints places) {
  Layout layout;
  layout.places_ = std::move(places);
  return layout;
}

Layout Layout::regrouping(const Shape& from, const Shape& to) {
  const int64_t old_rank = std::ssize(from), new_rank = std::ssize(to);
  SharedEnds ends = shared_ends(from, to);
  // [2, N] and [3, N] both hold nothing when N is 0.
  const auto count_in_run = [&](const Shape& shape) {
    return product(std::span(shape).subspan(ends.head, shape.size() - ends.head - ends.tail));
  };
  if (!provably_equal(count_in_run(from), count_in_run(to))) ends = {};
  Layout layout = permuting(first_axes(old_rank));
  for (int64_t axis = ends.head; axis < old_rank; ++axis)
    layout.places_[axis] = axis < old_rank - ends.tail ? -1 : axis + new_rank - old_rank;
  layout.run_start_ = ends.head;
  layout.old_run_.assign(from.begin() + ends.head, from.end() - ends.tail);
  layout.new_run_.assign(to.begin() + ends.head, to.end() - ends.tail);
  return layout;
}

bool Layout::is_identity() const { return permutes() && std::ranges::is_sorted(places_); }

std::optional<Ints> Layout::places_of(Ints axes) const {
  for (int64_t& axis : axes) {
    if (axis >= old_rank() || places_[axis] < 0) return std::nullopt;
    axis = places_[axis];
  }
  return axes;
}

bool Layout::keeps_axes_from(int64_t axis) const {
  if (axis < 0) return false;
  for (; axis < old_rank(); ++axis) {
    if (places_[axis] < 0 || new_rank() - places_[axis] != old_rank() - axis) return false;
  }
  return true;
}

bool Layout::suits(const Shape& shape) const {
  constexpr int64_t kMostPlainAxes = 8;
  if (std::ssize(shape) > old_rank()) return false;
  if (permutes()) {
    const auto is_plain = [](Dim dim) { return dim.is_known() && dim != 0; };
    if (old_rank() <= kMostPlainAxes && std::ranges::all_of(shape, is_plain)) return true;
  } else if (std::ssize(shape) == old_rank()) {
    if (provably_equal(std::span(shape).subspan(run_start_, old_run_.size()), old_run_)) return true;
  }
  return static_cast<bool>(view_for(shape));
}

View Layout::view_for(const Shape& shape) const {
  const int64_t missing = old_rank() - std::ssize(shape);
  if (missing < 0) return {};
  if (missing > 0 && std::ssize(shape) <= new_rank() && std::ranges::all_of(shape, is_one)) return View(shape);
  Shape result = shape;
  result.insert(result.begin(), missing, 1);
  View view = View(shape).reshaped(result);
  if (permutes()) {
    view = view.transposed(inverse_of(places_));
    result = view.result();
  } else {
    const auto run = std::span(result).subspan(run_start_, old_run_.size());
    const bool broadcasts = std::ranges::all_of(run, is_one);
    if (!broadcasts && !provably_equal(run, old_run_)) return {};
    const Shape regrouped = broadcasts ? Shape(new_run_.size(), 1) : new_run_;
    const auto place = result.erase(result.begin() + run_start_, result.begin() + run_start_ + std::ssize(old_run_));
    result.insert(place, regrouped.begin(), regrouped.end());
  }
  if (missing > 0) result.erase(result.begin(), std::ranges::find_if_not(result, is_one));
  return view.reshaped(result);
}

}  // namespace onnxtrim
