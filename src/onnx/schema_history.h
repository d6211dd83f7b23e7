#pragma once

#include <memory>
#include <optional>
#include <string>

#include "ir/model.h"

namespace onnxtrim {

// Compares a default-domain operator's schemas across opsets. For one thread at a time.
class SchemaHistory {
 public:
  SchemaHistory();
  SchemaHistory(const SchemaHistory&) = delete;
  SchemaHistory& operator=(const SchemaHistory&) = delete;
  ~SchemaHistory();

  // Drops what the node's operator lacks at `opset` and the node can do without: attributes at their defaults, omitted
  // inputs and unread outputs. Returns why it still does not fit there. Types that are not known pass.
  std::optional<std::string> fit_to(Node node, int opset);

  // A model whose one function is the specification's body for this node, with the outputs that the node names.
  // Nothing unless there is one that is written for the node's opset.
  std::optional<Model> body_of(Node node);

 private:
  struct Cache;
  std::unique_ptr<Cache> cache_;
};

}  // namespace onnxtrim
