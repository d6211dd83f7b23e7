#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "ir/lineage.h"
#include "ir/succession.h"

namespace onnxtrim {

// Records what becomes of each node. The model says which nodes an edit has touched, and when a change is closed, those
// are compared with what they were. So an edit need not know of the journal, and one that was undone leaves no trace.
class Journal {
 public:
  explicit Journal(Model& model);
  Journal(const Journal&) = delete;
  Journal& operator=(const Journal&) = delete;
  ~Journal() { model_.report_to(nullptr); }

  void on_rewired(Node node, size_t slot);
  void on_modified(Node node);
  void on_outputs_changed(Node node) { touch(node).is_whole = true; }
  void on_merged(Node node, Node twin) { touch(node).twin = life_of(twin); }
  // The node still has its results.
  void on_erasing(Node node);
  void on_substituted(Value old_value, Value substitute);
  // The heir stands at the old node's place. A copy does that node's work somewhere else.
  void on_inherited(Node old_node, Node heir);
  void on_copied(Node original, Node copy);

  // Puts the edits since the last call down to this rule or edit.
  void close(std::string_view cause);
  // The same, but it looks at every node, and so also finds attributes and weights that were written directly.
  void review(std::string_view cause);
  // The model is about to be replaced by `next`. For each node now, `partners` has its index among those of `next`.
  void move_on(Model& next, std::span<const std::optional<size_t>> partners, std::string_view cause);

  Lineage lineage() const;

 private:
  struct Touch {
    Node node;
    std::vector<size_t> slots;  // Unless `is_whole`, only these inputs may differ.
    bool is_whole = false, is_modified = false, is_gone = false, is_copy = false;
    LifeId predecessor = kNoLife, twin = kNoLife;
  };
  struct Substitute {
    Value value;
    uint32_t id = 0;  // The record may have been recycled.
  };

  Touch& touch(Node node);
  LifeId life_of(Node node) const;
  LifeId predecessor_for(Node node) const;
  Reading reading_of(Value value) const;
  NodeForm form_of(Node node) const;
  LifeId begin_life(Node node, std::string_view cause);
  void take_up(const Touch& born, NetChange& change);
  void update(const Touch& touched, NetChange& change);
  void note_substitutes(NetChange& change) const;

  Model& model_;
  std::vector<Life> lives_;
  std::vector<LifeId> life_by_node_;
  std::vector<LifeId> originals_, ended_;
  std::set<std::string, std::less<>> causes_;
  // These hold the open change, by the ids of nodes and values.
  std::map<uint32_t, Touch> touched_;
  std::map<uint32_t, std::pair<LifeId, Substitute>> substitutes_;
};

// Journal::close() and review(), for a model that may have no journal.
void close_step(Model& model, std::string_view cause);
void close_change(Model& model, std::string_view cause);

// The twin takes over the work of a node that goes, although none of that node's readers comes to read it.
void note_merge(Node node, Node twin);

// The cause of what nobody has closed.
constexpr std::string_view kSomeEdit = "an edit";

}  // namespace onnxtrim
