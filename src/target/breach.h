#pragma once

#include <string>

#include "target/target.h"

namespace onnxtrim {

// Why a target refuses a node.
struct Breach {
  Limit limit = Limit::None;
  std::string reason;  // As in "the target lacks this operator". It names no tensor, so that like nodes share it.

  explicit operator bool() const { return limit != Limit::None; }
};

bool is_graph_output(Value value);

// The first limit that the inferred node breaks. Ranks and types that are not known pass. A new node may be about
// to give an output of its graph.
Breach find_breach(const Target& target, Node node, bool will_give_output = false);
// The attributes that the target wants written out, and that the node leaves at their defaults.
Attributes omitted_attributes(const Target& target, Node node);

}  // namespace onnxtrim
