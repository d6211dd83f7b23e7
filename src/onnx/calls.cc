#include "onnx/calls.h"

#include <algorithm>

#include "ir/cloner.h"
#include "onnx/proto.h"
#include "onnx/schemas.h"

namespace onnxtrim {
namespace {

const Attribute* find_attribute(const Attributes& attributes, std::string_view name) {
  const auto found = std::ranges::find(attributes, name, &Attribute::name);
  return found != attributes.end() ? &*found : nullptr;
}

proto::AttributeProto parsed(const OpaqueAttribute& opaque) {
  proto::AttributeProto attribute;
  parse_message(opaque.proto, attribute);  // The reader serialized it.
  return attribute;
}

std::optional<Attribute> resolve(const Attribute& attribute, const Attributes& call, const Function& function) {
  const std::string reference = reference_of(attribute);
  if (reference.empty()) return attribute;
  const Attribute* given = find_attribute(call, reference);
  if (given == nullptr) given = find_attribute(function.attribute_defaults, reference);
  if (given == nullptr) return std::nullopt;
  Attribute resolved{attribute.name, given->value};
  if (auto* opaque = std::get_if<OpaqueAttribute>(&resolved.value)) {
    proto::AttributeProto renamed = parsed(*opaque);
    renamed.set_name(attribute.name);
    opaque->proto = renamed.SerializeAsString();
  }
  return resolved;
}

bool is_reference_or_graph(const Attribute& attribute) {
  const auto* opaque = std::get_if<OpaqueAttribute>(&attribute.value);
  if (opaque == nullptr) return false;
  const proto::AttributeProto whole = parsed(*opaque);
  return !whole.ref_attr_name().empty() || whole.has_g() || !whole.graphs().empty();
}

// With its references resolved, a node can be known for what it is.
void classify(Node node, const Function& function) {
  if (!node.is(Op::Unknown) || std::ranges::any_of(node->attributes, is_reference_or_graph)) return;
  const auto import = std::ranges::find(function.opsets, node->domain.str(), &OpsetImport::domain);
  const int64_t version = node->domain.empty() ? node.opset() : import != function.opsets.end() ? import->version : 0;
  if (node->domain.empty()) node->op = find_op(node->op_type, node.opset());
  if (!node.is(Op::Unknown)) {
    node->op_type = "";
  } else if (is_standard_op(node->domain, node->op_type, version)) {
    node->op = Op::Rare;
  }
}

}  // namespace

Callees::Callees(const Model& model) {
  for (const Function& function : model.functions)
    functions_[{function.domain, function.name, function.overload}] = &function;
}

const Function* Callees::of(Node node) const {
  if (!node || !node.is(Op::Unknown)) return nullptr;
  const auto found = functions_.find({node->domain, node->op_type, node->overload});
  return found != functions_.end() ? found->second : nullptr;
}

Expansion expand_call(const Callees& callees, Node call, std::span<const Value> arguments, Model& target, Node before) {
  return expand_function(callees, *callees.of(call), call->attributes, arguments, target, before);
}

Expansion expand_function(const Callees& callees, const Function& function, const Attributes& given,
                          std::span<const Value> arguments, Model& target, Node before) {
  Cloner cloner(target, [&](const Attribute& attribute) { return resolve(attribute, given, function); });
  const std::vector<Value>& parameters = function.body->inputs;
  for (size_t slot = 0; slot < parameters.size(); ++slot)
    cloner.bind(parameters[slot], slot < arguments.size() ? arguments[slot] : Value());
  std::vector<Value> outputs = cloner.copy(function.body, before);
  for (const Node node : cloner.nodes()) {
    if (node->domain.empty() && node.opset() != function.body->opset) {
      node->op_type = node.op_type();
      node->op = Op::Unknown;
    }
    if (callees.of(node) == nullptr) classify(node, function);
    // What a function declares need not hold for this call.
    for (const Value output : node.outputs()) {
      if (output) output->declared.reset();
    }
  }
  return {cloner.nodes(), std::move(outputs)};
}

std::string reference_of(const Attribute& attribute) {
  const auto* opaque = std::get_if<OpaqueAttribute>(&attribute.value);
  return opaque != nullptr ? parsed(*opaque).ref_attr_name() : std::string();
}

bool has_hidden_nodes(const Model& model) {
  const auto hides_a_graph = [](const Function& function) {
    return std::ranges::any_of(function.attribute_defaults, is_reference_or_graph);
  };
  proto::ModelProto rest;
  return !parse_message(model.rest, rest) || !rest.training_info().empty() ||
         std::ranges::any_of(model.functions, hides_a_graph);
}

}  // namespace onnxtrim
