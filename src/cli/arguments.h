#pragma once

#include <filesystem>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "cli/command_line.h"
#include "onnxtrim/check.h"
#include "onnxtrim/options.h"

namespace onnxtrim {

struct CheckRequest {
  CheckOptions options;
  std::vector<std::pair<std::string, std::filesystem::path>> data_files;  // By input.
  RuntimeSettings runtime;
};

// onnxtrim INPUT OUTPUT
struct Job {
  std::filesystem::path input, output;
  Options options;
  CheckRequest check;
};

// onnxtrim check A B
struct CheckJob {
  std::filesystem::path original, other;
  CheckRequest check;
};

// Text to print instead of doing anything, such as the help.
struct Answer {
  std::string text;
};

using Request = std::variant<Answer, Job, CheckJob>;

// A first word such as `check` names a subcommand; a model of that name goes as ./check.
// Throws InvalidOption on bad usage.
Request parse_arguments(const std::vector<std::string>& arguments);

}  // namespace onnxtrim
