#pragma once

#include <optional>

#include "analysis/view.h"

namespace onnxtrim {

// Another arrangement of the tensors of one rank: their axes are permuted, or one run of axes is regrouped.
class Layout {
 public:
  // Axis i becomes axis places[i].
  static Layout permuting(Ints places);
  // The run is what lies between the dims that both shapes start and end with.
  static Layout regrouping(const Shape& from, const Shape& to);

  int64_t old_rank() const { return std::ssize(places_); }
  int64_t new_rank() const { return old_rank() - std::ssize(old_run_) + std::ssize(new_run_); }
  bool permutes() const { return old_run_.empty() && new_run_.empty(); }
  bool is_identity() const;
  const Ints& places() const { return places_; }
  // There is no result if one of the axes is in the run.
  std::optional<Ints> places_of(Ints axes) const;
  // Whether the axes from this one on stay the last, in their order.
  bool keeps_axes_from(int64_t axis) const;
  // The view leads from the old arrangement to the new. A tensor of lower rank is one that broadcasts, and gains no
  // leading 1s. The view is invalid unless the tensor has the run's dims, or 1s in their place.
  View view_for(const Shape& shape) const;
  // Whether a tensor of this shape can take the new arrangement. That is mostly plain without making the view.
  bool suits(const Shape& shape) const;

  friend bool operator==(const Layout&, const Layout&) = default;

 private:
  Ints places_;  // An axis in the run has -1.
  int64_t run_start_ = 0;
  Shape old_run_, new_run_;
};

}  // namespace onnxtrim
