#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "ir/model.h"
#include "onnxtrim/inspect.h"

namespace onnxtrim {

// What a diff needs of a model, which may then be edited. It shares the weights.
struct Snapshot {
  struct Operand {
    std::optional<size_t> producer;  // An index of `nodes`.
    size_t result = 0;               // Among the producer's outputs.
    Tensor data;
  };
  struct NodeState {
    NodeEntry entry;
    std::vector<Operand> operands;  // One for each of the entry's inputs.
    Attributes attributes;          // Subgraphs are left out, as their nodes are listed by themselves.
  };
  struct ValueState {
    ValueEntry entry;
    std::string input_type, output_type;  // Each is empty unless the value has that role.
    Tensor data;
    std::shared_ptr<const SparseTensor> sparse_data;
  };
  std::vector<NodeState> nodes;  // In the order of nodes_within().
  std::vector<ValueState> values;
};

Snapshot take_snapshot(const Model& model);

}  // namespace onnxtrim
