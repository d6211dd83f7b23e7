#pragma once

#include <optional>
#include <string>

#include "cli/parser.h"

// The commands that write no model, such as `onnxtrim info`.
namespace onnxtrim {

// Nothing unless the first word names one.
std::optional<Request> parse_subcommand(const Words& arguments);
// A line of help for each.
std::string describe_subcommands();

}  // namespace onnxtrim
