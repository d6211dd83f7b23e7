#include "edit/precision/type_groups.h"

#include <algorithm>
#include <array>
#include <string_view>
#include <utility>

#include "infer/analysis.h"
#include "ir/op_set.h"
#include "ir/writable.h"
#include "onnx/node_schemas.h"
#include "ops/runtime_kernels.h"
#include "ops/traits.h"

namespace onnxtrim {
namespace {

using GroupKind = TypeGroup::Kind;

// ONNX Runtime's own operators in which all floats have one type, which may be float32 or float16.
constexpr auto kGenericContribOps = std::to_array<std::string_view>(
    {"Attention", "BiasGelu", "EmbedLayerNormalization", "FastGelu", "FusedMatMul", "GatherBlockQuantized", "Gelu",
     "GroupQueryAttention", "LayerNormalization", "MatMulNBits", "MultiHeadAttention", "QuickGelu", "RotaryEmbedding",
     "SimplifiedLayerNormalization", "SkipLayerNormalization", "SkipSimplifiedLayerNormalization"});

bool is_generic_contrib_op(Node node) {
  const bool is_runtimes = node->domain == "com.microsoft" || (node->domain.empty() && node.is(Op::Unknown));
  // The statistics that a normalization may give are always float32.
  const bool gives_statistics = node.op_type().ends_with("LayerNormalization") &&
                                !node.op_type().starts_with("Embed") && (node.output(1) || node.output(2));
  return is_runtimes && std::ranges::count(kGenericContribOps, node.op_type()) > 0 && !gives_statistics;
}

bool is_untyped(Value value) { return value && value->type.element == ElementType::Undefined; }

bool is_pinned_down(Value value) {
  return value && (value->stored_sparse || std::ranges::count(value->graph->pins.inputs(), value) > 0);
}

void complete_type(Node node) {
  const Value result = node.output();
  if (!result || result->type.kind != TypeKind::Unknown) return;
  if (node.is(Op::Identity) && node.input(0)) result->type = node.input(0)->type;
  if (const Tensor data = weight_of(result))
    result->type = {TypeKind::Tensor, data.type(), Shape(data.dims().begin(), data.dims().end())};
}

class GroupFinder {
 public:
  explicit GroupFinder(TypeGroups& groups) : groups_(groups) {}

  void visit_model(Graph main) {
    for (const Value input : main->inputs) add({GroupKind::Input, {}, is_pinned_down(input), {}, {input}});
    visit_graph(main);
    for (uint32_t slot = 0; slot < main.outputs().size(); ++slot)
      add({GroupKind::Output, {}, false, {{main->results, slot}}, {}});
  }

 private:
  bool has_old_type(Value value) const { return value && value->type.element == groups_.from; }

  void add(TypeGroup group) {
    const auto reads_untyped = [](const Use& use) { return is_untyped(value_of(use)); };
    group.is_fixed |= std::ranges::any_of(group.reads, reads_untyped) ||
                      std::ranges::any_of(group.results, is_untyped) ||
                      std::ranges::any_of(group.results, is_pinned_down);
    std::erase_if(group.reads, [&](const Use& use) { return !has_old_type(value_of(use)); });
    std::erase_if(group.results, [&](Value result) { return !has_old_type(result); });
    if (!group.reads.empty() || !group.results.empty()) groups_.all.push_back(std::move(group));
  }

  void visit_graph(Graph graph) {
    for (const Value value : live_initializers(graph)) {
      if (value->origin == Origin::Initializer && !weight_of(value)) add({GroupKind::Passage, {}, true, {}, {value}});
    }
    for (const Node node : graph.nodes()) {
      if (node.is(Op::If)) {
        visit_if(node);
      } else if (node.is(Op::Loop) || node.is(Op::Scan)) {
        visit_loop(node);
      } else if (!reads_only_shape(node) && !weight_of(node.output())) {
        visit_node(node);
      }
    }
  }

  void visit_if(Node node) {
    const std::vector<Graph> branches = node.subgraphs();
    for (const Graph branch : branches) visit_graph(branch);
    for (uint32_t slot = 0; slot < node.outputs().size(); ++slot) {
      add({GroupKind::Passage,
           node,
           false,
           {{branches[0]->results, slot}, {branches[1]->results, slot}},
           {node.output(slot)}});
    }
  }

  void visit_loop(Node node) {
    const Graph body = node.subgraphs()[0];
    // A Loop has its count and its condition before the carried values.
    const uint32_t first_input = node.is(Op::Loop) ? 2 : 0, first_result = first_input / 2;
    const auto inputs = static_cast<uint32_t>(node.inputs().size() - first_input);
    const auto carried = static_cast<uint32_t>(inputs - node.int_attribute("num_scan_inputs", 0));
    for (uint32_t index = 0; index < inputs; ++index) {
      TypeGroup group{
          GroupKind::Passage, node, false, {{node, first_input + index}}, {body->inputs[first_input + index]}};
      if (index < carried) {
        group.reads.push_back({body->results, first_result + index});
        group.results.push_back(node.output(index));
      }
      add(std::move(group));
    }
    visit_graph(body);
    for (uint32_t index = carried; index < node.outputs().size(); ++index)
      add({GroupKind::Passage, node, false, {{body->results, first_result + index}}, {node.output(index)}});
  }

