#pragma once

#include <string>
#include <vector>

namespace onnxtrim {

// A change of the options, as words of a command line.
struct Remedy {
  std::vector<std::string> add;
  std::vector<std::string> drop;     // Flags, which go with their values.
  std::vector<std::string> clauses;  // The same for people, in the words of their front.
};

}  // namespace onnxtrim
