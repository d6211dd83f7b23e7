#pragma once

#include <unordered_map>

#include "base/hash_index.h"
#include "ir/model.h"
#include "onnx/node_schemas.h"

namespace onnxtrim {

// Whether two nodes have the same operator and attributes. Nodes with subgraphs never do.
bool same_operation(Node a, Node b);

// Finds nodes that compute the same, however they spell defaults and axes. Entries may go stale, so each is checked
// when it is found.
class DuplicateNodes {
 public:
  // Returns a duplicate in the same graph, or an earlier one in an enclosing graph. Without one, the node is
  // remembered.
  Node find_or_add(Node node);

 private:
  HashIndex<Node> nodes_;
  NodeSchemas schemas_;
};

// Finds initializers with the same data.
class DuplicateConstants {
 public:
  // Returns a duplicate under the same main graph or function, and in `only_graph` if that is given. Without one, the
  // value is remembered.
  Value find_or_add(Value initializer, Graph only_graph = {});

 private:
  struct Entry {
    Value value;
    uint32_t id = 0;  // The id tells a record that was recycled.
  };
  std::unordered_map<uint64_t, Entry> constants_;
};

}  // namespace onnxtrim
