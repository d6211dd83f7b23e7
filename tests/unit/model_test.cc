#include "ir/model.h"

#include <gtest/gtest.h>

#include <array>

#include "ir/liveness.h"

namespace onnxtrim {
namespace {

struct Sample {
  Model model;
  Graph graph = model.graph = model.add_root_graph(18);
  Value x = model.add_input(graph, "x");

  Value add(Node before, Value input) {
    return model.add_output(model.add_node(before, Op::Tanh, std::array{input}), 0);
  }
};

TEST(Model, PositionsKeepGrowingWhereverNodesAreInserted) {
  Sample sample;
  Node crowded = sample.add(sample.graph->results, sample.x).producer();
  for (int count = 0; count < 5000; ++count) {
    const Node added = sample.add(count % 3 == 0 ? sample.graph->first : crowded, sample.x).producer();
    if (count % 3 == 1) crowded = added;
  }
  for (const Node node : sample.graph.nodes()) ASSERT_LT(node->position, node->next->position);
}

TEST(Model, OutputsAndCapturesAreUses) {
  Sample sample;
  const Value early = sample.add(sample.graph->results, sample.x);
  const Node owner = sample.model.add_node(sample.graph->results, Op::If);
  const Graph branch = sample.model.add_subgraph(owner);
  owner->attributes.push_back({"then_branch", branch});
  const Value inner = sample.add(branch->results, early), late = sample.add(sample.graph->results, sample.x);
  Model::add_graph_output(branch, inner, {});
  Model::add_graph_output(sample.graph, sample.model.add_output(owner, 0), {});

  EXPECT_TRUE(is_available(early, inner.producer()));
  EXPECT_FALSE(is_available(late, inner.producer()));
  EXPECT_FALSE(is_available(inner, late.producer()));
  Liveness liveness(sample.model);
  liveness.keep(sample.graph);
  EXPECT_TRUE(liveness.is_live(early.producer()));
  EXPECT_FALSE(liveness.is_live(late.producer()));

  Model::set_inputs(sample.graph->results, {});
  Model::erase_node(owner);
  EXPECT_FALSE(early.is_used());
  EXPECT_EQ(sample.x->uses.size(), 2U);
}

}  // namespace
}  // namespace onnxtrim
