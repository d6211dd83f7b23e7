#include "ir/model.h"

#include <algorithm>
#include <limits>

#include "ir/journal.h"

namespace onnxtrim {
namespace {

constexpr uint64_t kSpacing = uint64_t{1} << 24U;
constexpr uint64_t kLastPosition = std::numeric_limits<uint64_t>::max();

constexpr uint32_t kSmallestBlock = 16, kLargestBlock = 4096;
constexpr std::ptrdiff_t kRecentInitializers = 64;

// The Boundary that subgraphs without pins share has no graph.
Journal* journal_of(Node node) { return node->graph ? node->graph->journal : nullptr; }

void add_use(Node node, uint32_t slot) {
  const Value value = node->inputs[slot];
  if (!value) return;
  node->use_indices[slot] = static_cast<uint32_t>(value->uses.size());
  value->uses.push_back({node, slot});
}

void drop_use(Node node, uint32_t slot) {
  const Value value = node->inputs[slot];
  if (!value) return;
  const Use last = value->uses.back();
  value->uses[node->use_indices[slot]] = last;
  last.node->use_indices[last.slot] = node->use_indices[slot];
  value->uses.pop_back();
}

// Spreads the shortest run from `node` on that has room to spare, which takes amortised logarithmic time.
void assign_position(Node node) {
  const uint64_t floor = node->previous ? node->previous->position : 0;
  uint64_t count = 1;
  Node end = node->next;
  for (; end->position - floor <= count * count; end = end->next) ++count;
  const uint64_t step = std::min(kSpacing, (end->position - floor) / (count + 1));
  uint64_t position = floor;
  for (Node moved = node; moved != end; moved = moved->next) moved->position = position += step;
}

void link(Node node, Node before) {
  node->graph = before->graph;
  node->previous = before->previous;
  node->next = before;
  (node->previous ? node->previous->next : node->graph->first) = node;
  before->previous = node;
  assign_position(node);
}

void unlink(Node node) {
  (node->previous ? node->previous->next : node->graph->first) = node->next;
  node->next->previous = node->previous;
}

void release(Node node) {
  if (Journal* journal = journal_of(node)) journal->on_erasing(node);
  for (uint32_t slot = 0; slot < node->inputs.size(); ++slot) drop_use(node, slot);
  node->inputs = std::vector<Value>();
  node->use_indices = std::vector<uint32_t>();
  node->erased = true;
  for (const Value output : node->outputs) {
    if (output) output->contents = {};
  }
}

void collect_nodes(Graph graph, std::vector<Node>& nodes) {
  for (Node node = graph->first; node != graph->results; node = node->next) {
    nodes.push_back(node);
    if (!graph->may_nest) continue;
    for (const Graph subgraph : node.subgraphs()) collect_nodes(subgraph, nodes);
  }
}

}  // namespace

Dim Value::dim(int64_t axis) const {
  const int64_t count = rank();
  if (count < 0 || axis < -count || axis >= count) return Dim::unknown();
  return (*shape())[axis < 0 ? axis + count : axis];
}

std::optional<Ints> Value::static_dims() const { return shape() != nullptr ? constants_of(*shape()) : std::nullopt; }

std::string_view Node::op_type() const {
  return (*this)->op_type.empty() ? name_of(op()) : std::string_view((*this)->op_type);
}

int64_t Node::int_attribute(std::string_view name, int64_t fallback) const {
  const auto* found = attribute<int64_t>(name);
  return found != nullptr ? *found : fallback;
}

float Node::float_attribute(std::string_view name, float fallback) const {
  const auto* found = attribute<float>(name);
  return found != nullptr ? *found : fallback;
}

std::string_view Node::string_attribute(std::string_view name, std::string_view fallback) const {
  const auto* found = attribute<std::string>(name);
  return found != nullptr ? *found : fallback;
}

Ints Node::ints_attribute(std::string_view name, Ints fallback) const {
  if (const auto* found = attribute<Ints>(name)) return *found;
  return fallback;
}

std::vector<Graph> Node::subgraphs() const {
  std::vector<Graph> graphs;
  if (!(*this)->may_nest) return graphs;
  for (const Attribute& attribute : (*this)->attributes) {
    if (const auto* one = std::get_if<Graph>(&attribute.value)) graphs.push_back(*one);
    if (const auto* many = std::get_if<std::vector<Graph>>(&attribute.value)) {
      graphs.insert(graphs.end(), many->begin(), many->end());
    }
  }
  return graphs;
}

std::vector<Node> Graph::nodes() const {
  std::vector<Node> nodes;
  for (Node node = (*this)->first; node != (*this)->results; node = node->next) nodes.push_back(node);
  return nodes;
}

Graph Graph::root() const {
  Graph graph = *this;
  while (graph->owner) graph = graph.parent();
  return graph;
}

template <class Record>
Record* Model::Pool<Record>::take() {
  Record* record = nullptr;
  if (!spare.empty()) {
    record = spare.back();
    spare.pop_back();
    *record = {};
  } else {
    if (blocks.empty() || blocks.back().size() == blocks.back().capacity())
      blocks.emplace_back().reserve(std::clamp(ids, kSmallestBlock, kLargestBlock));
    record = &blocks.back().emplace_back();
  }
  record->id = ids++;
  return record;
}

void Model::recycle(Node node) {
  for (const Value output : node->outputs) {
    if (output) values_.spare.push_back(output.operator->());
  }
  nodes_.spare.push_back(node.operator->());
}

void Model::recycle(Value initializer) {
  std::vector<Value>& list = initializer->graph->initializers;
  const auto recent = list.end() - std::min(std::ssize(list), kRecentInitializers);
  const auto found = std::find(recent, list.end(), initializer);
  if (found == list.end()) return;
  list.erase(found);
  values_.spare.push_back(initializer.operator->());
}

void Model::empty_dead_values() {
  for (std::vector<ValueRecord>& block : values_.blocks) {
    for (ValueRecord& value : block) {
      const bool is_dropped = value.origin == Origin::Initializer && !value.stored && !value.stored_sparse;
      if (!value.uses.empty() || !(is_dropped || (value.producer && value.producer->erased))) continue;
      value.uses = std::vector<Use>();
      value.type = {};
      value.declared.reset();
    }
  }
}

Node Model::new_node(Graph in, Op op) {
  const Node node(nodes_.take());
  node->graph = in;
  node->op = op;
  return node;
}

Value Model::new_value(Graph in, Origin origin, std::string name) {
  const Value value(values_.take());
  value->graph = in;
  value->origin = origin;
  value->name = std::move(name);
  return value;
}

Node Model::new_boundary(Graph in) {
  const Node node = new_node(in, Op::Boundary);
  node->position = kLastPosition;
  return node;
}

Graph Model::new_graph(int opset) {
  const Graph added(graphs_.take());
  added->opset = opset;
  added->journal = journal_;
  added->first = added->results = new_boundary(added);
  return added;
}

Graph Model::add_root_graph(int opset) {
  const Graph added = new_graph(opset);
  added->pins = new_boundary(added);
  return added;
}

uint32_t Model::add_pin(Graph to, Value value) {
  if (to->pins == no_pins_) to->pins = new_boundary(to);
  const auto slot = static_cast<uint32_t>(to->pins.inputs().size());
  set_input(to->pins, slot, value);
  return slot;
}

Graph Model::add_subgraph(Node owner) {
  const Graph added = new_graph(owner.opset());
  if (!no_pins_) no_pins_ = new_boundary({});
  added->pins = no_pins_;
  owner->may_nest = owner->graph->may_nest = true;
  added->owner = owner;
  added->depth = owner->graph->depth + 1;
  return added;
}

Value Model::add_input(Graph to, std::string name) {
  return to->inputs.emplace_back(new_value(to, Origin::Input, std::move(name)));
}

Value Model::add_initializer(Graph to, std::string name, Tensor data) {
  const Value value = to->initializers.emplace_back(new_value(to, Origin::Initializer, std::move(name)));
  value->stored = std::move(data);
  return value;
}

void Model::add_graph_output(Graph to, Value value, GraphOutput info) {
  set_input(to->results, to->output_info.size(), value);
  to->output_info.push_back(std::move(info));
}

Node Model::add_node(Node before, Op op, std::span<const Value> inputs, Attributes attributes) {
  const Node node = new_node(before->graph, op);
  link(node, before);
  set_inputs(node, inputs);
  node->attributes = std::move(attributes);
  return node;
}

Value Model::add_output(Node node, size_t index, std::string name) {
  if (journal_ != nullptr) journal_->on_outputs_changed(node);
  const Value value = new_value(node->graph, Origin::Result, std::move(name));
  value->producer = node;
  value->index = static_cast<uint32_t>(index);
  if (node->outputs.size() <= index) node->outputs.resize(index + 1);
  return node->outputs[index] = value;
}

void Model::set_input(Node node, size_t slot, Value value) {
  if (Journal* journal = journal_of(node)) journal->on_rewired(node, slot);
  if (node->inputs.size() <= slot) {
    node->inputs.resize(slot + 1);
    node->use_indices.resize(slot + 1);
  }
  drop_use(node, slot);
  node->inputs[slot] = value;
  add_use(node, slot);
}

void Model::set_inputs(Node node, std::span<const Value> inputs) {
  if (Journal* journal = journal_of(node)) journal->on_modified(node);
  std::vector<Value> copy(inputs.begin(), inputs.end());
  for (uint32_t slot = 0; slot < node->inputs.size(); ++slot) drop_use(node, slot);
  node->inputs = std::move(copy);
  node->use_indices.resize(node->inputs.size());
  for (uint32_t slot = 0; slot < node->inputs.size(); ++slot) add_use(node, slot);
}

void Model::replace_uses(Value from, Value to) {
  if (from == to) return;
  if (Journal* journal = from->graph->journal) journal->on_substituted(from, to);
  for (const Use& use : from->uses) {
    use.node->inputs[use.slot] = to;
    add_use(use.node, use.slot);
  }
  from->uses = std::vector<Use>();
}

void Model::move_node(Node node, Node before) {
  unlink(node);
  link(node, before);
  for (const Value output : node->outputs) {
    if (output) output->graph = node->graph;
  }
  for (const Graph subgraph : node.subgraphs()) {
    node->graph->may_nest = true;
    if (subgraph->depth == node->graph->depth + 1) continue;
    for (const Graph nested : graphs_within(subgraph)) nested->depth = nested.parent()->depth + 1;
  }
}

// The old graph's list keeps a stale entry, which readers of the list tell by the value's `graph`.
void Model::move_initializer(Value value, Graph to) {
  if (value->graph == to) return;
  value->graph = to;
  to->initializers.push_back(value);
}

void Model::erase_node(Node node) {
  for (const Graph subgraph : node.subgraphs()) {
    for (const Graph nested : graphs_within(subgraph)) {
      for (Node inner = nested->first; inner; inner = inner->next) release(inner);
      release(nested->pins);
    }
  }
  release(node);
  node->attributes = Attributes();
  unlink(node);
}

void Model::report_to(Journal* journal) {
  journal_ = journal;
  for (std::vector<GraphRecord>& block : graphs_.blocks) {
    for (GraphRecord& record : block) record.journal = journal;
  }
}

std::vector<Graph> Model::roots() const {
  std::vector<Graph> graphs = {graph};
  for (const Function& function : functions) graphs.push_back(function.body);
  return graphs;
}

bool is_available(Value value, Node node) {
  while (node && node->graph != value->graph) node = node->graph->owner;
  if (!node) return false;
  return !value->producer || (!value->producer->erased && value->producer->position < node->position);
}

bool encloses(Graph outer, Graph inner) {
  while (inner && inner != outer) inner = inner.parent();
  return static_cast<bool>(inner);
}

std::vector<Graph> graphs_within(Graph graph) {
  std::vector<Graph> graphs = {graph};
  for (size_t visited = 0; visited < graphs.size(); ++visited) {
    if (!graphs[visited]->may_nest) continue;
    for (Node node = graphs[visited]->first; node; node = node->next) {
      for (const Graph subgraph : node.subgraphs()) graphs.push_back(subgraph);
    }
  }
  return graphs;
}

std::vector<Node> nodes_within(Graph graph) {
  std::vector<Node> nodes;
  collect_nodes(graph, nodes);
  return nodes;
}

std::vector<Graph> graphs_within(const Model& model) {
  std::vector<Graph> graphs;
  for (const Graph root : model.roots()) std::ranges::copy(graphs_within(root), std::back_inserter(graphs));
  return graphs;
}

std::vector<Node> nodes_within(const Model& model) {
  std::vector<Node> nodes;
  for (const Graph root : model.roots()) collect_nodes(root, nodes);
  return nodes;
}

}  // namespace onnxtrim
