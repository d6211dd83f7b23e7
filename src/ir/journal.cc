#include "ir/journal.h"

#include <algorithm>
#include <ranges>
#include <utility>

namespace onnxtrim {
namespace {

using Role = NetChange::Role;

bool is_constant_or_size(Value value) { return value.is_constant() || (value && value->contents.elements); }

bool holds_graphs(const Attribute& attribute) {
  return std::holds_alternative<Graph>(attribute.value) || std::holds_alternative<std::vector<Graph>>(attribute.value);
}

}  // namespace

Journal::Journal(Model& model) : model_(model) {
  model.report_to(this);
  review({});
  for (const Node node : nodes_within(model)) lives_[life_of(node)].original = originals_.emplace_back(life_of(node));
}

Journal::Touch& Journal::touch(Node node) { return touched_.try_emplace(node->id, Touch{node}).first->second; }

LifeId Journal::life_of(Node node) const {
  return node && node->id < life_by_node_.size() ? life_by_node_[node->id] : kNoLife;
}

// A node that the open change has made stands for its own predecessor.
LifeId Journal::predecessor_for(Node node) const {
  const auto touched = touched_.find(node->id);
  return life_of(node) == kNoLife && touched != touched_.end() ? touched->second.predecessor : life_of(node);
}

void Journal::on_rewired(Node node, size_t slot) { touch(node).slots.push_back(slot); }

void Journal::on_modified(Node node) {
  Touch& touched = touch(node);
  touched.is_whole = touched.is_modified = true;
}

void Journal::on_erasing(Node node) {
  touch(node);
  if (life_of(node) != kNoLife)
    lives_[life_of(node)].is_known = std::ranges::any_of(node.outputs(), is_constant_or_size);
}

void Journal::on_substituted(Value old_value, Value substitute) {
  if (substitute) substitutes_[old_value->id] = {life_of(old_value->producer), {substitute, substitute->id}};
  for (const Use& use : old_value->uses) on_rewired(use.node, use.slot);
}

void Journal::on_inherited(Node old_node, Node heir) {
  Touch& touched = touch(heir);
  if (touched.predecessor == kNoLife && old_node.op_type() == heir.op_type())
    touched.predecessor = predecessor_for(old_node);
}

void Journal::on_copied(Node original, Node copy) {
  on_inherited(original, copy);
  touch(copy).is_copy = true;
}

Reading Journal::reading_of(Value value) const {
  if (!value) return {};
  const bool is_input = value->origin == Origin::Input;
  const Tensor* attribute = value.producer(Op::Constant).attribute<Tensor>("value");
  Reading reading{value->id, life_of(value->producer)};
  if (!is_input) reading.stored = attribute != nullptr ? *attribute : value->stored;
  reading.is_data = is_input ? !value->graph->owner : !reading.stored && !is_constant_or_size(value);
  return reading;
}

NodeForm Journal::form_of(Node node) const {
  NodeForm form{.op_type = std::string(node.op_type()), .outputs = node.outputs().size()};
  std::ranges::remove_copy_if(node->attributes, std::back_inserter(form.attributes), holds_graphs);
  for (const Value input : node.inputs()) form.readings.push_back(reading_of(input));
  return form;
}

LifeId Journal::begin_life(Node node, std::string_view cause) {
  if (life_by_node_.size() <= node->id) life_by_node_.resize(size_t{node->id} + 1, kNoLife);
  lives_.push_back({.node = node, .is_boundary = node.is(Op::Boundary), .made_by = cause});
  return life_by_node_[node->id] = static_cast<LifeId>(lives_.size() - 1);
}

void Journal::take_up(const Touch& born, NetChange& change) {
  const LifeId id = life_of(born.node);
  Life& life = lives_[id];
  life.form = form_of(born.node);
  if (life.is_boundary) {
    const Node owner = born.node->graph->owner;
    if (!owner.is(Op::If)) life.owner = life_of(owner);
    return;
  }
  Role& role = change.roles[id] = Role::New;
  if (born.predecessor == kNoLife) return;
  const Life& predecessor = lives_[born.predecessor];
  life.original = predecessor.original;
  life.made_by = predecessor.made_by;
  life.changed_by = predecessor.changed_by;
  const bool is_same = is_alike(predecessor.form, life.form);
  if (!is_same) life.note_change(change.cause);
  if (!born.is_copy) role = is_same ? Role::Rebuilt : Role::Altered;
  change.versions[born.predecessor].push_back(id);
}

void Journal::update(const Touch& touched, NetChange& change) {
  const Node node = touched.node;
  const LifeId id = life_of(node);
  Life& life = lives_[id];
  std::vector<Reading>& readings = life.form.readings;
  const auto is_erased = [&](const Reading& read) { return read.producer != kNoLife && !lives_[read.producer].node; };
  const auto note_substitution = [&](const Reading& before, const Reading& after) {
    if (before.value != after.value && is_erased(before)) change.substitutions.push_back({before.producer, id, after});
  };
  bool is_same = true;
  if (!touched.is_whole && readings.size() == node.inputs().size()) {
    // A wide node is not read in full for each of its inputs.
    for (const size_t slot : touched.slots) {
      if (slot >= readings.size()) continue;
      const Reading now = reading_of(node.input(slot));
      note_substitution(readings[slot], now);
      is_same &= reads_alike(std::exchange(readings[slot], now), now);
    }
  } else {
    NodeForm now = form_of(node);
    for (size_t slot = 0; slot < readings.size(); ++slot) {
      if (!touched.is_modified && readings.size() == now.readings.size()) {
        note_substitution(readings[slot], now.readings[slot]);
      } else if (touched.is_modified && !life.is_boundary && is_erased(readings[slot])) {
        change.absorptions.emplace_back(readings[slot].producer, id);
        change.roles[id] = Role::Altered;
      }
    }
    is_same = is_alike(life.form, now);
    life.form = std::move(now);
  }
  if (is_same || life.is_boundary) return;
  life.note_change(change.cause);
  change.roles[id] = Role::Altered;
}

// These tell of a substitute also where the readers were erased too.
void Journal::note_substitutes(NetChange& change) const {
  for (const auto& [erased, first] : substitutes_ | std::views::values) {
    if (erased == kNoLife || lives_[erased].node) continue;
    Substitute last = first;
    for (size_t steps = 0; steps < substitutes_.size() && substitutes_.contains(last.id); ++steps)
      last = substitutes_.at(last.id).second;
    const Node producer = last.value.producer();
    if (last.value->id == last.id && !(producer && producer->erased))
      change.substitutions.push_back({erased, kNoLife, reading_of(last.value)});
  }
}

void Journal::close(std::string_view cause) {
  NetChange change{*causes_.emplace(cause).first, static_cast<LifeId>(lives_.size())};
  std::vector<const Touch*> born, kept;
  for (const auto& [node_id, touched] : touched_) {
    const Node node = touched.node;
    if (node->id != node_id) continue;
    const LifeId id = life_of(node);
    const bool is_gone = touched.is_gone || node->erased;
    if (id == kNoLife && !is_gone) {
      begin_life(node, change.cause);
      born.push_back(&touched);
    } else if (!is_gone) {
      kept.push_back(&touched);
    } else if (id != kNoLife && lives_[id].node) {
      lives_[change.erased.emplace_back(id)].node = {};
      if (touched.twin != kNoLife) change.mergers.emplace_back(id, touched.twin);
    }
  }
  for (const Touch* touched : born) take_up(*touched, change);
  for (const Touch* touched : kept) update(*touched, change);
  note_substitutes(change);
  if (!change.erased.empty()) settle_succession(lives_, change);
  for (const LifeId id : change.erased) lives_[ended_.emplace_back(id)].form = {};
  touched_.clear();
  substitutes_.clear();
}

void Journal::review(std::string_view cause) {
  for (const Life& life : lives_) {
    if (life.node) touch(life.node);
  }
  // A function that is dropped takes its nodes along without erasing them.
  for (auto& [id, touched] : touched_) touched.is_gone = !touched.node.is(Op::Boundary);
  for (const Graph graph : graphs_within(model_)) {
    for (Node node = graph->first; node; node = node->next) {
      Touch& touched = touch(node);
      touched.is_whole = true;
      touched.is_gone = false;
    }
  }
  close(cause);
}

void Journal::move_on(Model& next, std::span<const std::optional<size_t>> partners, std::string_view cause) {
  review(kSomeEdit);
  const std::vector<Node> old_nodes = nodes_within(model_), new_nodes = nodes_within(next);
  std::vector<LifeId> predecessors(new_nodes.size(), kNoLife);
  for (size_t index = 0; index < old_nodes.size(); ++index) {
    if (partners[index]) predecessors[*partners[index]] = life_of(old_nodes[index]);
  }
  NetChange change{*causes_.emplace(cause).first, static_cast<LifeId>(lives_.size())};
  for (LifeId id = 0; id < lives_.size(); ++id) {
    if (std::exchange(lives_[id].node, {})) ended_.push_back(change.erased.emplace_back(id));
  }
  life_by_node_.clear();
  for (const Node node : new_nodes) begin_life(node, change.cause);
  for (size_t index = 0; index < new_nodes.size(); ++index) {
    const LifeId predecessor = predecessors[index];
    const bool is_same_operator =
        predecessor != kNoLife && lives_[predecessor].form.op_type == new_nodes[index].op_type();
    take_up({.node = new_nodes[index], .predecessor = is_same_operator ? predecessor : kNoLife}, change);
    if (predecessor == kNoLife) continue;
    lives_[predecessor].ending = {is_same_operator ? Fate::Kept : Fate::Replaced, {life_of(new_nodes[index])}};
  }
  for (const LifeId id : change.erased) lives_[id].ended_by = change.cause;
  next.report_to(this);
}

Lineage Journal::lineage() const {
  std::vector<LifeId> results;
  for (const Node node : nodes_within(model_)) results.push_back(life_of(node));
  return trace_lineage(lives_, originals_, ended_, results);
}

void note_merge(Node node, Node twin) {
  if (Journal* journal = node->graph->journal) journal->on_merged(node, twin);
}

void close_step(Model& model, std::string_view cause) {
  if (model.journal() != nullptr) model.journal()->close(cause);
}

void close_change(Model& model, std::string_view cause) {
  if (model.journal() != nullptr) model.journal()->review(cause);
}

}  // namespace onnxtrim
