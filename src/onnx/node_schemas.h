#pragma once

#include <memory>
#include <optional>
#include <string>

#include "ir/model.h"

namespace onnxtrim {

class SchemaRegistry;

// What the specification says about single nodes of the default domain, at their opset. For one thread at a time.
class NodeSchemas {
 public:
  NodeSchemas();
  NodeSchemas(const NodeSchemas&) = delete;
  NodeSchemas& operator=(const NodeSchemas&) = delete;
  ~NodeSchemas();

  // What an attribute is when the node leaves it out, if that is a number or a string.
  std::optional<Attribute> default_of(Node node, const std::string& name) const;
  // Why a node of a standard operator is not valid: its opset lacks it, or its operands or attributes do not fit.
  std::optional<std::string> fault_of(Node node) const;

 private:
  std::unique_ptr<SchemaRegistry> registry_;
};

}  // namespace onnxtrim
