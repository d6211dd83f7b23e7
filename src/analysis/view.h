#pragma once

#include <vector>

#include "ir/model.h"
#include "ops/traits.h"

namespace onnxtrim {

// What any chain of Reshape, Flatten, Squeeze, Unsqueeze and Transpose does: it reads its source as a tensor with the
// dims factors(), permutes those by order(), and reads that as its result. No factor is 1 and no two stay neighbours,
// so equal views have equal factors. One that leaves the elements in order has none.
class View {
 public:
  View() = default;
  explicit View(const Shape& source) : source_(source), result_(source), is_valid_(true) {}
  explicit View(Node node);

  // A view is false when a shape is unknown, or one Transpose cannot do it.
  explicit operator bool() const { return is_valid_; }
  const Shape& source() const { return source_; }
  const Shape& result() const { return result_; }
  const Shape& factors() const { return factors_; }
  const Ints& order() const { return order_; }
  bool moves_elements() const { return !order_.empty(); }

  View reshaped(const Shape& result) const;
  View transposed(const Ints& perm) const;
  View then(const View& next) const;
  View inverse() const;
  // The same view of each of `count` tensors that are stacked along a new first axis.
  View stacked(Dim count) const;

 private:
  bool split_factors_along_result(std::vector<Ints>& factors_by_axis);
  void join_neighbours();

  Shape source_, result_, factors_;
  Ints order_;
  bool is_valid_ = false;
};

bool provably_equal(const View& a, const View& b);

inline bool is_one(Dim dim) { return provably_equal(dim, 1); }
// The number of elements in the axes before this one.
inline Dim count_before(const Shape& shape, int64_t axis) { return product(std::span(shape).first(axis)); }
Ints inverse_of(const Ints& perm);

constexpr size_t kLongestViewChain = 6;
// The views that end in this node, last first, as far as rules look. With `unshared`, only those that would die with
// it.
std::vector<Node> view_chain(Node last, bool unshared);
// What such a chain does. It is not empty.
View view_of(std::span<const Node> chain);

// Whether it is a Transpose of the last two axes alone.
bool swaps_last_axes(Node node);

}  // namespace onnxtrim
