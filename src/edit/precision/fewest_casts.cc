// The border between the two types is a minimum cut. Groups that must stay are its sources, each group pays for staying
// by an edge to the sink, and each value pays for a Cast if the groups around it disagree.
#include "edit/precision/fewest_casts.h"

#include <algorithm>
#include <cstdint>
#include <utility>

namespace onnxtrim {
namespace {

// So up to five light nodes stay to save two Casts. The Casts that kept inputs and outputs bring were asked for.
constexpr int64_t kCastCost = 8, kInterfaceCastCost = 1, kLightCost = 3, kHeavyCost = 1000;
constexpr int64_t kNeverCut = int64_t{1} << 50;

class MinimumCut {
 public:
  size_t add_vertex(int64_t to_sink, bool is_source = false) {
    vertices_.push_back({.to_sink = to_sink, .is_source = is_source, .is_with_sources = is_source});
    return vertices_.size() - 1;
  }

  void add_edge(size_t from, size_t to, int64_t capacity) {
    vertices_[from].edges.push_back(edges_.size());
    edges_.push_back({to, capacity});
    vertices_[to].edges.push_back(edges_.size());
    edges_.push_back({from, 0});
  }

  // The sources' side is the smallest of all that cost as little.
  void solve() {
    for (size_t vertex = 0; vertex < vertices_.size(); ++vertex) {
      bool has_path = vertices_[vertex].is_source;
      while (has_path) has_path = augment_from(vertex);
    }
  }
  bool is_with_sources(size_t vertex) const { return vertices_[vertex].is_with_sources; }

 private:
  struct Vertex {
    int64_t to_sink = 0;
    bool is_source = false, is_with_sources = false;
    size_t search = 0, entry = 0;  // The last search that came here, and by which edge.
    std::vector<size_t> edges;
  };
  // The reverse of an edge is its neighbour in the list.
  struct Edge {
    size_t to;
    int64_t capacity;
  };

  // Nearly every group has an edge to the sink, so a search stays close to its source. One that fails is final for all
  // that it has reached.
  bool augment_from(size_t source) {
    ++searches_;
    std::vector<size_t> reached = {source};
    for (size_t next = 0; next < reached.size(); ++next) {
      for (const size_t edge : vertices_[reached[next]].edges) {
        Vertex& vertex = vertices_[edges_[edge].to];
        if (edges_[edge].capacity == 0 || vertex.is_with_sources || vertex.search == searches_) continue;
        vertex.search = searches_;
        vertex.entry = edge;
        reached.push_back(edges_[edge].to);
        if (vertex.to_sink == 0) continue;
        push(source, reached.back());
        return true;
      }
    }
    for (const size_t vertex : reached) vertices_[vertex].is_with_sources = true;
    return false;
  }

  void push(size_t source, size_t end) {
    std::vector<size_t> path;
    for (size_t at = end; at != source; at = edges_[path.back() ^ 1U].to) path.push_back(vertices_[at].entry);
    int64_t flow = vertices_[end].to_sink;
    for (const size_t edge : path) flow = std::min(flow, edges_[edge].capacity);
    vertices_[end].to_sink -= flow;
    for (const size_t edge : path) {
      edges_[edge].capacity -= flow;
      edges_[edge ^ 1U].capacity += flow;
    }
  }

  std::vector<Vertex> vertices_;
  std::vector<Edge> edges_;
  size_t searches_ = 0;
};

int64_t cost_of_staying(const TypeGroup& group, ElementType new_type) {
  if (group.is_interface() || group.multiplies() || group.has_weights()) return kHeavyCost;
  if (group.op() == Op::Cast) {
    const bool would_vanish =
        group.node.input(0).element_type() == new_type || group.node.output().element_type() == new_type;
    return would_vanish ? kCastCost : 0;
  }
  return has_trait(group.op(), kMoves) || group.reads.empty() ? 0 : kLightCost;
}

}  // namespace

std::vector<bool> choose_converted(const TypeGroups& groups, const std::vector<bool>& stays, bool spares_casts) {
  MinimumCut cut;
  for (size_t index = 0; index < stays.size(); ++index)
    cut.add_vertex(cost_of_staying(groups.all[index], groups.to), stays[index]);
  const auto is_kept_interface = [&](size_t index) { return stays[index] && groups.all[index].is_interface(); };
  for (const Value value : groups.values) {
    const bool can_be_cast = value->type.kind == TypeKind::Tensor;
    if (groups.is_weight(value) || (can_be_cast && !spares_casts)) continue;
    const std::vector<size_t> around = groups.around(value);
    const int64_t cost = std::ranges::any_of(around, is_kept_interface) ? kInterfaceCastCost : kCastCost;
    const size_t entry = cut.add_vertex(0), exit = cut.add_vertex(0);
    cut.add_edge(entry, exit, can_be_cast ? cost : kNeverCut);
    for (const size_t group : around) {
      cut.add_edge(group, entry, kNeverCut);
      cut.add_edge(exit, group, kNeverCut);
    }
  }
  cut.solve();
  std::vector<bool> converts(stays.size());
  for (size_t index = 0; index < stays.size(); ++index) converts[index] = !cut.is_with_sources(index);
  return converts;
}

}  // namespace onnxtrim
