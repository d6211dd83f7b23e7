#include "onnx/node_schemas.h"

#include <fmt/format.h>

#include <algorithm>

#include "onnx/encoder.h"
#include "onnx/schema_registry.h"
#include "onnx/schemas.h"

namespace onnxtrim {
namespace {

std::optional<Attribute> default_in(const proto::OpSchema::Attribute& formal) {
  const proto::AttributeProto& value = formal.default_value;
  if (value.has_i()) return Attribute{formal.name, value.i()};
  if (value.has_f()) return Attribute{formal.name, value.f()};
  if (value.has_s()) return Attribute{formal.name, value.s()};
  return std::nullopt;
}

bool has_element_type(const std::vector<proto::OpSchema::FormalParameter>& formals, size_t slot, ElementType type) {
  if (formals.empty()) return false;
  const std::string wanted = fmt::format("tensor({})", name_of(type));
  return std::ranges::any_of(formals[std::min(slot, formals.size() - 1)].GetTypes(),
                             [&](proto::DataType allowed) { return allowed->find(wanted) != std::string::npos; });
}

}  // namespace

NodeSchemas::NodeSchemas() : registry_(std::make_unique<SchemaRegistry>()) {}

NodeSchemas::~NodeSchemas() = default;

std::optional<Attribute> NodeSchemas::default_of(Node node, const std::string& name) const {
  if (!node->domain.empty()) return std::nullopt;
  const proto::OpSchema* schema = registry_->GetSchema(std::string(node.op_type()), node.opset(), "");
  if (schema == nullptr) return std::nullopt;
  const auto formal = schema->attributes().find(name);
  return formal != schema->attributes().end() ? default_in(formal->second) : std::nullopt;
}

std::map<std::string, OperandPlace> NodeSchemas::operands_of(const std::string& op_type, int opset) const {
  const proto::OpSchema& schema = *registry_->GetSchema(op_type, opset, "");
  std::map<std::string, OperandPlace> operands;
  for (size_t slot = 0; slot < schema.inputs().size(); ++slot) {
    const bool repeats = schema.inputs()[slot].GetOption() == proto::OpSchema::Variadic;
    operands[schema.inputs()[slot].GetName()] = {.first_slot = slot, .end_slot = repeats ? SIZE_MAX : slot + 1};
  }
  for (const auto& [name, formal] : schema.attributes())
    operands[name] = {.is_attribute = true, .usual = default_in(formal)};
  return operands;
}

bool NodeSchemas::takes(Node node, size_t slot, ElementType type) const {
  const proto::OpSchema* schema = registry_->GetSchema(std::string(node.op_type()), node.opset(), "");
  return schema != nullptr && has_element_type(schema->inputs(), slot, type);
}

bool NodeSchemas::gives(Node node, size_t slot, ElementType type) const {
  const proto::OpSchema* schema = registry_->GetSchema(std::string(node.op_type()), node.opset(), "");
  return schema != nullptr && has_element_type(schema->outputs(), slot, type);
}

std::optional<std::string> NodeSchemas::fault_of(Node node) const {
  if (!node->domain.empty() || !is_standard_op("", node.op_type(), kNewestOpset)) return std::nullopt;
  const proto::OpSchema* schema = registry_->GetSchema(std::string(node.op_type()), node.opset(), "");
  if (schema == nullptr) return fmt::format("opset {} has no {}", node.opset(), node.op_type());
  proto::NodeProto lone;
  parse_message(encode_lone_node(node), lone);  // What cannot be parsed then fails to verify.
  try {
    schema->Verify(lone);
    return std::nullopt;
  } catch (const std::runtime_error& error) {
    std::string complaint = error.what();
    std::ranges::replace(complaint, '\n', ' ');
    return fmt::format("its {} is not valid at opset {}: {}", node.op_type(), node.opset(), complaint);
  }
}

}  // namespace onnxtrim
