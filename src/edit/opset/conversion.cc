#include "edit/opset/conversion.h"

#include <algorithm>
#include <map>
#include <ranges>
#include <unordered_map>
#include <unordered_set>

#include "base/cancellation.h"
#include "base/fail.h"
#include "base/stage.h"
#include "edit/functions.h"
#include "edit/opset/steps.h"
#include "ir/describe.h"
#include "ir/journal.h"
#include "ir/writable.h"
#include "onnx/calls.h"
#include "onnx/ir_version.h"

namespace onnxtrim {
namespace {

constexpr std::string_view kConverting = "the opset conversion";

using Adaptation = void (*)(OpsetAdapter&);
using StepsByOperator = std::map<std::string_view, std::vector<Adaptation>>;

StepsByOperator steps_between(int from, int to) {
  StepsByOperator steps;
  for (const auto family : {operand_steps, axis_steps, spatial_steps, type_steps, layer_steps, expansion_steps}) {
    for (const OpsetStep& entry : family()) {
      const Adaptation step = to > from ? entry.up : entry.down;
      if (entry.opset != std::max(from, to) || step == nullptr) continue;
      for (const auto name : std::views::split(entry.operators, ' '))
        steps[std::string_view(name.begin(), name.end())].push_back(step);
    }
  }
  return steps;
}

void classify(Node node, int opset) {
  std::string op_type(node.op_type());
  const Op known = find_op(op_type, opset);
  node->op = known != Op::Unknown ? known : Op::Rare;
  node->op_type = known != Op::Unknown ? std::string() : std::move(op_type);
}

class Conversion {
 public:
  Conversion(Model& model, int target, const Options& options)
      : model_(model),
        options_(options),
        target_(target),
        first_new_value_(model.value_count()),
        schemas_(model),
        budget_(model, options),
        analysis_(model, schemas_, options),
        rounding_(model),
        rewriter_(model, analysis_, rounding_, schemas_, worklist_, budget_, options) {}

  void run() {
    const bool goes_up = target_ > model_.graph->opset;
    std::ranges::for_each(graphs_within(model_.graph), [&](Graph graph) { spell_out_copies(graph); });
    original_ops_.resize(model_.node_count());
    for (const Node node : nodes_within(model_.graph)) original_ops_[node->id] = node.op();
    while (model_.graph->opset != target_) move_to(model_.graph->opset + (goes_up ? 1 : -1));
    drop_spare_constants();
    close_change(model_, kConverting);

    std::erase_if(model_.opsets, [](const OpsetImport& opset) { return opset.domain.empty(); });
    model_.opsets.insert(model_.opsets.begin(), {"", target_});
    const int64_t kept = goes_up ? model_.ir_version : std::min(model_.ir_version, lowest_ir_version(model_));
    model_.ir_version =
        std::max({kept, ir_version_for_opset(target_), std::min(model_.ir_version, kFirstIrWithUnlistedWeights)});
  }

 private:
  // The writer adds an Identity for an output that is also something else, and not every opset's takes a sequence.
  void spell_out_copies(Graph graph) {
    std::unordered_set<uint32_t> seen;
    for (size_t slot = 0; slot < graph.outputs().size(); ++slot) {
      const Value value = graph.outputs()[slot];
      const std::string& name = graph->output_info[slot].name;
      if (value->type.kind == TypeKind::Tensor || value->type.kind == TypeKind::Unknown) continue;
      const bool is_first = seen.insert(value->id).second;
      if (value->graph == graph && is_first && (value.producer() || value->name == name)) continue;
      const Node copy = model_.add_node(graph->results, Op::Identity, {&value, 1});
      Model::set_input(graph->results, slot, model_.add_output(copy, 0, name));
      analysis_.update(copy);
    }
  }

  void move_to(int opset) {
    steps_ = steps_between(model_.graph->opset, opset);
    std::vector<Node> pending = nodes_within(model_.graph);
    std::ranges::reverse(pending);
    while (!pending.empty()) {
      const Node node = pending.back();
      pending.pop_back();
      if (node->id % 256 == 0) stop_if_cancelled(options_.should_cancel);
      if (node->erased || !node->domain.empty() ||
          last_change_of("", node.op_type(), node.opset()) == last_change_of("", node.op_type(), opset))
        continue;
      std::ranges::reverse_copy(cross(node, opset), std::back_inserter(pending));
    }
    for (const Graph graph : graphs_within(model_.graph)) graph->opset = opset;
  }

