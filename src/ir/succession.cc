// An erased node went where its results went. In `Relu(BatchNormalization(Conv(x)))` -> `Relu(Conv'(x))`, the Relu has
// a substitute for what the BatchNormalization gave it, so that node went into the substitute's producer. The Conv has
// Conv' as its next version. A Pad before the Conv, which only erased nodes read, would go where those went.
#include "ir/succession.h"

#include <algorithm>
#include <ranges>

namespace onnxtrim {
namespace {

using Role = NetChange::Role;

class Succession {
 public:
  Succession(std::vector<Life>& lives, NetChange& change) : lives_(lives), change_(change) {
    for (const LifeId id : change.erased) erased_[id];
    for (const auto& substitution : change.substitutions)
      substituted_[substitution.substitute.value] = substitution.erased;
  }

  void settle() {
    for (const auto& substitution : change_.substitutions) {
      Erased& erased = erased_[substitution.erased];
      erased.is_substituted = true;
      erased.ending.join(ending_by(substitution));
    }
    for (const auto& [id, twin] : change_.mergers)
      erased_[id] = {.ending = {Fate::Merged, {twin}}, .is_substituted = true};
    for (const auto& [id, reader] : change_.absorptions) {
      if (!erased_[id].is_substituted) erased_[id].offered.join({Fate::Fused, {reader}});
    }
    const std::vector<LifeId> order = readers_first();
    for (const LifeId id : std::views::reverse(order)) trace_data(id);
    for (auto id = change_.first_born; id < lives_.size(); ++id) trace_data(id);
    for (const LifeId id : order) hand_on(id);
    count_claims();
    for (const LifeId id : order) recognise_next_version(id);
    for (const LifeId id : order) conclude(id);
  }

 private:
  struct Erased {
    Ending ending;
    Ending offered;  // By its readers.
    std::vector<LifeId> sources;
    size_t readers = 0;
    bool is_substituted = false;
  };

  bool has_role(LifeId id, Role role) const {
    const auto found = change_.roles.find(id);
    return found != change_.roles.end() && found->second == role;
  }

  // The new and altered nodes that lead to this one, as far as they do not stand for another erased node.
  Ending fused_into(LifeId last, LifeId erased) const {
    Ending ending;
    std::vector<LifeId> seen = {last};
    for (size_t index = 0; index < seen.size() && index < kMostHeirs; ++index) {
      const LifeId id = seen[index];
      if (!change_.roles.contains(id)) continue;
      if (!has_role(id, Role::Rebuilt)) ending.join({Fate::Fused, {id}});
      if (has_role(id, Role::Altered)) continue;
      for (const Reading& reading : lives_[id].form.readings) {
        const auto owner = substituted_.find(reading.value);
        const bool is_anothers = owner != substituted_.end() && owner->second != erased;
        if (!is_anothers && seen.size() < kMostHeirs && std::ranges::count(seen, reading.producer) == 0)
          seen.push_back(reading.producer);
      }
    }
    return ending;
  }

  bool is_twin(LifeId erased, LifeId other) const {
    const auto is_same = [](const Reading& a, const Reading& b) { return a.value == b.value; };
    const auto is_read_by = [&](const NodeForm& form) {
      return [&](const Reading& reading) {
        return !reading.is_data || std::ranges::any_of(form.readings, [&](auto& one) { return is_same(one, reading); });
      };
    };
    const NodeForm &form = lives_[erased].form, &others = lives_[other].form;
    const auto is_from_other = [&](const Reading& reading) { return reading.producer == other; };
    return form.op_type == others.op_type && std::ranges::none_of(form.readings, is_from_other) &&
           std::ranges::all_of(form.readings, is_read_by(others));
  }

  Ending ending_by(const NetChange::Substitution& substitution) const {
    const auto& [erased, reader, substitute] = substitution;
    if (substitute.stored) {
      const bool has_reader = reader != kNoLife && !lives_[reader].is_boundary;
      return {Fate::Folded, has_reader ? std::vector{reader} : std::vector<LifeId>()};
    }
    if (substitute.producer == kNoLife) return {};
    if (change_.roles.contains(substitute.producer)) return fused_into(substitute.producer, erased);
    return is_twin(erased, substitute.producer) ? Ending{Fate::Merged, {substitute.producer}} : Ending();
  }

  std::vector<LifeId> readers_first() {
    const auto link = [&](LifeId reader, LifeId source) {
      if (!erased_.contains(reader) || !erased_.contains(source)) return;
      erased_[reader].sources.push_back(source);
      ++erased_[source].readers;
    };
    for (const LifeId id : change_.erased) {
      for (const Reading& reading : lives_[id].form.readings) link(id, reading.producer);
      link(lives_[id].owner, id);
    }
    std::vector<LifeId> order;
    std::ranges::copy_if(change_.erased, std::back_inserter(order),
                         [&](LifeId id) { return erased_[id].readers == 0; });
    for (size_t index = 0; index < order.size(); ++index) {
      for (const LifeId source : erased_[order[index]].sources) {
        if (--erased_[source].readers == 0) order.push_back(source);
      }
    }
    return order;
  }

