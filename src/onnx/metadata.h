#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "ir/model.h"

// Reading and setting `metadata_props` among the fields that the IR only carries.
namespace onnxtrim {

std::optional<std::string> find_metadata(Node node, std::string_view key);

// Each replaces the entries with its key. One without a value only removes them.
using MetadataEdits = std::vector<std::pair<std::string, std::optional<std::string>>>;

void edit_metadata(Node node, const MetadataEdits& edits);
void edit_metadata(Graph graph, const MetadataEdits& edits);
void edit_metadata(Declaration& declaration, const MetadataEdits& edits);
// This edits the metadata of its stored tensor.
void edit_metadata(Value initializer, const MetadataEdits& edits);

}  // namespace onnxtrim
