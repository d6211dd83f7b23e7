#include "inspect/tensor_search.h"

#include <fmt/format.h>

#include <algorithm>
#include <string_view>

#include "inspect/drawing.h"

namespace onnxtrim {
namespace {

// Any text may surround the pattern, so the earliest place for each piece between its stars is the best.
bool holds_pattern(std::string_view name, std::string_view pattern) {
  while (true) {
    const size_t star = pattern.find('*');
    const std::string_view piece = pattern.substr(0, star);
    const size_t place = name.find(piece);
    if (place == std::string_view::npos) return false;
    if (star == std::string_view::npos) return true;
    name.remove_prefix(place + piece.size());
    pattern.remove_prefix(star + 1);
  }
}

// As a diff writes it.
std::string path_to_graph(const Drawing& drawing, int64_t place) {
  const Drawing::DrawnGraph& graph = drawing.graphs[place];
  if (graph.owner < 0) return graph.name;
  const Drawing::DrawnNode& owner = drawing.nodes[graph.owner];
  const bool has_result = !owner.outputs.empty() && owner.outputs[0] >= 0;
  const std::string outer = path_to_graph(drawing, owner.graph);
  return fmt::format("{}{}{}.{}", outer, outer.empty() ? "" : " > ",
                     has_result ? drawing.values[owner.outputs[0]].name : owner.name, graph.name);
}

}  // namespace

std::vector<InnerTensor> find_tensors(const Drawing& drawing, std::span<const std::string> patterns) {
  std::vector<InnerTensor> found;
  for (const Drawing::DrawnNode& node : drawing.nodes) {
    for (const int64_t place : node.outputs) {
      if (place < 0) continue;
      const Drawing::DrawnValue& value = drawing.values[place];
      if (std::ranges::any_of(patterns, [&](const std::string& pattern) { return holds_pattern(value.name, pattern); }))
        found.push_back({value.name, value.type, node.op_type, path_to_graph(drawing, node.graph)});
    }
  }
  return found;
}

}  // namespace onnxtrim
