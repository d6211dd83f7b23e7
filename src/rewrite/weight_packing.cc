#include "rewrite/weight_packing.h"

#include <algorithm>
#include <unordered_map>
#include <vector>

#include "base/hash.h"
#include "ops/traits.h"

namespace onnxtrim {
namespace {

// Before it packs, the runtime merges equal constants of up to this many elements.
constexpr int64_t kMostElementsMerged = 8;
constexpr size_t kMostProducts = 64;

bool is_merged_by_runtime(Value value) {
  return value.is_constant() && value.constant().count() <= kMostElementsMerged;
}

// Values that are one to the runtime have one key.
uint64_t sharing_key(Value value) {
  return is_merged_by_runtime(value) ? value.constant().fingerprint() : hash_mix(0, value->id);
}

bool may_be_packed(Node node) {
  const auto is_product_with_floats = [](const Use& use) {
    const bool is_product = use.node.is(Op::MatMul) || use.node.is(Op::Gemm);
    return is_product && use.slot == 1 && !is_dequantize(use.node.input(0).producer());
  };
  if (!node.is(Op::DequantizeLinear) || node.input(0).constant().rank() != 2 || !node.input(1).is_constant())
    return false;
  const auto& uses = node.output()->uses;
  return uses.size() <= kMostProducts && std::ranges::any_of(uses, is_product_with_floats);
}

// The runtime folds such a node before it packs.
bool is_folded_by_runtime(Node node) {
  return reads_only_shape(node) || std::ranges::all_of(node.outputs(), &Value::is_constant);
}

struct Readers {
  size_t quantizers = 0;  // No rewrite removes these.
  std::vector<Node> others;
};

std::unordered_map<uint64_t, Readers> readers_of_packable_operands(Graph graph) {
  std::unordered_map<uint64_t, Readers> by_key;
  for (Node node = graph->first; node; node = node->next) {
    if (!may_be_packed(node)) continue;
    for (const Value value : {node.input(0), node.input(1), node.output()}) by_key.try_emplace(sharing_key(value));
  }
  for (Node node = graph->first; !by_key.empty() && node != graph->results; node = node->next) {
    for (const Value input : node.inputs()) {
      const auto found = input ? by_key.find(sharing_key(input)) : by_key.end();
      if (found == by_key.end()) continue;
      if (is_quantize(node) || is_dequantize(node)) {
        ++found->second.quantizers;
      } else if (!is_folded_by_runtime(node)) {
        found->second.others.push_back(node);
      }
    }
  }
  return by_key;
}

}  // namespace

WeightPacking::WeightPacking(const Model& model) {
  for (const Graph graph : graphs_within(model.graph)) {
    for (const auto& [key, readers] : readers_of_packable_operands(graph)) {
      if (readers.quantizers + readers.others.size() == 1) {
        lone_operands_.insert(key);
      } else if (readers.quantizers <= 1) {
        for (const Node reader : readers.others) preventers_.insert(reader->id);
      }
    }
  }
}

bool WeightPacking::would_be_prevented_by(Value constant) const {
  return !lone_operands_.empty() && is_merged_by_runtime(constant) && lone_operands_.contains(sharing_key(constant));
}

bool must_stay_apart(Value one, Value other) {
  const auto is_packable_operand = [](Value value) {
    return value.has_single_use() && value->uses[0].slot <= 1 && may_be_packed(value.single_reader());
  };
  // One that only an Identity set apart is shared already.
  if (is_merged_by_runtime(one) || one->stored.shares_bytes_with(other->stored)) return false;
  return is_packable_operand(one) || is_packable_operand(other);
}

}  // namespace onnxtrim
