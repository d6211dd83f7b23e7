#pragma once

#include <string>
#include <string_view>

namespace onnxtrim {

// Valid UTF-8 on one line: control characters and stray bytes become escapes.
std::string printable(std::string_view bytes);

}  // namespace onnxtrim
