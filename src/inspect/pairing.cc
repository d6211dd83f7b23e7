#include "inspect/pairing.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <string>
#include <unordered_map>

namespace onnxtrim {
namespace {

using NodeState = Snapshot::NodeState;

// Pairs what is still unpaired and has the same key, in order. An item with an empty key stays alone.
// No name holds a line break once it is printable, so that separates the parts of a key.
template <class State>
class Pairing {
 public:
  Pairing(const std::vector<State>& before, const std::vector<State>& after)
      : partners(before.size()), before_(before), after_(after), is_taken_(after.size()) {}

  template <class KeyBefore, class KeyAfter>
  void by(const KeyBefore& key_before, const KeyAfter& key_after) {
    std::unordered_map<std::string, std::vector<size_t>> waiting;
    for (size_t index = after_.size(); index-- > 0;) {
      if (!is_taken_[index]) waiting[key_after(after_[index])].push_back(index);
    }
    waiting.erase("");
    for (size_t index = 0; index < before_.size(); ++index) {
      const auto found = partners[index] ? waiting.end() : waiting.find(key_before(before_[index]));
      if (found == waiting.end() || found->second.empty()) continue;
      is_taken_[found->second.back()] = true;
      partners[index] = found->second.back();
      found->second.pop_back();
    }
  }
  template <class Key>
  void by(const Key& key) {
    by(key, key);
  }

  Partners partners;

 private:
  const std::vector<State>&before_, &after_;
  std::vector<bool> is_taken_;
};

std::string results_key(const NodeState& node) {
  const NodeEntry& entry = node.entry;
  if (entry.outputs.empty()) return fmt::format("\n{}\n{}", entry.op_type, fmt::join(entry.inputs, "\n"));
  return fmt::format("{}", fmt::join(entry.outputs, "\n"));
}

// The slot of the first input that is no constant.
std::optional<size_t> data_slot(const NodeState& node) {
  for (size_t slot = 0; slot < node.operands.size(); ++slot) {
    if (!node.operands[slot].data && !node.entry.inputs[slot].empty()) return slot;
  }
  return std::nullopt;
}

// The operator, and where its data comes from. `translate` gives a producer's index in the second model; where it has
// none, the data is followed further up.
template <class Translate>
std::string structure_key(const Snapshot& model, const NodeState& node, const Translate& translate) {
  constexpr int kLongestDetour = 16;
  const NodeState* reader = &node;
  for (int step = 0; step < kLongestDetour; ++step) {
    const auto slot = data_slot(*reader);
    if (!slot) break;
    const Snapshot::Operand& operand = reader->operands[*slot];
    if (!operand.producer) return fmt::format("{}\n\n{}", node.entry.op_type, reader->entry.inputs[*slot]);
    if (const std::optional<size_t> index = translate(*operand.producer))
      return fmt::format("{}\n{}\n{}", node.entry.op_type, *index, operand.result);
    reader = &model.nodes[*operand.producer];
  }
  return {};
}

}  // namespace

Partners pair_nodes(const Snapshot& before, const Snapshot& after) {
  Pairing pairing(before.nodes, after.nodes);
  const auto with_operator = [](const NodeState& node) { return node.entry.op_type + '\n' + results_key(node); };
  pairing.by([&](const NodeState& node) { return node.entry.graph + '\n' + with_operator(node); });
  pairing.by([](const NodeState& node) {
    return node.entry.name.empty() ? std::string() : node.entry.op_type + '\n' + node.entry.name;
  });
  pairing.by(with_operator);
  pairing.by(
      [&](const NodeState& node) {
        return structure_key(before, node, [&](size_t index) { return pairing.partners[index]; });
      },
      [&](const NodeState& node) {
        return structure_key(after, node, [](size_t index) { return std::optional(index); });
      });
  pairing.by([](const NodeState& node) { return node.entry.graph + '\n' + results_key(node); });
  return std::move(pairing.partners);
}

Partners pair_values(const Snapshot& before, const Snapshot& after) {
  Pairing pairing(before.values, after.values);
  pairing.by([](const Snapshot::ValueState& value) { return value.entry.graph + '\n' + value.entry.name; });
  pairing.by([](const Snapshot::ValueState& value) { return value.entry.name; });
  return std::move(pairing.partners);
}

}  // namespace onnxtrim
