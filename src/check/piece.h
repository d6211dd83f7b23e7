#pragma once

#include <functional>
#include <vector>

#include "check/runner.h"

// Cuts a graph into stretches of nodes, each of which can run as a model of its own.
namespace onnxtrim {

using IsWatched = std::function<bool(Value)>;

struct ModelPiece {
  std::vector<Node> nodes;
  std::vector<Value> results;  // What is watched, or needed later.
  // An If that runs next, as the pieces of its branch; or a Loop whose body is watched before it runs in the next
  // piece.
  Node opened;
  std::vector<Value> spent;  // Nothing needs them after that.
};

// The model is writable and analysed, and outlives this.
class PieceCutter {
 public:
  // A piece's weights and watched tensors take about so many bytes, unless one node needs more. Pieces hand each other
  // only plain tensors, which every runtime takes.
  PieceCutter(const Model& model, int64_t piece_size);

  // Whether no input decides it. Every piece computes those that it needs, such as its dequantized weights.
  bool is_weight(Value value) const { return is_weight_[value->id]; }
  std::vector<ModelPiece> cut(Graph graph, const IsWatched& is_watched) const;

  struct Extract {
    Model model;                // Its outputs are the piece's results.
    std::vector<Value> inputs;  // What its inputs stand for.
  };
  Extract extract(const ModelPiece& piece, const std::function<ElementType(Value)>& type_of_input) const;

 private:
  bool makes_weights(Node node) const;
  int64_t size_of(Node node, const IsWatched& is_watched) const;
  // The values and all that they are computed from, as long as those are weights. Each comes after its operands.
  std::vector<Value> weights_behind(std::vector<Value> values) const;

  const Model& model_;
  int64_t piece_size_;
  std::vector<bool> is_weight_;  // By id.
};

}  // namespace onnxtrim
