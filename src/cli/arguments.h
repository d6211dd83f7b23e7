#pragma once

#include <filesystem>
#include <string>
#include <variant>
#include <vector>

#include "onnxtrim/options.h"

namespace onnxtrim {

struct Job {
  std::filesystem::path input, output;
  Options options;
};

// Text to print instead of doing anything, such as the help.
struct Answer {
  std::string text;
};

using Request = std::variant<Answer, Job>;

// Throws InvalidOption on bad usage.
Request parse_arguments(const std::vector<std::string>& arguments);

}  // namespace onnxtrim
