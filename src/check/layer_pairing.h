#pragma once

#include <map>
#include <optional>
#include <string_view>
#include <tuple>
#include <unordered_map>
#include <unordered_set>
#include <utility>
#include <vector>

#include "ir/model.h"
#include "onnxtrim/executor.h"

namespace onnxtrim {

// Finds for a tensor of one model its counterpart in the original. That is its namesake, or else a tensor of the same
// shape at about the same depth, which is the most convolutions and matrix products on a path from the inputs.
// Quantizing, converting and simplifying hardly change that. Among several, the elements decide.
class LayerPairing {
 public:
  LayerPairing(Graph original, Graph other);

  // The original's tensors come first, in the order in which they are computed.
  void add_original(size_t run, Value value, const HostTensor& tensor);

  // False for a tensor on the way into or out of the other model's quantization. The dequantized one takes its place.
  bool stands_for_itself(Value other) const { return !stood_for_.contains(other->id); }

  struct Counterpart {
    Value original;
    bool is_namesake = false;
    double misfit = 0;  // Where several tensors have one counterpart, it belongs to that with the least.
  };
  // Each tensor is asked about once, in the order in which they are computed.
  std::optional<Counterpart> counterpart(size_t run, Value other, const HostTensor& tensor);

 private:
  class Depths {
   public:
    explicit Depths(Graph main);
    int64_t of(Value value);
    void set(Value value, int64_t depth) { by_id_[value->id] = depth; }

   private:
    std::vector<Value> order_;
    size_t done_ = 0;
    std::unordered_map<uint32_t, int64_t> by_id_;
  };
  struct Candidate {
    Value value;
    size_t order = 0;
    std::vector<double> sample;
  };
  using Place = std::tuple<size_t, Ints, int64_t>;  // The run, the dims and the depth.

  Value before_quantizer(Value other) const;
  Candidate* namesake_of(size_t run, Value other, const Ints& dims);
  std::vector<Candidate*> neighbours(size_t run, const Ints& dims, int64_t depth);

  Depths original_depths_, other_depths_;
  std::map<Place, std::vector<Candidate>> by_place_;
  std::map<std::pair<size_t, std::string_view>, std::pair<Place, size_t>> by_name_;  // By run and name.
  size_t added_ = 0, last_paired_ = 0;
  std::unordered_set<uint32_t> taken_;      // Ids in the original.
  std::unordered_set<uint32_t> stood_for_;  // Ids in the other model.
  std::unordered_map<uint32_t, Value> stands_for_;
};

}  // namespace onnxtrim
