#pragma once

#include <string_view>
#include <unordered_map>
#include <vector>

#include "ir/life.h"

namespace onnxtrim {

// The net effect of one rewrite or edit.
struct NetChange {
  enum class Role : uint8_t {
    New,      // It does what no node did at its place.
    Altered,  // It was there before, and now does something else.
    Rebuilt,  // It is the next version of a node, and does the same.
  };
  // A reader, which may be unknown, now has this in place of a result of a node that was erased.
  struct Substitution {
    LifeId erased = kNoLife, reader = kNoLife;
    Reading substitute;
  };

  std::string_view cause;
  LifeId first_born = 0;  // The lives from here on began with this change.
  std::vector<LifeId> erased;
  std::unordered_map<LifeId, Role> roles;
  std::unordered_map<LifeId, std::vector<LifeId>> versions;  // By the node that they are made from.
  std::vector<Substitution> substitutions;
  std::vector<std::pair<LifeId, LifeId>> absorptions;  // An erased node, and a modified one that used to read it.
  std::vector<std::pair<LifeId, LifeId>> mergers;      // An erased node, and its twin.
};

// Gives each erased node its ending. The forms of those nodes are still the ones from before the change.
void settle_succession(std::vector<Life>& lives, NetChange& change);

}  // namespace onnxtrim
