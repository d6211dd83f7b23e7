#include "edit/functions.h"

#include <algorithm>
#include <map>
#include <ranges>
#include <set>

#include "base/fail.h"
#include "base/ordering.h"
#include "ir/journal.h"
#include "onnx/calls.h"
#include "onnx/limits.h"
#include "onnx/schemas.h"

namespace onnxtrim {
namespace {

constexpr std::string_view kInlining = "inlining";
constexpr int64_t kMostInlinedNodes = 1'000'000;

size_t index_of(const Function* function, const Model& model) { return function - model.functions.data(); }

// Indices of the functions, each after those that it calls. The reader has ruled out recursion.
std::vector<size_t> callees_first(const Model& model, const Callees& callees) {
  std::vector<std::vector<size_t>> needs;
  for (const Function& function : model.functions) {
    std::vector<size_t>& called = needs.emplace_back();
    for (const Node node : nodes_within(function.body)) {
      if (const Function* callee = callees.of(node)) called.push_back(index_of(callee, model));
    }
  }
  return order_by_needs(needs).order;
}

bool means_the_same(Node node, int64_t version, int64_t other_version) {
  const int since = last_change_of(node->domain, node.op_type(), version);
  return version == other_version ||
         (since > 0 && since == last_change_of(node->domain, node.op_type(), other_version));
}

void set_opset(Graph root, int opset) {
  for (const Graph graph : graphs_within(root)) graph->opset = opset;
}

// A node with very many operands or very long attributes counts as several.
int64_t weight_of(Node node) {
  size_t bytes =
      node->name.size() + std::string_view(node->rest).size() + (64 * (node.inputs().size() + node.outputs().size()));
  for (const Attribute& attribute : node->attributes) {
    std::visit(
        [&]<class T>(const T& value) {
          if constexpr (std::ranges::sized_range<T>) bytes += value.size() * sizeof(typename T::value_type);
        },
        attribute.value);
  }
  return 1 + static_cast<int64_t>(bytes / 1024);
}

class Inliner {
 public:
  Inliner(Model& model, const ShouldCancel& should_cancel)
      : model_(model), callees_(model), should_cancel_(should_cancel), is_admitted_(model.functions.size()) {
    for (const OpsetImport& opset : model.opsets) versions_.emplace(opset.domain, opset.version);
  }

  void run() {
    require_within_limit(inlined_weight());
    queue_calls(nodes_within(model_.graph));
    while (!calls_.empty()) {
      const Node call = calls_.back();
      calls_.pop_back();
      stop_if_cancelled(should_cancel_);
      if (!call->erased) inline_call(call, *callees_.of(call));
    }
  }

 private:
  static void require_within_limit(int64_t nodes) {
    if (nodes <= kMostInlinedNodes) return;
    fail(ErrorKind::InvalidOption, "inlining the functions would add more than {} nodes", kMostInlinedNodes);
  }

  int64_t inlined_weight() const {
    std::vector<int64_t> weights(model_.functions.size());
    const auto weigh = [&](Graph root, bool counts_own_nodes) {
      int64_t total = 0;
      for (const Node node : nodes_within(root)) {
        if (counts_own_nodes) total = saturating_add(total, weight_of(node));
        if (const Function* callee = callees_.of(node))
          total = saturating_add(total, weights[index_of(callee, model_)]);
      }
      return total;
    };
    for (const size_t index : callees_first(model_, callees_))
      weights[index] = weigh(model_.functions[index].body, true);
    return weigh(model_.graph, false);
  }

  void queue_calls(const std::vector<Node>& nodes) {
    std::ranges::copy_if(std::views::reverse(nodes), std::back_inserter(calls_),
                         [&](Node node) { return callees_.of(node) != nullptr; });
  }

  // The model gains the imports that it lacks, and those that it has must mean the same to the body.
  void admit(const Function& function) {
    const auto is_annotated = [](Graph graph) { return !graph->pins.inputs().empty(); };
    if (std::ranges::any_of(graphs_within(function.body), is_annotated))
      fail(ErrorKind::InvalidOption, "function '{}' cannot be inlined: annotations name its values", function.name);
    std::map<std::string_view, int64_t> own;
    for (const OpsetImport& opset : function.opsets) own.emplace(opset.domain, opset.version);
    for (const Node node : nodes_within(function.body)) {
      const auto wanted = own.find(node->domain);
      if (wanted == own.end() || callees_.of(node) != nullptr) continue;
      const auto [imported, is_new] = versions_.emplace(node->domain, wanted->second);
      if (is_new) model_.opsets.push_back({node->domain.str(), wanted->second});
      if (is_new && node->domain.empty()) set_opset(model_.graph, function.body->opset);
      if (means_the_same(node, wanted->second, imported->second)) continue;
      fail(ErrorKind::InvalidOption,
           "function '{}' cannot be inlined: its {} is of opset {}, which may differ from the model's opset {}",
           function.name, node.op_type(), wanted->second, imported->second);
    }
  }

