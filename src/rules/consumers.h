#pragma once

#include <string_view>

namespace onnxtrim {

// How the rules for one converter differ from the default. Names are separated by spaces.
struct ConsumerRules {
  std::string_view name;
  std::string_view skipped, added;
};

// The empty name changes nothing. Throws for a converter that we do not know.
ConsumerRules rules_for(std::string_view consumer);

}  // namespace onnxtrim
