#include "analysis/view.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "analysis/recurrent_layer.h"
#include "ops/operands.h"

namespace onnxtrim {

View::View(Node node) {
  const Shape *source = node.input(0).shape(), *result = node.output().shape();
  if (!is_view(node) || source == nullptr || result == nullptr) return;
  if (!node.is(Op::Transpose)) {
    *this = View(*source).reshaped(*result);
  } else if (const auto perm = permutation_of(node)) {
    *this = View(*source).transposed(*perm);
  }
}

View View::reshaped(const Shape& result) const {
  View view = *this;
  view.result_ = result;
  return view;
}

// Afterwards each axis of the result is a run of whole factors.
bool View::split_factors_along_result(std::vector<Ints>& factors_by_axis) {
  size_t next = 0;
  for (const Dim dim : result_) {
    Ints& run = factors_by_axis.emplace_back();
    for (Dim left = dim.resolved(); !is_one(left); ++next) {
      if (next == order_.size() || left == 0) return false;
      const int64_t index = run.emplace_back(order_[next]);
      const Dim factor = factors_[index].resolved();
      if (const auto quotient = exact_div(left, factor)) {
        left = *quotient;
        continue;
      }
      const auto inner = exact_div(factor, left);
      if (!inner) return false;
      factors_[index] = std::exchange(left, 1);
      factors_.insert(factors_.begin() + index + 1, *inner);
      const auto make_room = [&](int64_t& other) { other += other > index ? 1 : 0; };
      std::ranges::for_each(order_, make_room);
      for (Ints& earlier : factors_by_axis) std::ranges::for_each(earlier, make_room);
      order_.insert(order_.begin() + static_cast<int64_t>(next) + 1, index + 1);
    }
  }
  return next == order_.size();
}

void View::join_neighbours() {
  for (int64_t place = std::ssize(order_) - 1; place > 0; --place) {
    const int64_t index = order_[place];
    if (order_[place - 1] != index - 1) continue;
    factors_[index - 1] = factors_[index - 1] * factors_[index];
    factors_.erase(factors_.begin() + index);
    order_.erase(order_.begin() + place);
    for (int64_t& other : order_) other -= other > index ? 1 : 0;
  }
  if (order_.size() == 1) {
    order_.clear();
    factors_.clear();
  }
  is_valid_ = std::ranges::all_of(factors_, [](Dim factor) { return factor.is_known() && factor != 0; });
}

View View::transposed(const Ints& perm) const {
  constexpr size_t kMostViewAxes = 32;
  if (!is_valid_ || perm.size() != result_.size() || perm.size() > kMostViewAxes) return {};
  View view = *this;
  std::vector<Ints> factors_by_axis;
  if (!moves_elements()) {
    for (const Dim dim : result_) {
      factors_by_axis.push_back(is_one(dim) ? Ints() : Ints{std::ssize(view.factors_)});
      if (!is_one(dim)) view.factors_.push_back(dim);
    }
  } else if (!view.split_factors_along_result(factors_by_axis)) {
    return {};
  }
  view.order_.clear();
  for (const int64_t axis : perm) std::ranges::copy(factors_by_axis[axis], std::back_inserter(view.order_));
  view.result_ = permuted(result_, perm);
  view.join_neighbours();
  return view;
}

View View::then(const View& next) const {
  if (!next) return {};
  return (next.moves_elements() ? reshaped(next.factors_).transposed(next.order_) : *this).reshaped(next.result_);
}

View View::inverse() const {
  View view = *this;
  std::swap(view.source_, view.result_);
  view.factors_ = permuted(factors_, order_);
  view.order_ = inverse_of(order_);
  return view;
}

View View::stacked(Dim count) const {
  if (!is_valid_) return {};
  const auto stack = [&](Shape shape) {
    shape.insert(shape.begin(), count);
    return shape;
  };
  Ints perm = {0};
  for (const int64_t index : order_) perm.push_back(index + 1);
  return View(stack(source_)).reshaped(stack(factors_)).transposed(perm).reshaped(stack(result_));
}

bool provably_equal(const View& a, const View& b) {
  const bool move_alike = a && b && a.order() == b.order() && provably_equal(a.factors(), b.factors());
  return move_alike && provably_equal(a.source(), b.source()) && provably_equal(a.result(), b.result());
}

Ints inverse_of(const Ints& perm) {
  Ints inverse(perm.size());
  for (int64_t axis = 0; axis < std::ssize(perm); ++axis) inverse[perm[axis]] = axis;
  return inverse;
}

std::vector<Node> view_chain(Node last, bool unshared) {
  std::vector<Node> chain;
  for (Node node = last; is_view(node) && node.input(0) && chain.size() < kLongestViewChain;) {
    if (ends_recurrent_layer(node)) break;
    chain.push_back(node);
    if (unshared && !node.input(0).has_single_use()) break;
    node = node.input(0).producer();
  }
  return chain;
}

View view_of(std::span<const Node> chain) {
  View view(chain.back());
  for (const Node node : std::views::reverse(chain.first(chain.size() - 1))) view = view.then(View(node));
  return view;
}

bool swaps_last_axes(Node node) {
  auto perm = node.is(Op::Transpose) ? permutation_of(node) : std::nullopt;
  if (!perm || perm->size() < 2) return false;
  std::swap(perm->back(), (*perm)[perm->size() - 2]);
  return std::ranges::is_sorted(*perm);
}

}  // namespace onnxtrim
