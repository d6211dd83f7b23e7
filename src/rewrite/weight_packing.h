#pragma once

#include <unordered_map>
#include <unordered_set>

#include "ir/model.h"

namespace onnxtrim {

// ONNX Runtime packs MatMul(x, DequantizeLinear(w, scale)) into a MatMulNBits, which is faster and about 1% less
// precise, but only if no other node reads w, the scale or their product. A result gives the same outputs only if the
// same products are packed, so rewrites must neither end such sharing nor begin it.
class WeightPacking {
 public:
  WeightPacking() = default;
  // The model has been inferred.
  explicit WeightPacking(const Model& model);

  bool has_deciding_nodes() const { return !deciding_nodes_.empty(); }
  // Whether a change of this node could decide otherwise about some product.
  bool is_decided_by(Node node) const { return node && deciding_nodes_.contains(node->id); }
  // Whether a new constant would keep a product from being packed, by being equal to its scale.
  bool would_be_prevented_by(Value constant) const;
  // Whether merging these equal initializers would keep a product from being packed.
  bool needs_apart(Value one, Value other) const;
  // The runtime does not load a product in a subgraph whose operands lie outside it.
  bool needs_in_its_graph(Value initializer) const;

 private:
  void note_operands(Node dequantize);
  bool is_lone_stored(const Tensor& data) const;

  std::unordered_set<uint32_t> deciding_nodes_;
  std::unordered_set<uint64_t> lone_operands_;             // By their keys for sharing.
  std::unordered_multimap<uint64_t, Tensor> lone_stored_;  // By fingerprint, like the next.
  std::unordered_set<uint64_t> subgraph_operands_;
};

}  // namespace onnxtrim
