#pragma once

#include <filesystem>
#include <optional>
#include <string_view>

#include "base/byte_source.h"

namespace onnxtrim {

// Whether its extension stands for ONNX's text syntax.
bool names_onnx_text(const std::filesystem::path& path);
// The same for any form that onnx.load() takes as text, JSON and textproto included.
bool names_any_text(const std::filesystem::path& path);

// For a file that did not parse: what it is instead, and what to do about it.
std::optional<std::string_view> recognise_other_format(const ByteSource& source);

}  // namespace onnxtrim
