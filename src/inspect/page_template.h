#pragma once

#include <string>
#include <string_view>

namespace onnxtrim {

// The report's page around its data, which is JSON.
std::string page_around(std::string_view data);

}  // namespace onnxtrim