  // Returns the nodes that it has added, which have yet to cross.
  std::vector<Node> cross(Node node, int opset) {
    const auto origin = origins_.find(node->id);
    const bool is_part = origin != origins_.end();
    const std::string subject = is_part ? origin->second : describe(node), op_type(node.op_type());
    const Op original_op = node->id < original_ops_.size() ? original_ops_[node->id] : node.op();
    OpsetAdapter adapter(model_, rewriter_, analysis_, history_, node, opset, original_op);
    try {
      take_steps(adapter);
    } catch (const AdapterRefusal& refusal) {
      if (!fold(adapter)) {
        fail(ErrorKind::InvalidOption, "cannot convert {} to opset {}: {}{}. The {} opset that works is {}", subject,
             target_, is_part ? fmt::format("its replacement needs {}, and ", op_type) : "", refusal.what(),
             opset < node.opset() ? "lowest" : "highest", node.opset());
      }
    }
    std::vector<Node> added = adapter.finish();
    rewriter_.verify_after("an opset step");
    close_step(model_, kConverting);
    for (const Node part : added) origins_.emplace(part->id, subject);
    return added;
  }

  void take_steps(OpsetAdapter& adapter) {
    const Node node = adapter.node;
    const int opset = adapter.destination();
    const auto steps = steps_.find(node.op_type());
    if (node.opset() < kOldestOpset) {
      fail(ErrorKind::InvalidOption, "cannot convert {}: its form is from before opset {}", describe(node),
           kOldestOpset);
    }
    if (!is_standard_op("", node.op_type(), node.opset())) {
      // ONNX Runtime had this one in the default domain before it was standard, with the same meaning.
      OpsetAdapter::require(node.op_type() == "LayerNormalization",
                            "it is a plugin, and would be taken for the standard operator");
      if (const auto schema_mismatch = adapter.schema_mismatch()) OpsetAdapter::refuse(*schema_mismatch);
      return;
    }
    if (steps != steps_.end()) {
      OpsetAdapter::require(!node.is(Op::Unknown), "it does not fit its own opset's schema, or is assigned to devices");
      for (const Adaptation step : steps->second) {
        step(adapter);
        if (adapter.is_replaced()) return;
      }
    }
    if (const auto schema_mismatch = adapter.schema_mismatch()) OpsetAdapter::refuse(*schema_mismatch);
    if (!node.is(Op::Unknown)) classify(node, opset);
  }

  // A node that cannot cross need not, if nothing reads it or its results are known.
  bool fold(OpsetAdapter& adapter) {
    const Node node = adapter.node;
    const auto is_storable = [&](Value output) {
      return !output.is_used() || (output.is_constant() && (node.is(Op::Constant) ||
                                                            output.constant().byte_size() <= budget_.largest_tensor()));
    };
    if (node.outputs().empty() || !std::ranges::all_of(node.outputs(), is_storable)) return false;
    rewriter_.begin(node);
    Values constants;
    for (const Value output : node.outputs())
      constants.push_back(output.is_used() ? rewriter_.constant(output.constant()) : Value());
    adapter.replace(constants);
    return true;
  }

  void drop_spare_constants() {
    for (const Graph graph : graphs_within(model_.graph)) {
      for (const Value value : live_initializers(graph)) {
        if (value->id >= first_new_value_) rewriter_.release(value);
      }
    }
  }

  Model& model_;
  const Options& options_;
  int target_;
  size_t first_new_value_;
  Schemas schemas_;
  SchemaHistory history_;
  SizeBudget budget_;
  Analysis analysis_;
  Worklist worklist_;       // The rewriter fills it, and nothing reads it.
  RoundingGuard rounding_;  // It surveys nothing, as a conversion is no rule that rounds.
  Rewriter rewriter_;
  StepsByOperator steps_;
  std::vector<Op> original_ops_;                       // It is indexed by the id of a node.
  std::unordered_map<uint32_t, std::string> origins_;  // Each new node has the description of its source.
};

}  // namespace

std::optional<int> prepare_opset_conversion(Model& model, const Options& options) {
  if (!options.target_opset) return std::nullopt;
  const int64_t target = *options.target_opset == kLatestOpset ? kNewestOpset : *options.target_opset;
  if (target < kOldestOpset || target > kNewestOpset) {
    fail(ErrorKind::InvalidOption, "the target opset must be from {} to {}, not {}", kOldestOpset, kNewestOpset,
         target);
  }
  if (target == model.graph->opset) return std::nullopt;
  if (has_hidden_nodes(model))
    fail(ErrorKind::InvalidOption, "cannot convert the graphs in a model's training steps or its functions' defaults");
  inline_functions(model, options.should_cancel);
  if (model.graph->opset > kNewestOpset) {
    fail(ErrorKind::InvalidOption, "cannot convert from opset {}: the newest that onnxtrim knows is {}",
         model.graph->opset, kNewestOpset);
  }
  return static_cast<int>(target);
}

void convert_opset(Model& model, int target, const Options& options, const std::function<void()>& on_analysis) {
  const Stage stage(options.profiler, "ConvertOpset");
  Conversion conversion(model, target, options);
  if (on_analysis) on_analysis();
  conversion.run();
}

}  // namespace onnxtrim
