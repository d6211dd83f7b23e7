#pragma once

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

  bool has_preventers() const { return !preventers_.empty(); }
  // Whether this node's read is what keeps a product from being packed.
  bool is_prevented_by(Node node) const { return node && preventers_.contains(node->id); }
  // Whether a new constant would keep a product from being packed, by being equal to its scale.
  bool would_be_prevented_by(Value constant) const;

 private:
  std::unordered_set<uint32_t> preventers_;     // The ids of nodes.
  std::unordered_set<uint64_t> lone_operands_;  // Their keys.
};

// Whether merging these equal initializers could keep a product from being packed.
bool must_stay_apart(Value one, Value other);

}  // namespace onnxtrim
