#include "onnx/node_schemas.h"

#include <fmt/format.h>

#include <algorithm>

#include "onnx/encoder.h"
#include "onnx/schema_registry.h"
#include "onnx/schemas.h"

namespace onnxtrim {

NodeSchemas::NodeSchemas() : registry_(std::make_unique<SchemaRegistry>()) {}

NodeSchemas::~NodeSchemas() = default;

std::optional<Attribute> NodeSchemas::default_of(Node node, const std::string& name) const {
  if (!node->domain.empty()) return std::nullopt;
  const proto::OpSchema* schema = registry_->GetSchema(std::string(node.op_type()), node.opset(), "");
  if (schema == nullptr) return std::nullopt;
  const auto formal = schema->attributes().find(name);
  if (formal == schema->attributes().end()) return std::nullopt;
  const proto::AttributeProto& value = formal->second.default_value;
  if (value.has_i()) return Attribute{name, value.i()};
  if (value.has_f()) return Attribute{name, value.f()};
  if (value.has_s()) return Attribute{name, value.s()};
  return std::nullopt;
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
