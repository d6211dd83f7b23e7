#include "rewrite/builder.h"

#include <algorithm>

#include "ir/journal.h"

namespace onnxtrim {

Node Builder::emit(Op op, std::span<const Value> inputs, Attributes attributes, size_t output_count) {
  const Node node = model_.add_node(anchor_, op, inputs, std::move(attributes));
  for (size_t index = 0; index < output_count; ++index) model_.add_output(node, index);
  if (analysis_ != nullptr) analysis_->update(node);
  return node;
}

Value Builder::constant(const Tensor& data) {
  const Value value = model_.add_initializer(anchor_->graph, {}, data);
  Analysis::adopt(value);
  return value;
}

Attributes with_attribute(Attributes attributes, Attribute attribute) {
  const auto existing = std::ranges::find(attributes, attribute.name, &Attribute::name);
  (existing != attributes.end() ? *existing : attributes.emplace_back()) = std::move(attribute);
  return attributes;
}

Attributes without_attribute(Attributes attributes, std::string_view name) {
  std::erase_if(attributes, [&](const Attribute& attribute) { return attribute.name == name; });
  return attributes;
}

void set_attribute(Node node, Attribute attribute) {
  if (Journal* journal = node->graph->journal) journal->on_modified(node);
  node->attributes = with_attribute(std::move(node->attributes), std::move(attribute));
}

void drop_attribute(Node node, std::string_view name) {
  if (Journal* journal = node->graph->journal) journal->on_modified(node);
  node->attributes = without_attribute(std::move(node->attributes), name);
}

void become(Node node, Op op, const Values& inputs, Attributes attributes) {
  node->op = op;
  node->op_type = "";
  node->attributes = std::move(attributes);
  Model::set_inputs(node, inputs);
}

void hand_over(Node old_node, Node heir) {
  if (Journal* journal = heir->graph->journal) journal->on_inherited(old_node, heir);
  heir->name = old_node->name;
  heir->rest = old_node->rest;
}

void hand_over(Value old_value, Value heir) {
  heir->name = old_value->name;
  if (!old_value->declared || old_value->declared->rest.empty()) return;
  heir->declared = old_value->declared;
  heir->declared->dims.reset();
}

}  // namespace onnxtrim
