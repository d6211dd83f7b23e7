#pragma once

#include <functional>
#include <optional>
#include <unordered_map>
#include <vector>

#include "ir/model.h"

namespace onnxtrim {

// Keeps of the declared numbers only those that the inferred type has too.
void forget_unconfirmed_sizes(Declaration& declared, const Type& inferred);

// Copies a graph's nodes and initializers to another place, which may be in another model. The copies are untyped.
class Cloner {
 public:
  // Gives a copy its form of an attribute that we do not look into. Without a result, the copy lacks it.
  using Resolve = std::function<std::optional<Attribute>(const Attribute&)>;

  explicit Cloner(Model& model, Resolve resolve = {}) : model_(model), resolve_(std::move(resolve)) {}

  // Copies read `replacement` instead, and null stands for an omitted input.
  // An initializer that is bound to itself is shared.
  void bind(Value original, Value replacement) { copies_[original.operator->()] = replacement; }
  // Returns what stands for the graph's outputs. Values from outside it that are not bound are read as they are.
  std::vector<Value> copy(Graph from, Node before);
  void copy_node(Node original, Node before);
  // It is the original itself unless that was copied or bound.
  Value copy_of(Value original) const;
  // These are all copies so far, each before those in its subgraphs.
  const std::vector<Node>& nodes() const { return nodes_; }

 private:
  Graph copy_subgraph(Graph from, Node owner);
  void adopt(Value original, Value copy);

  Model& model_;
  Resolve resolve_;
  std::unordered_map<const ValueRecord*, Value> copies_;
  std::vector<Node> nodes_;
};

}  // namespace onnxtrim
