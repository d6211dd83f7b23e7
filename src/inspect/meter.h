#pragma once

#include <functional>
#include <vector>

#include "inspect/cost.h"
#include "onnxtrim/metrics.h"

namespace onnxtrim {

// A total, and how many nodes it leaves out.
struct Tally {
  Formula amount;
  int64_t omitted = 0;
};

struct Work {
  Tally macs, traffic;
};

// The data of an initializer or of a Constant node's result.
struct Weight {
  Value value;
  ElementType element = ElementType::Undefined;
  Ints dims;
  int64_t count = 0, bytes = 0;
};
std::optional<Weight> stored_weight(Value value);

// Measures a model while an Analysis of it lives.
class Meter {
 public:
  explicit Meter(const Model& model, Sizes examples = {})
      : model_(model), formulas_(model.graph, std::move(examples)) {}

  // Each is told the work of one run, subgraphs included.
  std::function<void(Node, const Work&)> on_node;
  std::function<void(Graph, const Work&)> on_graph;
  std::function<void(const Weight&)> on_weight;

  // Call it once.
  Metrics measure();
  Figure figure(const Tally& tally, double scale = 1) const;
  Tally bytes_of(Value value);

 private:
  struct GraphCost {
    Work work;
    Tally peak;
  };
  GraphCost measure(Graph graph);
  GraphCost measure_branches(Node node);
  GraphCost measure_bodies(Node node);
  void measure(Node node, Work& work);
  void count_if_weight(Value value);
  Multiple size_of(Value value);
  Multiple compute_size(Value value);

  struct ValueState {
    Multiple size;
    uint32_t reads = 0;
    bool is_sized = false;
  };
  const Model& model_;
  Formulas formulas_;
  std::vector<ValueState> values_{model_.value_count()};
  int64_t parameters_ = 0;
  double weight_bytes_ = 0;
};

}  // namespace onnxtrim
