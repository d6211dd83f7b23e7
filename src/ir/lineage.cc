#include "ir/lineage.h"

#include <algorithm>
#include <ranges>

namespace onnxtrim {
namespace {

// An ending whose heirs are nodes of the result.
struct Whereabouts {
  Ending ending;
  std::string_view cause;

  // Of equal causes for a removal the later one wins: that of a copy tells more than that its function was dropped.
  void join(const Whereabouts& other) {
    if (other.ending.fate < ending.fate || ending.fate == Fate::Removed) cause = other.cause;
    ending.join(other.ending);
  }
};

Whereabouts follow(const Life& life, const std::vector<Whereabouts>& later) {
  const Fate fate = life.ending.fate;
  Whereabouts found{{fate == Fate::Folded ? fate : Fate::Removed}, life.ended_by};
  for (const LifeId heir : life.ending.heirs) {
    Whereabouts through = later[heir];
    const Fate heirs_fate = through.ending.fate;
    // A node shares the end of its next version, and of an heir of which no node is left.
    const bool shares_end = fate != Fate::Folded && (fate == Fate::Kept || heirs_fate >= Fate::Folded);
    const bool has_lost_twin = fate == Fate::Merged && heirs_fate != Fate::Kept && heirs_fate != Fate::Merged;
    if (!shares_end && !has_lost_twin) through = {{fate, std::move(through.ending.heirs)}, life.ended_by};
    found.join(through);
  }
  return found;
}

}  // namespace

Lineage trace_lineage(std::span<const Life> lives, std::span<const LifeId> originals, std::span<const LifeId> ended,
                      std::span<const LifeId> results) {
  Lineage lineage{.originals = std::vector<Lineage::Original>(originals.size())};
  std::vector<size_t> indices(lives.size()), original_indices(lives.size());
  for (size_t index = 0; index < originals.size(); ++index) original_indices[originals[index]] = index;
  std::vector<Whereabouts> whereabouts(lives.size());
  for (const LifeId id : results) {
    const Life& life = lives[id];
    whereabouts[id].ending = {Fate::Kept, {id}};
    indices[id] = lineage.results.size();
    if (life.original == kNoLife) {
      lineage.results.push_back({Novelty::New, {std::string(life.made_by)}});
      continue;
    }
    const std::vector<std::string> causes(life.changed_by.begin(), life.changed_by.end());
    lineage.results.push_back({causes.empty() ? Novelty::Kept : Novelty::Changed, causes});
    Lineage::Original& original = lineage.originals[original_indices[life.original]];
    if (original.causes.empty()) original.causes = causes;
    original.fate = original.causes.empty() ? Fate::Kept : Fate::Changed;
    original.into.push_back(indices[id]);
  }

  for (const LifeId id : std::views::reverse(ended)) whereabouts[id] = follow(lives[id], whereabouts);
  std::vector<Whereabouts> ends(originals.size());
  for (size_t id = 0; id < lives.size(); ++id) {
    const Life& life = lives[id];
    if (life.original != kNoLife && !life.node && life.ending.fate != Fate::Kept)
      ends[original_indices[life.original]].join(whereabouts[id]);
  }
  for (size_t index = 0; index < originals.size(); ++index) {
    Lineage::Original& original = lineage.originals[index];
    if (!original.into.empty()) continue;
    original = {ends[index].ending.fate, {std::string(ends[index].cause)}};
    for (const LifeId heir : ends[index].ending.heirs) original.into.push_back(indices[heir]);
    std::ranges::sort(original.into);
  }
  return lineage;
}

}  // namespace onnxtrim
