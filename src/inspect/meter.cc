#include "inspect/meter.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "inspect/peak.h"
#include "ir/liveness.h"
#include "ir/writable.h"
#include "ops/contents.h"
#include "ops/work.h"

namespace onnxtrim {
namespace {

// Nested loops could go on multiplying until nothing is finite.
constexpr double kLargestLoopTotal = 1e40;
constexpr size_t kMostLoopTerms = 4096;

// Weights are in memory throughout, and nothing computes them.
bool is_weight(Value value) { return value->stored || value->stored_sparse || value.producer(Op::Constant); }

void add(Tally& to, const Tally& more) {
  to.amount.add(more.amount);
  to.omitted += more.omitted;
}

void add(Work& to, const Work& more) {
  add(to.macs, more.macs);
  add(to.traffic, more.traffic);
}

// The result is false if `more` is unknown.
bool add(Formula& to, Multiple more) {
  if (more.unit != nullptr) to.add(*more.unit, more.scale);
  return more.unit != nullptr;
}

void clear(Tally& tally) {
  tally.amount.constant = 0;
  tally.amount.terms.clear();
  tally.omitted = 0;
}

}  // namespace

std::optional<Weight> stored_weight(Value value) {
  if (!value || !is_weight(value)) return std::nullopt;
  const auto* attribute = value.producer().attribute<std::shared_ptr<const SparseTensor>>("sparse_value");
  if (const auto& sparse = attribute != nullptr ? *attribute : value->stored_sparse) {
    const int64_t bytes = sparse->values.byte_size() + sparse->indices.byte_size();
    return Weight{value, sparse->values.type(), sparse->dims, sparse->values.count(), bytes};
  }
  const Tensor& data = value->stored ? value->stored : value->contents.constant;
  if (!data) return std::nullopt;
  return Weight{value, data.type(), data.dims(), data.count(), data.byte_size()};
}

Multiple Meter::compute_size(Value value) {
  if (value->stored) return formulas_.product({}, static_cast<double>(value->stored.byte_size()));
  // The Identity that gives an output its name comes after the analysis.
  if (value->type.kind == TypeKind::Unknown && value.producer(Op::Identity) && value.producer().input(0))
    return values_[value.producer().input(0)->id].size;
  const int bits = bit_width(value.element_type());
  if (value.shape() == nullptr || bits == 0) return {};
  if (bits % 8 == 0) return formulas_.product(*value.shape(), bits / 8.0);
  Dim total = bits;
  for (const Dim dim : *value.shape()) total = total * formulas_.translate(dim);
  return formulas_.of(ceil_div(total, 8));
}

Multiple Meter::size_of(Value value) {
  ValueState& state = values_[value->id];
  if (!std::exchange(state.is_sized, true)) state.size = compute_size(value);
  return state.size;
}

Tally Meter::bytes_of(Value value) {
  Tally tally;
  tally.omitted = add(tally.amount, size_of(value)) ? 0 : 1;
  return tally;
}

void Meter::count_if_weight(Value value) {
  const auto weight = stored_weight(value);
  if (!weight) return;
  parameters_ = saturating_add(parameters_, weight->count);
  weight_bytes_ += static_cast<double>(weight->bytes);
  if (on_weight) on_weight(*weight);
}

void Meter::measure(Node node, Work& work) {
  clear(work.macs);
  clear(work.traffic);
  for (const Shape& factors : multiply_accumulates(node)) {
    if (!add(work.macs.amount, formulas_.product(factors))) work.macs.omitted = 1;
  }
  for (const auto* values : {&node.inputs(), &node.outputs()}) {
    for (const Value value : *values) {
      if (value && !add(work.traffic.amount, size_of(value))) work.traffic.omitted = 1;
    }
  }
}

// The branch that is taken, or else the costlier one for each metric.
Meter::GraphCost Meter::measure_branches(Node node) {
  const auto condition = single_int(node.input(0));
  std::vector<GraphCost> branches;
  for (const Attribute& attribute : node->attributes) {
    const auto* branch = std::get_if<Graph>(&attribute.value);
    if (branch == nullptr) continue;
    GraphCost cost = measure(*branch);
    if (!condition || (*condition != 0) == (attribute.name == "then_branch")) branches.push_back(std::move(cost));
  }
  const auto costlier = [&](const auto& tally_of) {
    Tally result;
    std::vector<Formula> candidates;
    for (const GraphCost& branch : branches) {
      formulas_.keep_if_largest(candidates, tally_of(branch).amount);
      result.omitted += tally_of(branch).omitted;
    }
    result.amount = formulas_.maximum(std::move(candidates));
    return result;
  };
  return {{costlier([](const GraphCost& cost) { return cost.work.macs; }),
           costlier([](const GraphCost& cost) { return cost.work.traffic; })},
          costlier([](const GraphCost& cost) { return cost.peak; })};
}

// Where the number of trips is unknown, one is counted and the others are omitted.
Meter::GraphCost Meter::measure_bodies(Node node) {
  GraphCost total;
  for (const Graph body : node.subgraphs()) {
    const GraphCost cost = measure(body);
    add(total.work, cost.work);
    add(total.peak, cost.peak);
  }
  const Multiple trips = formulas_.of(max(formulas_.translate(trip_count(node)), 0));
  for (Tally* tally : {&total.work.macs, &total.work.traffic}) {
    if (trips.unit != nullptr && formulas_.example(tally->amount) < kLargestLoopTotal &&
        tally->amount.terms.size() < kMostLoopTerms) {
      tally->amount = formulas_.times(tally->amount, *trips.unit);
    } else if (!tally->amount.is_zero()) {
      ++tally->omitted;
    }
  }
  return total;
}

Meter::GraphCost Meter::measure(Graph graph) {
  GraphCost total;
  PeakMemory peak(formulas_);
  const auto allocate = [&](Value value) { return !value || is_weight(value) || peak.change(size_of(value)); };
  // An output is read by the graph's Boundary, so it is never freed.
  const auto free_if_done = [&](Value value) {
    if (value && values_[value->id].reads == value->uses.size() && !is_weight(value)) peak.change(size_of(value), -1);
  };
  const auto finish_read = [&](Value value) {
    if (!value || value->graph != graph) return;
    ++values_[value->id].reads;
    free_if_done(value);
  };

  for (const Value initializer : live_initializers(graph)) count_if_weight(initializer);
  for (const Value input : graph->inputs) total.peak.omitted += allocate(input) ? 0 : 1;
  peak.consider();
  std::ranges::for_each(graph->inputs, free_if_done);

  Work work;
  for (Node node = graph->first; node != graph->results; node = node->next) {
    if (node.is(Op::Constant)) {
      count_if_weight(node.output());
      continue;
    }
    measure(node, work);
    if (std::ranges::count_if(node.outputs(), allocate) < std::ssize(node.outputs())) ++total.peak.omitted;
    if (node->attributes.empty() || node.subgraphs().empty()) {
      peak.consider();
      std::ranges::for_each(node.inputs(), finish_read);
    } else {
      const GraphCost inner = node.is(Op::If) ? measure_branches(node) : measure_bodies(node);
      add(work, inner.work);
      peak.consider(inner.peak.amount);
      total.peak.omitted += inner.peak.omitted;
      std::ranges::for_each(values_read_by(node), finish_read);
    }
    std::ranges::for_each(node.outputs(), free_if_done);
    add(total.work, work);
    if (on_node) on_node(node, work);
  }
  total.peak.amount = peak.maximum();
  if (on_graph) on_graph(graph, total.work);
  return total;
}

Figure Meter::figure(const Tally& tally, double scale) const {
  Formula amount;
  amount.add(tally.amount, scale);
  return {std::max(formulas_.example(amount), 0.0), amount.terms.empty() ? "" : formulas_.text(amount), tally.omitted};
}

Metrics Meter::measure() {
  GraphCost cost = measure(model_.graph);
  for (const Function& function : model_.functions) {
    for (const Graph graph : graphs_within(function.body)) {
      for (const Value initializer : live_initializers(graph)) count_if_weight(initializer);
      for (const Node node : graph.nodes()) count_if_weight(node.output());
    }
  }
  cost.peak.amount.constant += weight_bytes_;
  Metrics metrics{.parameters = parameters_,
                  .macs = figure(cost.work.macs),
                  .flops = figure(cost.work.macs, 2),
                  .memory_access = figure(cost.work.traffic),
                  .memory_footprint = figure(cost.peak),
                  .example_sizes = formulas_.used_examples()};
  const Figure &flops = metrics.flops, &access = metrics.memory_access;
  Figure& density = metrics.compute_density;
  density.omitted_nodes = std::max(flops.omitted_nodes, access.omitted_nodes);
  if (access.value > 0) density.value = flops.value / access.value;
  if (!cost.work.macs.amount.is_zero() && !cost.work.traffic.amount.is_zero() &&
      !(flops.formula.empty() && access.formula.empty())) {
    density.formula = fmt::format("({})/({})", exact_text(flops), exact_text(access));
  }
  return metrics;
}

std::string exact_text(const Figure& figure) {
  if (!figure.formula.empty()) return figure.formula;
  return figure.value == std::floor(figure.value) ? fmt::format("{:.0f}", figure.value)
                                                  : fmt::format("{}", figure.value);
}

}  // namespace onnxtrim