  uint64_t bit_of(int64_t source) {
    return uint64_t{1} << (bits_.try_emplace(source, bits_.size()).first->second % 64);
  }

  // Gives a bit for each lasting node or input whose data reaches this node through erased or new ones.
  uint64_t trace_data(LifeId id) {
    const auto [entry, is_new] = data_.try_emplace(id);
    uint64_t& bits = entry->second;
    if (!is_new) return bits;
    if (id < change_.first_born && !erased_.contains(id)) bits = bit_of(id);
    for (const Reading& reading : lives_[id].form.readings) {
      const LifeId producer = reading.producer;
      if (!reading.is_data) continue;
      if (producer == kNoLife) {
        bits |= bit_of(-1 - reading.value);
      } else if (producer < change_.first_born && !erased_.contains(producer)) {
        bits |= bit_of(producer);
      } else if (const auto traced = data_.find(producer); traced != data_.end()) {
        bits |= traced->second;
      }
    }
    return bits;
  }

  // A node has no part in an heir of its readers that its data does not reach, as with the unused side of a Where.
  Ending accepted_offer(LifeId id) {
    Ending offer = erased_[id].offered;
    if (offer.fate == Fate::Folded) return lives_[id].is_known ? offer : Ending();
    const uint64_t data = trace_data(id);
    std::erase_if(offer.heirs, [&](LifeId heir) { return data != 0 && (data & trace_data(heir)) == 0; });
    return offer.heirs.empty() ? Ending() : offer;
  }

  void hand_on(LifeId id) {
    Erased& erased = erased_[id];
    const Life& life = lives_[id];
    if (!erased.is_substituted) erased.ending = accepted_offer(id);
    if (life.form.op_type == "Shape" || life.form.op_type == "Size") return;
    Ending offer = erased.ending.fate == Fate::Merged ? Ending() : erased.ending;
    if (const auto versions = change_.versions.find(id); versions != change_.versions.end()) {
      if (!has_role(versions->second[0], Role::Rebuilt)) offer = {};
      for (const LifeId version : versions->second) offer.join(fused_into(version, id));
    }
    for (const LifeId source : erased.sources) erased_[source].offered.join(offer);
  }

  bool is_claimant(LifeId id) {
    return erased_[id].ending.fate == Fate::Fused && !lives_[id].is_boundary && !change_.versions.contains(id);
  }

  void count_claims() {
    for (const LifeId id : change_.erased) {
      if (!is_claimant(id)) continue;
      for (const LifeId heir : erased_[id].ending.heirs) {
        ++claims_[heir].all;
        claims_[heir].of_its_operator += lives_[heir].form.op_type == lives_[id].form.op_type ? 1 : 0;
      }
    }
  }

  // A rule may emit a node's operator anew without saying that it is the same node.
  void recognise_next_version(LifeId id) {
    if (!is_claimant(id)) return;
    const Life& life = lives_[id];
    const std::vector<LifeId>& heirs = erased_[id].ending.heirs;
    const auto has_its_operator = [&](LifeId heir) { return lives_[heir].form.op_type == life.form.op_type; };
    if (std::ranges::count_if(heirs, has_its_operator) != 1) return;
    const LifeId next = *std::ranges::find_if(heirs, has_its_operator);
    if (!has_role(next, Role::New) || lives_[next].original != kNoLife || claims_[next].of_its_operator != 1) return;
    lives_[next].original = life.original;
    lives_[next].made_by = life.made_by;
    lives_[next].changed_by = life.changed_by;
    if (!is_alike(life.form, lives_[next].form)) lives_[next].note_change(change_.cause);
    change_.roles[next] = Role::Altered;
    change_.versions[id] = {next};
  }

  void conclude(LifeId id) {
    Life& life = lives_[id];
    life.ended_by = change_.cause;
    if (const auto versions = change_.versions.find(id); versions != change_.versions.end()) {
      life.ending = {Fate::Kept, versions->second};
      return;
    }
    life.ending = erased_[id].ending;
    if (life.ending.fate != Fate::Fused || life.is_boundary) return;
    const std::vector<LifeId>& heirs = life.ending.heirs;
    const auto is_new = [&](LifeId heir) { return has_role(heir, Role::New); };
    const bool is_one_of_several = heirs.size() == 1 && claims_[heirs[0]].all > 1;
    if (std::ranges::all_of(heirs, is_new) && !is_one_of_several) life.ending.fate = Fate::Replaced;
    for (const LifeId heir : heirs) {
      if (!is_new(heir)) lives_[heir].note_change(change_.cause);
    }
  }

  struct Claims {
    int64_t all = 0, of_its_operator = 0;
  };

  std::vector<Life>& lives_;
  NetChange& change_;
  std::unordered_map<LifeId, Erased> erased_;
  std::unordered_map<int64_t, LifeId> substituted_;  // By the id of the substitute.
  std::unordered_map<int64_t, size_t> bits_;
  std::unordered_map<LifeId, uint64_t> data_;
  std::unordered_map<LifeId, Claims> claims_;
};

}  // namespace

void settle_succession(std::vector<Life>& lives, NetChange& change) { Succession(lives, change).settle(); }

}  // namespace onnxtrim
