#include "onnx/metadata.h"

#include "base/fail.h"
#include "onnx/proto.h"

namespace onnxtrim {
namespace {

template <class Message, class String>
void edit(String& rest, const MetadataEdits& edits) {
  Message message;
  if (!parse_message(rest, message)) fail(ErrorKind::Internal, "carried fields are damaged");
  auto& entries = *message.mutable_metadata_props();
  for (const auto& [key, value] : edits) {
    for (auto entry = entries.begin(); entry != entries.end();)
      entry = entry->key() == key ? entries.erase(entry) : entry + 1;
    if (!value) continue;
    proto::StringStringEntryProto& entry = *entries.Add();
    entry.set_key(key);
    entry.set_value(*value);
  }
  rest = message.SerializeAsString();
}

}  // namespace

std::optional<std::string> find_metadata(Node node, std::string_view key) {
  proto::NodeProto message;
  if (node->rest.empty() || !parse_message(node->rest, message)) return std::nullopt;
  for (const proto::StringStringEntryProto& entry : message.metadata_props()) {
    if (entry.key() == key) return entry.value();
  }
  return std::nullopt;
}

void edit_metadata(Node node, const MetadataEdits& edits) { edit<proto::NodeProto>(node->rest, edits); }
void edit_metadata(Graph graph, const MetadataEdits& edits) { edit<proto::GraphProto>(graph->rest, edits); }

void edit_metadata(Declaration& declaration, const MetadataEdits& edits) {
  edit<proto::ValueInfoProto>(declaration.rest, edits);
}

void edit_metadata(Value initializer, const MetadataEdits& edits) {
  edit<proto::TensorProto>(initializer->stored_rest, edits);
}

}  // namespace onnxtrim
