#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "onnxtrim/check.h"

namespace onnxtrim {

struct ModelSummary {
  // Nodes by operator, those in subgraphs and functions included. An initializer counts as a Constant.
  std::map<std::string, int64_t> operators;
  int64_t size = 0;  // In bytes, with external data.
};

// What a run did. All its text is printable UTF-8.
struct Report {
  ModelSummary before, after;
  std::vector<std::pair<std::string, int64_t>> rules_fired;
  std::vector<std::string> notes;
  std::optional<CheckReport> check;  // If one was asked for.
};

// Operators and size, before and after, in lines of plain text. A figure that fell is marked with `*`.
std::string format_table(const Report& report);

}  // namespace onnxtrim
