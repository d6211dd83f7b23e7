#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "ir/model.h"
#include "onnxtrim/inspect.h"
#include "target/target.h"

namespace onnxtrim {

// Its parts refer to each other by their places in these lists. All text is printable.
struct Drawing {
  using Places = std::vector<int64_t>;  // An omitted value is -1.

  struct DrawnValue {
    std::string name, type;
    std::string elements;  // Of a small constant, or of a computed list of sizes.
    int64_t graph = 0;
    bool is_stored = false;
    std::string escaped_name;  // For a shell's $'...', if the name itself cannot be shown.
  };
  struct DrawnNode {
    std::string op_type, name;
    std::string scope;  // As in "encoder/layer.0/attention".
    int64_t graph = 0;
    Places inputs, outputs;
    std::vector<std::pair<std::string, std::string>> attributes;
    Figure macs, memory_access;
    std::string refusal;  // Why the target refuses it, if it does.
  };
  struct DrawnGraph {
    std::string name;  // Its attribute's or its function's.
    int64_t owner = -1;
    Places inputs, outputs;
  };

  std::vector<DrawnValue> values;
  std::vector<DrawnNode> nodes;    // In the order of nodes_within(), as a diff's fates and sources are.
  std::vector<DrawnGraph> graphs;  // The main graph is the first.
};

// An Analysis of the model lives. Costs are weighed at the `examples`.
Drawing draw(const Model& model, const Target& target, const std::map<std::string, int64_t>& examples);

}  // namespace onnxtrim
