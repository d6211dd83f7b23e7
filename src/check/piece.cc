#include "check/piece.h"

#include <algorithm>
#include <tuple>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "base/checked.h"
#include "ir/cloner.h"
#include "ir/liveness.h"
#include "ir/writable.h"

namespace onnxtrim {
namespace {

// What the runtime needs for any node, and what a tensor of unknown size is taken to need.
constexpr int64_t kNodeBytes = 16 << 10, kUnknownTensorBytes = 1 << 20;
// A result is held by the runtime, by the front and by us.
constexpr int64_t kCopiesOfResult = 3;

// The model's own inputs and outputs go as the model declares them.
bool can_pass_between_pieces(Value value) {
  if (!value || (value->origin == Origin::Input && !value->graph->owner)) return true;
  const Type& type = value->type;
  if (type.kind == TypeKind::Unknown) return value.producer() && !value.producer()->domain.empty();
  return type.kind == TypeKind::Tensor && (type.element == ElementType::Undefined || is_computable(type.element));
}

bool has_plain_interface(Node node) {
  const auto are_plain = [](const std::vector<Value>& values) {
    return std::ranges::all_of(values, can_pass_between_pieces);
  };
  return are_plain(node.inputs()) && std::ranges::all_of(node.subgraphs(), [&](Graph graph) {
           return are_plain(graph->inputs) && are_plain(graph.outputs());
         });
}

int64_t estimated_bytes(Value value) {
  const std::optional<Ints> dims = value.static_dims();
  if (!dims) return kUnknownTensorBytes;
  return saturating_mul(checked_element_count(*dims).value_or(0), byte_width(value.element_type()));
}

// For each place in `nodes`, and for their end, whether a piece can begin there.
std::vector<bool> possible_cuts(const std::vector<Node>& nodes,
                                const std::unordered_map<uint32_t, size_t>& last_reads) {
  std::vector<bool> can_cut(nodes.size() + 1, true);
  size_t reach = 0;
  for (size_t place = 0; place < nodes.size(); ++place) {
    can_cut[place] = place >= reach;
    for (const Value output : nodes[place].outputs()) {
      if (!can_pass_between_pieces(output) && last_reads.contains(output->id))
        reach = std::max(reach, last_reads.at(output->id) + 1);
    }
  }
  return can_cut;
}

Function copy_of_function(const Function& function, Model& into) {
  Function copy = function;
  copy.body = into.add_root_graph(function.body->opset);
  Cloner cloner(into);
  for (const Value input : function.body->inputs) cloner.bind(input, into.add_input(copy.body, input->name));
  const std::vector<Value> outputs = cloner.copy(function.body, copy.body->results);
  for (size_t slot = 0; slot < outputs.size(); ++slot)
    Model::add_graph_output(copy.body, outputs[slot], function.body->output_info[slot]);
  return copy;
}

}  // namespace

PieceCutter::PieceCutter(const Model& model, int64_t piece_size)
    : model_(model), piece_size_(piece_size), is_weight_(model.value_count()) {
  for (const Graph graph : graphs_within(model.graph)) {
    for (const Value value : live_initializers(graph))
      is_weight_[value->id] = value->origin == Origin::Initializer || !graph->owner;
    for (const Node node : graph.nodes()) {
      for (const Value output : node.outputs()) {
        if (output) is_weight_[output->id] = makes_weights(node);
      }
    }
  }
}

bool PieceCutter::makes_weights(Node node) const {
  return !draws(node) && node.subgraphs().empty() &&
         std::ranges::all_of(node.inputs(), [&](Value input) { return !input || is_weight(input); });
}

std::vector<Value> PieceCutter::weights_behind(std::vector<Value> values) const {
  std::vector<Value> weights;
  std::unordered_set<uint32_t> seen;
  while (!values.empty()) {
    const Value value = values.back();
    values.pop_back();
    if (!value || !is_weight(value) || !seen.insert(value->id).second) continue;
    weights.push_back(value);
    if (const Node maker = value.producer()) values.insert(values.end(), maker.inputs().begin(), maker.inputs().end());
  }
  std::ranges::sort(weights, {}, [](Value value) {
    return std::tuple(value->graph->depth, value.producer() ? value.producer()->position + 1 : 0, value->id);
  });
  return weights;
}

int64_t PieceCutter::size_of(Node node, const IsWatched& is_watched) const {
  int64_t size = kNodeBytes;
  for (const Value weight : weights_behind(values_read_by(node))) size = saturating_add(size, estimated_bytes(weight));
  for (const Value output : node.outputs()) {
    if (output && is_watched(output))
      size = saturating_add(size, saturating_mul(estimated_bytes(output), kCopiesOfResult));
  }
  return size;
}

std::vector<ModelPiece> PieceCutter::cut(Graph graph, const IsWatched& is_watched) const {
  std::vector<Node> nodes = graph.nodes();
  std::erase_if(nodes, [&](Node node) { return makes_weights(node); });
  std::unordered_map<uint32_t, size_t> last_reads;
  for (size_t place = 0; place < nodes.size(); ++place) {
    for (const Value value : values_read_by(nodes[place])) {
      if (value) last_reads[value->id] = place;
    }
  }
  const std::vector<bool> can_cut = possible_cuts(nodes, last_reads);
  const auto holds_watched = [&](Node owner) {
    return std::ranges::any_of(owner.subgraphs(), [&](Graph inner) {
      return std::ranges::any_of(nodes_within(inner),
                                 [&](Node node) { return node.output() && is_watched(node.output()); });
    });
  };
  const auto hand_out_weights = [&](const std::vector<Value>& values, ModelPiece& piece) {
    for (const Value value : values) {
      if (value && is_weight(value) && std::ranges::count(piece.results, value) == 0) piece.results.push_back(value);
    }
  };

  std::vector<ModelPiece> pieces(1);
  std::vector<size_t> piece_at(nodes.size());
  int64_t filled = 0;
  for (size_t place = 0; place < nodes.size(); ++place) {
    const Node node = nodes[place];
    const int64_t size = size_of(node, is_watched);
    const bool is_large_if = node.is(Op::If) && size > piece_size_;
    const bool may_open = node.is(Op::Loop) || (node.is(Op::If) && can_cut[place + 1]);
    const bool opens = may_open && can_cut[place] && has_plain_interface(node) && (is_large_if || holds_watched(node));
    if (opens) {
      pieces.back().opened = node;
      hand_out_weights(node.inputs(), pieces.back());
    }
    if (opens || (can_cut[place] && filled > 0 && size > piece_size_ - filled)) {
      pieces.emplace_back();
      filled = 0;
    }
    // What an opened node reads is thereby a result of its piece, and lasts until the next has run.
    piece_at[place] = pieces.size() - 1;
    if (opens && node.is(Op::If)) continue;
    pieces.back().nodes.push_back(node);
    filled = saturating_add(filled, size);
  }
  hand_out_weights(graph.outputs(), pieces.back());

  for (size_t place = 0; place < nodes.size(); ++place) {
    const size_t own = piece_at[place];
    const bool is_run_by_us = own > 0 && pieces[own - 1].opened == nodes[place] && nodes[place].is(Op::If);
    for (const Value output : nodes[place].outputs()) {
      if (!output) continue;
      const size_t last = last_reads.contains(output->id) ? piece_at[last_reads.at(output->id)] : own;
      const bool leaves = std::ranges::count(output->uses, graph->results, &Use::node) > 0;
      const bool is_shown = is_watched(output) && can_pass_between_pieces(output);
      if (!is_run_by_us && (leaves || is_shown || last > own)) pieces[own].results.push_back(output);
      if (!leaves && (is_run_by_us || is_shown || last > own)) pieces[last].spent.push_back(output);
    }
  }
  return pieces;
}

PieceCutter::Extract PieceCutter::extract(const ModelPiece& piece,
                                          const std::function<ElementType(Value)>& type_of_input) const {
  std::vector<Value> read = piece.results;
  std::unordered_set<uint32_t> known;
  for (const Node node : piece.nodes) {
    for (const Value value : values_read_by(node)) {
      if (value && encloses(value->graph, node->graph)) read.push_back(value);
    }
    for (const Value output : node.outputs()) {
      if (output) known.insert(output->id);
    }
  }

  Extract extract;
  Model& model = extract.model;
  model.ir_version = model_.ir_version;
  model.opsets = model_.opsets;
  const Graph main = model.graph = model.add_root_graph(model_.graph->opset);
  main->name = "piece";
  for (const Function& function : model_.functions) model.functions.push_back(copy_of_function(function, model));
  Cloner cloner(model);
  const auto add_input = [&](Value value) {
    const Value input = model.add_input(main, value->name);
    const bool is_declared = value->origin == Origin::Input && !value->graph->owner && value->declared;
    input->declared.emplace(is_declared ? *value->declared : Declaration{TypeKind::Tensor, type_of_input(value)});
    input->declared->dims.reset();  // They may be those of the analysis.
    extract.inputs.push_back(value);
    cloner.bind(value, input);
    return input;
  };
  for (const Value weight : weights_behind(read)) {
    if (const Node maker = weight.producer()) {
      if (cloner.copy_of(weight) == weight) cloner.copy_node(maker, main->results);
      continue;
    }
    const bool is_default = weight->origin == Origin::Input;
    const Value copy =
        is_default ? main->initializers.emplace_back(add_input(weight)) : model.add_initializer(main, weight->name, {});
    copy->stored = weight->stored;
    copy->stored_sparse = weight->stored_sparse;
    cloner.bind(weight, copy);
  }
  for (const Value value : read) {
    if (!is_weight(value) && known.insert(value->id).second) add_input(value);
  }
  for (const Node node : piece.nodes) cloner.copy_node(node, main->results);
  for (const Value result : piece.results) {
    const bool is_typed = result->type.element != ElementType::Undefined && result->type.kind != TypeKind::Other;
    Model::add_graph_output(
        main, cloner.copy_of(result),
        {result->name, is_typed ? Declaration{result->type.kind, result->type.element} : Declaration()});
  }
  make_writable(model);
  return extract;
}

}  // namespace onnxtrim
