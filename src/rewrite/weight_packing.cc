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

// The runtime takes a Transpose between the weights and their product into the weights.
Use behind_transpose(const Use& use) {
  return use.node.is(Op::Transpose) && use.node.output().has_single_use() ? use.node.output()->uses[0] : use;
}

bool is_product_with_floats(const Use& use) {
  const bool is_product = use.node.is(Op::MatMul) || use.node.is(Op::Gemm);
  return is_product && use.slot == 1 && !is_dequantize(use.node.input(0).producer());
}

bool may_be_packed(Node node) {
  if (!node.is(Op::DequantizeLinear) || node.input(0).constant().rank() != 2 || !node.input(1).is_constant())
    return false;
  const auto& uses = node.output()->uses;
  return uses.size() <= kMostProducts && std::ranges::any_of(uses, is_product_with_floats, behind_transpose);
}

// The runtime folds such a node before it packs.
bool is_folded_by_runtime(Node node) {
  return reads_only_shape(node) || std::ranges::all_of(node.outputs(), &Value::is_constant);
}

struct Readers {
  size_t quantizers = 0;  // No rewrite removes these.
  std::vector<Node> others;
};

std::unordered_map<uint64_t, Readers> readers_of_operands(Graph graph, const std::vector<Node>& dequantizers) {
  std::unordered_map<uint64_t, Readers> by_key;
  for (const Node node : dequantizers) {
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

// The runtime first makes a Gemm of a product of matrices and the Add behind it, and packs a Gemm only if it adds a
// plain list. So where something else is added, the nodes around the product decide.
std::vector<Node> nodes_up_to_wide_addend(Node product) {
  constexpr size_t kMostNodes = 4;
  const auto is_wide = [](Value addend) { return addend && addend.rank() != 1; };
  if (product.is(Op::Gemm)) return is_wide(product.input(2)) ? std::vector{product} : std::vector<Node>();
  if (!product.is(Op::MatMul) || product.output().rank() != 2) return {};
  for (std::vector nodes = {product}; nodes.size() < kMostNodes;) {
    const Node next = nodes.emplace_back(nodes.back().output().single_reader());
    if (!next.is(Op::Add) && !is_view(next)) break;
    if (!next.is(Op::Add) || !std::ranges::all_of(next.inputs(), is_wide)) continue;
    if (is_view(product.input(0).producer())) nodes.push_back(product.input(0).producer());
    return nodes;
  }
  return {};
}

}  // namespace

WeightPacking::WeightPacking(const Model& model) {
  for (const Graph graph : graphs_within(model.graph)) {
    std::vector<Node> dequantizers = graph.nodes();
    std::erase_if(dequantizers, [](Node node) { return !may_be_packed(node); });
    for (const Node dequantize : dequantizers) {
      note_operands(dequantize);
      for (const Node node : nodes_up_to_wide_addend(behind_transpose(dequantize.output()->uses[0]).node))
        deciding_nodes_.insert(node->id);
    }
    for (const auto& [key, readers] : readers_of_operands(graph, dequantizers)) {
      if (readers.quantizers + readers.others.size() == 1) {
        lone_operands_.insert(key);
      } else if (readers.quantizers <= 1) {
        for (const Node reader : readers.others) deciding_nodes_.insert(reader->id);
      }
    }
  }
}

void WeightPacking::note_operands(Node dequantize) {
  for (const Value operand : dequantize.inputs()) {
    if (!operand.is_constant()) continue;
    const Tensor data = operand.constant();
    if (dequantize->graph->owner) subgraph_operands_.insert(data.fingerprint());
    // Equal constants that are computed are one to the runtime, which merges their nodes.
    const bool is_lone = is_stored_constant(operand) && operand.has_single_use() && !is_merged_by_runtime(operand);
    if (is_lone && operand != dequantize.input(2)) lone_stored_.emplace(data.fingerprint(), data);
  }
}

bool WeightPacking::is_lone_stored(const Tensor& data) const {
  const auto [first, last] = lone_stored_.equal_range(data.fingerprint());
  return std::any_of(first, last, [&](const auto& entry) { return entry.second.shares_bytes_with(data); });
}

bool WeightPacking::would_be_prevented_by(Value constant) const {
  return !lone_operands_.empty() && is_merged_by_runtime(constant) && lone_operands_.contains(sharing_key(constant));
}

bool WeightPacking::needs_apart(Value one, Value other) const {
  return !lone_stored_.empty() && (is_lone_stored(one->stored) || is_lone_stored(other->stored));
}

bool WeightPacking::needs_in_its_graph(Value initializer) const {
  return !subgraph_operands_.empty() && subgraph_operands_.contains(initializer->stored.fingerprint());
}

}  // namespace onnxtrim
