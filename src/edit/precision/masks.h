#pragma once

#include <vector>

#include "edit/precision/type_groups.h"

namespace onnxtrim {

// Whether the read is a bound of a Clip, Min or Max that lies far outside all ordinary numbers.
bool is_distant_bound(const Use& use);
// Whether the value only tells where a mask applies, so that its numbers are 0 and 1.
bool only_switches_masks(Value value);

// Finds the values in which a huge number means no more than "minus infinity": it is moved, added to scores, and then
// lost in a Softmax or the like. A smaller one does as well there.
class Masks {
 public:
  // `peaks` has the largest finite magnitude of each weight and measured value, by its id, and NaN for the others.
  Masks(const TypeGroups& groups, const std::vector<double>& peaks);

  bool holds_mask(Value value) const { return layers_[value->id] > 0; }
  // The magnitude that the value's masked elements get. With any ordinary number added, it stays finite in float16.
  double cap_of(Value value) const;

 private:
  bool starts_mask(Value value) const;
  double layers_after(const TypeGroup& group) const;
  bool absorbs(const TypeGroup& group) const;
  void forget_around(Value value);

  const TypeGroups& groups_;
  const std::vector<double>& peaks_;
  std::vector<double> layers_;  // By the id of a value: how many masks may have been added together in it.
  double most_layers_ = 1;
};

}  // namespace onnxtrim
