#include "check/data_flow.h"

#include <algorithm>
#include <iterator>

#include "ops/operands.h"

namespace onnxtrim {
namespace {

void append_values(Graph graph, std::vector<Value>& values) {
  values.insert(values.end(), graph->inputs.begin(), graph->inputs.end());
  for (const Node node : graph.nodes()) {
    for (const Graph inner : node.subgraphs()) append_values(inner, values);
    values.insert(values.end(), node.outputs().begin(), node.outputs().end());
  }
}

InputSet size_inputs(Node node) {
  switch (node.op()) {
    case Op::ConstantOfShape:
    case Op::Range: return kAllInputs;
    case Op::Resize:
    case Op::Upsample: return inputs_at(scales_slot(node), 3);
    case Op::Expand:
    case Op::OneHot:
    case Op::Pad:
    case Op::Tile: return inputs_at(1);
    case Op::Loop: return inputs_at(0);
    default: return 0;
  }
}

Value divisor_of(Node node) {
  switch (node.op()) {
    case Op::Reciprocal: return node.input(0);
    case Op::Div: return node.input(1);
    case Op::Range: return node.input(2);
    default: return {};
  }
}

// The ids of these values, and of the numbers that they are computed from.
std::unordered_set<uint32_t> with_sources(std::vector<Value> pending) {
  std::unordered_set<uint32_t> found;
  while (!pending.empty()) {
    const Value value = pending.back();
    pending.pop_back();
    // However large the numbers that are compared, a count of the outcomes is bounded.
    if (!value || value.element_type() == ElementType::Bool || !found.insert(value->id).second) continue;
    std::ranges::copy(sources_of(value), std::back_inserter(pending));
  }
  return found;
}

}  // namespace

std::vector<Value> values_in_order(Graph main) {
  std::vector<Value> values;
  append_values(main, values);
  std::erase(values, Value());
  return values;
}

std::vector<Value> sources_of(Value value) {
  const Node producer = value.producer(), node = producer ? producer : value->graph->owner;
  if (!node || has_trait(node.op(), kReadsShape)) return {};
  std::vector<Value> sources = node.inputs();
  if (producer) {
    for (const Graph inner : node.subgraphs())
      sources.insert(sources.end(), inner.outputs().begin(), inner.outputs().end());
  }
  std::erase(sources, Value());
  return sources;
}

std::unordered_set<uint32_t> values_that_divide_sizes(Graph main) {
  std::vector<Value> sizes, divisors;
  for (const Node node : nodes_within(main)) {
    for (size_t slot = 0; slot < node.inputs().size(); ++slot) {
      if (has_input(size_inputs(node), slot)) sizes.push_back(node.input(slot));
    }
  }
  const std::unordered_set<uint32_t> sets_size = with_sources(std::move(sizes));
  for (const Node node : nodes_within(main)) {
    const Value divisor = divisor_of(node);
    if (divisor && (node.is(Op::Range) || sets_size.contains(node.output()->id))) divisors.push_back(divisor);
  }
  return with_sources(std::move(divisors));
}

}  // namespace onnxtrim
