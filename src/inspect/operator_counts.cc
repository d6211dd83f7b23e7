#include "inspect/operator_counts.h"

#include <string_view>
#include <unordered_map>

#include "base/printable.h"

namespace onnxtrim {

std::map<std::string, int64_t> count_operators(const Model& model) {
  std::unordered_map<std::string_view, int64_t> counts;
  for (const Graph graph : graphs_within(model)) {
    if (!graph->initializers.empty()) counts["Constant"] += std::ssize(graph->initializers);
    for (Node node = graph->first; node != graph->results; node = node->next) ++counts[node.op_type()];
  }
  std::map<std::string, int64_t> sorted;
  for (const auto& [op_type, count] : counts) sorted[printable(op_type)] += count;
  return sorted;
}

int64_t count_nodes(const Model& model) {
  int64_t count = 0;
  for (const Graph graph : graphs_within(model)) {
    for (Node node = graph->first; node != graph->results; node = node->next) ++count;
  }
  return count;
}

}  // namespace onnxtrim