  void inline_call(Node call, const Function& function) {
    const size_t index = index_of(&function, model_);
    if (!is_admitted_[index]) admit(function);
    is_admitted_[index] = true;
    if (call.inputs().size() > function.body->inputs.size())
      fail(ErrorKind::InvalidModel, "function '{}' is called with too many inputs", function.name);
    const Expansion expansion = expand_call(callees_, call, call.inputs(), model_, call);
    for (const Node node : expansion.nodes) {
      // Graphs that are passed as attributes escape the count that was made beforehand.
      require_within_limit(added_ += weight_of(node));
      for (const Graph subgraph : node.subgraphs()) {
        if (subgraph->depth > kDeepestGraph)
          fail(ErrorKind::InvalidOption, "inlining the functions would nest graphs more than {} deep", kDeepestGraph);
        if (std::ranges::count(subgraph.outputs(), Value()) > 0) fail_for_missing_output(function);
      }
    }
    for (const Value output : call.outputs()) {
      if (!output.is_used()) continue;
      const Value result = output->index < expansion.outputs.size() ? expansion.outputs[output->index] : Value();
      if (!result) fail_for_missing_output(function);
      hand_over(output, result, call);
    }
    Model::erase_node(call);
    close_step(model_, kInlining);
    queue_calls(expansion.nodes);
  }

  [[noreturn]] static void fail_for_missing_output(const Function& function) {
    fail(ErrorKind::InvalidModel, "a call of function '{}' needs an output that it does not give", function.name);
  }

  void hand_over(Value output, Value result, Node call) {
    if (output->frozen) {
      result = model_.add_output(model_.add_node(call, Op::Identity, {&result, 1}), 0);
      result->frozen = true;
    }
    if (result->id > output->id && result->producer && std::ranges::count(call.inputs(), result) == 0) {
      result->name = output->name;
      result->declared = output->declared;
    }
    Model::replace_uses(output, result);
  }

  Model& model_;
  Callees callees_;
  const ShouldCancel& should_cancel_;
  std::map<std::string, int64_t> versions_;
  std::vector<bool> is_admitted_;
  std::vector<Node> calls_;
  int64_t added_ = 0;
};

// A function may import another opset than the model only while its operators are the same in both,
// which need not be so for those that rules bring in.
void align_opset(Function& function, int opset, const Callees& callees) {
  const auto import = std::ranges::find(function.opsets, "", &OpsetImport::domain);
  if (import == function.opsets.end() || import->version == opset || opset == 0) return;
  const auto agrees = [&](Node node) {
    return !node->domain.empty() || callees.of(node) != nullptr || means_the_same(node, import->version, opset);
  };
  if (!std::ranges::all_of(nodes_within(function.body), agrees)) return;
  import->version = opset;
  set_opset(function.body, opset);
}

// Rules take an input that is written to be there, so they must not see a node whose input some call omits.
void hide_readers_of_omitted_inputs(Model& model, const Callees& callees) {
  std::set<uint32_t> omitted;
  const auto visit = [&](Graph root) {
    const auto may_be_omitted = [&](Value input) { return input && omitted.contains(input->id); };
    for (const Node node : nodes_within(root)) {
      if (const Function* callee = callees.of(node)) {
        const std::vector<Value>& parameters = callee->body->inputs;
        for (size_t slot = 0; slot < parameters.size(); ++slot) {
          if (!node.input(slot) || may_be_omitted(node.input(slot))) omitted.insert(parameters[slot]->id);
        }
      } else if (std::ranges::any_of(node.inputs(), may_be_omitted)) {
        node->op_type = node.op_type();
        node->op = Op::Unknown;
      }
    }
  };
  visit(model.graph);
  const std::vector<size_t> order = callees_first(model, callees);
  for (const size_t index : std::views::reverse(order)) visit(model.functions[index].body);
}

}  // namespace

void inline_functions(Model& model, const ShouldCancel& should_cancel) {
  if (model.functions.empty()) return;
  Inliner(model, should_cancel).run();
  drop_unused_functions(model);
  close_change(model, kInlining);
}

void prepare_function_bodies(Model& model) {
  if (model.functions.empty()) return;
  const Callees callees(model);
  for (Function& function : model.functions) align_opset(function, model.graph->opset, callees);
  hide_readers_of_omitted_inputs(model, callees);
}

size_t drop_unused_functions(Model& model) {
  if (model.functions.empty() || has_hidden_nodes(model)) return 0;
  const Callees callees(model);
  std::set<uint32_t> called;
  for (std::vector<Graph> pending = {model.graph}; !pending.empty();) {
    const std::vector<Node> nodes = nodes_within(pending.back());
    pending.pop_back();
    for (const Node node : nodes) {
      const Function* callee = callees.of(node);
      if (callee != nullptr && called.insert(callee->body->id).second) pending.push_back(callee->body);
    }
  }
  return std::erase_if(model.functions, [&](const Function& function) { return !called.contains(function.body->id); });
}

size_t drop_unused_opsets(Model& model) {
  const auto is_default = [](const OpsetImport& opset) { return opset.domain.empty(); };
  if ((model.functions.empty() && std::ranges::all_of(model.opsets, is_default)) || has_hidden_nodes(model)) return 0;
  std::set<std::string_view> used = {""};
  for (const Node node : nodes_within(model)) used.insert(node->domain);
  const auto is_unused = [&](const OpsetImport& opset) { return !used.contains(opset.domain); };
  // A model has to import something.
  size_t dropped = std::ranges::all_of(model.opsets, is_unused) ? 0 : std::erase_if(model.opsets, is_unused);
  for (Function& function : model.functions) {
    if (!std::ranges::all_of(function.opsets, is_unused)) dropped += std::erase_if(function.opsets, is_unused);
  }
  return dropped;
}

}  // namespace onnxtrim
