#pragma once

#include <cstdint>
#include <map>
#include <string>

namespace onnxtrim {

// A cost: a number, or a formula of the input dims.
struct Figure {
  double value = 0;           // For a formula, at Metrics::example_sizes.
  std::string formula;        // In Python's syntax. Empty for a number.
  int64_t omitted_nodes = 0;  // Those whose shapes, cost or number of trips are unknown.
};

// The formula, or else the number with all its digits.
std::string exact_text(const Figure& figure);

// What one run of a model costs. Input dims with one name are taken to be equal.
struct Metrics {
  int64_t parameters = 0;
  Figure macs, flops;
  Figure memory_access, memory_footprint;  // In bytes.
  Figure compute_density;                  // In FLOPs per byte.
  std::map<std::string, int64_t> example_sizes;
};

struct ModelSummary {
  // Nodes by operator, those in subgraphs and functions included. An initializer counts as a Constant.
  std::map<std::string, int64_t> operators;
  int64_t nodes = 0;  // Without initializers.
  int64_t size = 0;   // In bytes, with external data.
  Metrics metrics;
};

}  // namespace onnxtrim
