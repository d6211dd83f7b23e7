#pragma once

#include <cstdint>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "edit/precision/type_groups.h"

namespace onnxtrim {

struct Retyping {
  std::vector<bool> converts;  // By group.
  // By the id of a value: the magnitude at which its elements are cut off when they get the new type.
  std::unordered_map<uint32_t, double> caps;
  // The ids of weights that are stored in the new type, and cast back for the readers of the old one.
  std::unordered_set<uint32_t> stored_converted;
};

// Gives those groups the new type, with one Cast for each value that is then needed in both. The inferred and the
// declared types follow. New weights are lazy. Casts that no longer change anything stay.
void retype(Model& model, const TypeGroups& groups, const Retyping& plan);
void drop_idle_casts(Model& model);

// Makes all that has the type `narrow` float32, as far as the operators allow.
void widen(Model& model, ElementType narrow, const Options& options);

}  // namespace onnxtrim