  void visit_node(Node node) {
    TypeGroup following{.node = node}, fixed{.node = node, .is_fixed = true};
    const auto is_affected = [&](Value value) { return has_old_type(value); };
    const std::vector<Graph> bodies = node.subgraphs();
    if (bodies.empty() && std::ranges::none_of(node.inputs(), is_affected) &&
        std::ranges::none_of(node.outputs(), is_affected))
      return;
    const bool is_generic = is_generic_contrib_op(node);
    const bool is_known = !node.is(Op::Unknown) && !node.is(Op::Constant) && node->domain.empty() && bodies.empty() &&
                          node.op_type() != "BitCast" && runs_converted(node);
    for (uint32_t slot = 0; slot < node.inputs().size(); ++slot) {
      const bool follows = is_generic || (is_known && (is_untyped(node.input(slot)) || takes_new_type(node, slot)));
      (follows ? following : fixed).reads.push_back({node, slot});
    }
    for (size_t slot = 0; slot < node.outputs().size(); ++slot) {
      const bool follows = is_generic || (is_known && schemas_.gives(node, slot, groups_.to));
      (follows ? following : fixed).results.push_back(node.output(slot));
    }
    for (const Graph body : bodies) {
      add({GroupKind::Passage, node, true, {}, body->inputs});
      visit_graph(body);
      for (uint32_t slot = 0; slot < body.outputs().size(); ++slot) fixed.reads.push_back({body->results, slot});
    }
    add(std::move(fixed));
    add(std::move(following));
  }

  bool takes_new_type(Node node, size_t slot) const {
    // The specification lets a Resize's region be float16, and ONNX Runtime does not.
    const bool is_region = node.is(Op::Resize) && slot == 1 && groups_.to != ElementType::Float;
    return has_old_type(node.input(slot)) && !is_region && schemas_.takes(node, slot, groups_.to);
  }

  // A node that ONNX Runtime runs must still run there.
  bool runs_converted(Node node) const {
    std::vector<ElementType> inputs, outputs;
    for (size_t slot = 0; slot < node.inputs().size(); ++slot)
      inputs.push_back(takes_new_type(node, slot) ? groups_.to : node.input(slot).element_type());
    for (size_t slot = 0; slot < node.outputs().size(); ++slot) {
      const bool changes = has_old_type(node.output(slot)) && schemas_.gives(node, slot, groups_.to);
      outputs.push_back(changes ? groups_.to : node.output(slot).element_type());
    }
    return runtime_runs(node.op_type(), node.opset(), inputs, outputs) || !runtime_runs(node);
  }

  TypeGroups& groups_;
  NodeSchemas schemas_;
};

}  // namespace

Tensor weight_of(Value value) {
  if (!value || value->frozen) return {};
  if (value->origin == Origin::Initializer) return value->stored;
  const Node constant = value.producer(Op::Constant);
  const auto* data = constant.attribute<Tensor>("value");
  if (data != nullptr) return *data;
  return constant ? value.constant() : Tensor();
}

void complete_types(const Model& model) {
  for (const Graph graph : graphs_within(model.graph)) {
    for (const Value value : live_initializers(graph)) {
      if (value->type.kind == TypeKind::Unknown) Analysis::adopt(value);
    }
  }
  std::ranges::for_each(nodes_within(model.graph), complete_type);
}

bool TypeGroup::is_kept_interface(const Options& options) const {
  if (!is_interface()) return false;
  const std::string& name =
      kind == Kind::Input ? results[0]->name : reads[0].node->graph->output_info[reads[0].slot].name;
  const auto is_meant = [&](const IoType& typed) {
    const auto renaming = std::ranges::find(options.renamings, typed.name, &Renaming::from);
    return name == (renaming != options.renamings.end() ? renaming->to : typed.name);
  };
  return options.precision.keeps_io_types || std::ranges::any_of(options.io_types, is_meant);
}

bool TypeGroup::multiplies() const {
  constexpr OpSet kProducts({Op::Attention, Op::ConvTranspose, Op::Einsum, Op::Gemm, Op::MatMul}, kConvolves | kRecurs);
  const std::string_view name = op() == Op::Unknown ? node.op_type() : "";
  return kProducts.contains(op()) || name.ends_with("Attention") || name.find("MatMul") != std::string_view::npos;
}

bool TypeGroup::has_weights() const {
  constexpr int64_t kMostCoefficients = 1024;
  return std::ranges::any_of(reads,
                             [](const Use& use) { return weight_of(value_of(use)).count() > kMostCoefficients; });
}

TypeGroups::TypeGroups(const Model& model, ElementType from, ElementType to)
    : from(from), to(to), places_(model.value_count()) {
  GroupFinder(*this).visit_model(model.graph);
  for (size_t index = 0; index < all.size(); ++index) {
    for (const Value result : all[index].results) {
      places_[result->id].maker = index;
      values.push_back(result);
    }
  }
  for (size_t index = 0; index < all.size(); ++index) {
    for (const Use& use : all[index].reads) {
      const Value value = value_of(use);
      std::vector<size_t>& readers = places_[value->id].readers;
      if (readers.empty() && is_weight(value)) values.push_back(value);
      if (readers.empty() || readers.back() != index) readers.push_back(index);
    }
  }
}

std::vector<size_t> TypeGroups::around(Value value) const {
  std::vector<size_t> groups = readers_of(value);
  if (!is_weight(value)) groups.push_back(maker_of(value));
  return groups;
}

}  // namespace onnxtrim
