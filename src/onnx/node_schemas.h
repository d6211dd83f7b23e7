#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "ir/model.h"

namespace onnxtrim {

class SchemaRegistry;

// Where an operator has an operand at some opset. By default it is nowhere.
struct OperandPlace {
  size_t first_slot = 0, end_slot = 0;  // These are the inputs that it stands for.
  bool is_attribute = false;
  std::optional<Attribute> usual;  // The attribute's default, if that is a number or a string.
};

// The names of the default domain's operators, in any opset.
std::vector<std::string> standard_operator_names();

// What the specification says about single nodes of the default domain, at their opset. For one thread at a time.
class NodeSchemas {
 public:
  NodeSchemas();
  NodeSchemas(const NodeSchemas&) = delete;
  NodeSchemas& operator=(const NodeSchemas&) = delete;
  ~NodeSchemas();

  // What an attribute is when the node leaves it out, if that is a number or a string.
  std::optional<Attribute> default_of(Node node, const std::string& name) const;
  // The inputs and attributes by name. The opset has the operator.
  std::map<std::string, OperandPlace> operands_of(const std::string& op_type, int opset) const;
  // Why a node of a standard operator is not valid: its opset lacks it, or its operands or attributes do not fit.
  std::optional<std::string> fault_of(Node node) const;
  // Whether the operator takes this element type as that input, alone or in a sequence or optional.
  bool takes(Node node, size_t slot, ElementType type) const;
  // The same for what it can give as that output.
  bool gives(Node node, size_t slot, ElementType type) const;

 private:
  std::unique_ptr<SchemaRegistry> registry_;
};

}  // namespace onnxtrim
