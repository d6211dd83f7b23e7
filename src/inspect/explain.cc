#include "inspect/explain.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <functional>
#include <map>
#include <set>
#include <tuple>
#include <unordered_set>

#include "base/printable.h"
#include "inspect/wording.h"
#include "ir/describe.h"
#include "ir/writable.h"
#include "ops/operands.h"
#include "ops/traits.h"
#include "rewrite/driver.h"
#include "rewrite/size_budget.h"
#include "rules/catalogue.h"
#include "symbolic/algebra.h"

namespace onnxtrim {
namespace {

using Nodes = std::vector<Node>;

// "Conv node 'stem' and 3 more"
std::string some(Node first, size_t count) {
  return count == 1 ? describe(first) : fmt::format("{} and {} more", describe(first), count - 1);
}

std::string_view verb_ending(size_t subjects) { return subjects == 1 ? "s" : ""; }

std::optional<int64_t> result_bytes(Node node) {
  int64_t bytes = 0;
  for (const Value output : node.outputs()) {
    if (!output) continue;
    const auto dims = output.static_dims();
    const auto count = dims ? checked_element_count(*dims) : std::nullopt;
    if (!count) return std::nullopt;
    bytes = saturating_add(bytes, packed_size(output.element_type(), *count));
  }
  return bytes;
}

class Explainer {
 public:
  Explainer(const Model& model, const OriginalInputs& inputs, const Options& options, const Target& target)
      : model_(model),
        inputs_(inputs),
        options_(options),
        target_(target),
        limit_(SizeBudget(model, options).largest_tensor()) {
    nodes_ = nodes_within(model);
    for (const Graph graph : graphs_within(model)) {
      for (const Value output : graph.outputs()) {
        if (output && output->graph == graph) graph_outputs_.insert(output->id);
      }
    }
  }

  std::vector<Obstacle> run(std::span<const RuleRefusal> refusals) {
    explain_shape_arithmetic();
    explain_constants();
    explain_unknown_operators();
    explain_refusals(refusals);
    std::ranges::stable_sort(found_, std::greater(), &Obstacle::nodes);
    return std::move(found_);
  }

 private:
  template <class... Args>
  void add(size_t nodes, fmt::format_string<Args...> format, Args&&... args) {
    found_.push_back({static_cast<int64_t>(nodes), printable(fmt::format(format, std::forward<Args>(args)...))});
  }

  // The remedy's clauses end the sentence.
  void advise(size_t nodes, std::string text, Remedy remedy) {
    for (const std::string& clause : remedy.clauses) text += "; " + clause;
    add(nodes, "{}.", text);
    std::ranges::transform(remedy.add, std::back_inserter(found_.back().add), printable);
    found_.back().drop = std::move(remedy.drop);
  }

  Remedy turning_on(std::string_view step) const {
    return how_to_turn_on(*std::ranges::find(driver_rules(), step, &Rule::name), options_, target_);
  }

  // The option also lifts the limit on the total. It must not lower the one on a single tensor.
  void raise_limit(int64_t bytes, Remedy& remedy) const {
    constexpr int64_t kKibibyte = 1024;
    const int64_t kibibytes = ((std::max(bytes, limit_) - 1) / kKibibyte) + 1;
    const std::string size =
        kibibytes % kKibibyte == 0 ? fmt::format("{}MB", kibibytes / kKibibyte) : fmt::format("{}KB", kibibytes);
    remedy.add.insert(remedy.add.end(), {"--no-large-tensor", size});
    remedy.clauses.push_back(options_.spell("--no-large-tensor " + size) + " raises the limit");
  }

  std::string original_name(const std::string& name) const {
    const auto renaming = std::ranges::find(options_.renamings, name, &Renaming::to);
    return renaming != options_.renamings.end() ? renaming->from : name;
  }

  bool is_original_dim(const std::string& name) const {
    return !name.empty() && name != "?" && std::ranges::any_of(inputs_, [&](const auto& input) {
      return std::ranges::count(input.second, name, &DeclaredDim::name) > 0;
    });
  }

  // An option may have opened the dim, or moved it.
  bool is_open_in_original(const std::string& input, size_t axis) const {
    const auto original = inputs_.find(input);
    if (original == inputs_.end()) return true;
    return axis < original->second.size() && original->second[axis].size <= 0 && !options_.image.is_nhwc;
  }

  // The dims of the inputs that have these symbols, and the options that pin them.
  struct OpenDims {
    std::vector<std::string> names, shapes, phrases;
    bool can_all_be_pinned = true;
  };
  OpenDims open_dims(const std::unordered_set<Dim, DimHash>& symbols) const {
    const auto is_used = [&](Dim symbol) { return symbols.contains(symbol); };
    OpenDims open;
    for (const Value input : model_.graph->inputs) {
      const std::string name = original_name(input->name);
      const std::span declared = declared_dims(input);
      std::vector<std::string> axes, shape(declared.size(), "0");
      for (size_t axis = 0; axis < declared.size(); ++axis) {
        if (std::ranges::none_of(symbols_of(input.dim(static_cast<int64_t>(axis))), is_used)) continue;
        if (!is_original_dim(declared[axis].name)) {
          axes.push_back(std::to_string(axis));
          shape[axis] = "N";
          open.can_all_be_pinned &= is_open_in_original(name, axis);
        } else if (std::ranges::count(open.names, declared[axis].name) == 0) {
          open.names.push_back(declared[axis].name);
        }
      }
      if (axes.empty()) continue;
      open.phrases.push_back(fmt::format("'{}' dim{} {}", name, axes.size() > 1 ? "s" : "", listed(axes)));
      open.shapes.push_back(fmt::format("{}:{}", name, fmt::join(shape, ",")));
    }
    return open;
  }

  void advise_pinning(size_t count, const std::unordered_set<Dim, DimHash>& symbols) {
    OpenDims open = open_dims(symbols);
    Remedy remedy;
    std::vector<std::string> flags;
    if (!open.names.empty()) {
      flags.push_back(options_.spell(remedy.add.emplace_back("--set-dim")));
      for (std::string& name : open.names) remedy.add.push_back(std::exchange(name, "'" + name + "'") + "=N");
      open.phrases.insert(open.phrases.begin(),
                          fmt::format("the dim{} {}", open.names.size() > 1 ? "s" : "", listed(open.names)));
    }
    if (!open.shapes.empty()) {
      flags.push_back(options_.spell(remedy.add.emplace_back("--overwrite-input-shape")));
      std::ranges::copy(open.shapes, std::back_inserter(remedy.add));
    }
    const std::string text = fmt::format("{} compute{} shapes from {}", counted(static_cast<int64_t>(count), "node"),
                                         verb_ending(count), flags.empty() ? "the inputs' dims" : listed(open.phrases));
    if (flags.empty() || !open.can_all_be_pinned) return advise(count, text, {});
    const Remedy folding = turning_on("fold_constants");
    remedy.drop = folding.drop;
    remedy.clauses = {
        fmt::format("pin {} with {}", open.names.size() == 1 && open.shapes.empty() ? "it" : "them", listed(flags))};
    for (const std::string& clause : folding.clauses) remedy.clauses.push_back("that needs folding, and " + clause);
    advise(count, text, std::move(remedy));
  }

  void explain_shape_arithmetic() {
    Nodes from_inputs, from_data;
    std::unordered_set<Dim, DimHash> input_symbols;
    for (const Node node : nodes_) {
      std::vector<Dim> symbols;
      for (const Value output : node.outputs()) {
        if (!output || !output->contents.elements) continue;
        for (const Dim element : *output->contents.elements)
          std::ranges::copy(symbols_of(element), std::back_inserter(symbols));
      }
      const auto is_unproved_size = [](Dim symbol) { return symbol.terms()->vaguest == SymbolKind::Size; };
      const bool measures = reads_only_shape(node) && node.output() && !node.output().is_constant();
      if (!symbols.empty() && std::ranges::all_of(symbols, &Dim::depends_only_on_inputs)) {
        from_inputs.push_back(node);
        input_symbols.insert(symbols.begin(), symbols.end());
      } else if (measures || std::ranges::any_of(symbols, is_unproved_size)) {
        from_data.push_back(node);
      }
    }
    if (!from_inputs.empty()) advise_pinning(from_inputs.size(), input_symbols);
    if (const size_t count = from_data.size(); count > 0) {
      add(count, "{} compute{} shapes that depend on the data or could not be inferred, starting at {}.",
          counted(std::ssize(from_data), "node"), verb_ending(count), describe(from_data[0]));
    }
  }

  // The nodes that read only constants, and still are not folded.
  void explain_constants() {
    const Remedy folding = turning_on("fold_constants");
    Nodes skipped, quantizing, random, too_large, over_total;
    for (const Node node : nodes_) {
      const auto is_given = [](Value input) { return !input || input.is_constant(); };
      const bool computes = !node.is(Op::Constant) && !node.is(Op::Unknown) && !node.is(Op::Identity);
      const bool is_read = std::ranges::any_of(node.outputs(), &Value::is_used);
      const bool is_known = node.output().is_constant();
      if (!computes || !is_read || !node.subgraphs().empty()) continue;
      if (!is_known && !std::ranges::all_of(node.inputs(), is_given)) continue;
      if (has_trait(node.op(), kQuantizes)) {
        quantizing.push_back(node);
      } else if (!is_deterministic(node)) {
        random.push_back(node);
      } else if (result_bytes(node) > limit_) {
        too_large.push_back(node);
      } else if (is_known && !folding.clauses.empty()) {
        skipped.push_back(node);
      } else if (is_known && result_bytes(node) > kNegligibleBytes) {
        over_total.push_back(node);
      }
    }
    const auto add_group = [&](const Nodes& group, std::string_view why, Remedy remedy = {}) {
      if (group.empty()) return;
      advise(group.size(), fmt::format("Not folded: {}. {}", some(group[0], group.size()), why), std::move(remedy));
    };
    add_group(quantizing, "Runtimes read the model's quantization from such nodes");
    add_group(random, "A random result differs from run to run");
    add_group(skipped, "Folding is off", folding);
    for (Nodes* group : {&too_large, &over_total}) {
      if (group->empty()) continue;
      std::ranges::stable_sort(*group, std::greater(), result_bytes);
      const int64_t bytes = *result_bytes(group->front());
      Remedy remedy = folding;
      raise_limit(bytes, remedy);
      add_group(*group,
                fmt::format("{} would store {}, {}", group->size() == 1 ? "It" : "The largest",
                            format_bytes(static_cast<double>(bytes)),
                            group == &too_large ? "more than a fold may" : "and the file may grow no further"),
                std::move(remedy));
    }
  }

  void explain_unknown_operators() {
    std::set<std::pair<std::string_view, std::string_view>> functions;
    for (const Function& function : model_.functions) functions.emplace(function.domain, function.name);
    Nodes calls, plugins;
    std::set<std::string> op_types;
    for (const Node node : nodes_) {
      if (!node.is(Op::Unknown)) continue;
      const bool is_call = functions.contains({node->domain, node.op_type()});
      (is_call ? calls : plugins).push_back(node);
      if (!is_call) op_types.emplace(node.op_type());
    }
    if (!calls.empty()) {
      const std::string text = fmt::format("{} call{} the model's own functions", counted(std::ssize(calls), "node"),
                                           verb_ending(calls.size()));
      advise(calls.size(), text,
             {{"--inline-functions"}, {}, {options_.spell("--inline-functions") + " lets rules see through them"}});
    }
    if (!plugins.empty()) {
      add(plugins.size(), "{} pass{} through untouched, because onnxtrim has no rules for {}.",
          counted(std::ssize(plugins), "node"), plugins.size() == 1 ? "es" : "",
          listed({op_types.begin(), op_types.end()}));
    }
  }

  bool is_graph_output(Value value) const { return value && graph_outputs_.contains(value->id); }

  // The name of the model's output that is, besides the pattern, the only reader of the value.
  std::vector<std::string> droppable_outputs(Value value) const {
    std::vector<std::string> names;
    if (!value) return names;
    for (const Use& use : value->uses) {
      if (use.node != model_.graph->results) continue;
      // A renaming of an output that is dropped would fail.
      const std::string& name = model_.graph->output_info[use.slot].name;
      if (original_name(name) == name) names.push_back(name);
    }
    return names.size() + 1 == value->uses.size() ? names : std::vector<std::string>();
  }

  std::string describe_sharing(const std::vector<const RuleRefusal*>& group, Remedy& remedy) const {
    const RuleRefusal& first = *group[0];
    const Value value = first.shared;
    std::set<std::string> outputs;
    for (const RuleRefusal* refusal : group) {
      for (std::string& name : droppable_outputs(refusal->shared)) outputs.insert(std::move(name));
    }
    if (!outputs.empty()) {
      remedy.add.emplace_back("--unused-output");
      std::ranges::copy(outputs, std::back_inserter(remedy.add));
      remedy.clauses.insert(remedy.clauses.begin(), options_.spell("--unused-output") + " drops it if nobody needs it");
      if (remedy.clauses.size() > 1) remedy.clauses[1].insert(0, "the rule is off too: ");
    }
    const bool is_only_output = is_graph_output(value) && (!outputs.empty() || value->uses.size() == 2);
    return fmt::format(
        "{}: {} and {} stay apart{} because the {}'s result '{}' {}", first.rule->name, describe(value.producer()),
        describe(first.node), group.size() == 1 ? "" : fmt::format(", like {} more,", group.size() - 1),
        value.producer().op_type(), value->name, is_only_output ? "is a graph output" : "has other readers");
  }

  void explain_group(const std::vector<const RuleRefusal*>& group) {
    const RuleRefusal& first = *group[0];
    const std::string_view rule = first.rule->name;
    const std::string nodes = some(first.node, group.size());
    Remedy remedy = how_to_turn_on(*first.rule, options_, target_);
    std::string text;
    if (!first.reason.empty()) {
      // That a rule which nobody asked for would not apply is no news.
      if (!remedy.add.empty()) return;
      text = fmt::format("{} {} {}: {}", rule, first.is_off ? "is off, and would also leave" : "leaves", nodes,
                         first.reason);
      if (!first.spares_next_tool) return advise(group.size(), text, {});
      remedy.add = {"--aggressive"};
      remedy.clauses.push_back(options_.spell("--aggressive") + " accepts that");
    } else if (first.shared) {
      text = describe_sharing(group, remedy);
      if (droppable_outputs(first.shared).empty()) return advise(group.size(), text, {});
    } else if (first.is_off) {
      text = fmt::format("{} would apply to {}", rule, nodes);
    } else {
      text = fmt::format("{} leaves {}", rule, nodes);
    }
    if (first.size_limit > 0) {
      remedy.clauses.emplace_back("its new constants would enlarge the file");
      raise_limit(std::ranges::max(group, {}, &RuleRefusal::size_limit)->size_limit, remedy);
    }
    advise(group.size(), text, std::move(remedy));
  }

  void explain_refusals(std::span<const RuleRefusal> refusals) {
    using Key = std::tuple<std::string_view, std::string_view, bool, bool, bool, bool, bool>;
    std::map<Key, std::vector<const RuleRefusal*>> groups;
    for (const RuleRefusal& refusal : refusals) {
      const Value shared = refusal.shared;
      groups[{refusal.rule->name, refusal.reason, refusal.spares_next_tool, refusal.size_limit > 0,
              static_cast<bool>(shared), is_graph_output(shared), droppable_outputs(shared).empty()}]
          .push_back(&refusal);
    }
    for (const auto& [key, group] : groups) explain_group(group);
  }

  const Model& model_;
  const OriginalInputs& inputs_;
  const Options& options_;
  const Target& target_;
  int64_t limit_;  // On the size of a folded tensor.
  Nodes nodes_;
  std::unordered_set<uint32_t> graph_outputs_;
  std::vector<Obstacle> found_;
};

}  // namespace

OriginalInputs note_inputs(const Model& model) {
  OriginalInputs inputs;
  for (const Value input : model.graph->inputs)
    std::ranges::copy(declared_dims(input), std::back_inserter(inputs[input->name]));
  return inputs;
}

std::vector<Obstacle> find_obstacles(const Model& model, std::span<const RuleRefusal> refusals,
                                     const OriginalInputs& inputs, const Options& options, const Target& target) {
  return Explainer(model, inputs, options, target).run(refusals);
}

std::string format_explanation(const Report& report) {
  auto fired = report.rules_fired;
  std::ranges::stable_sort(fired, std::greater(), [](const auto& entry) { return entry.second; });
  std::string text = fired.empty() ? "No rule fired.\n" : "Rules that fired:\n";
  for (const auto& [rule, count] : fired) text += fmt::format("{:>7}  {}\n", count, rule);
  if (!report.obstacles) return text;
  text += report.obstacles->empty() ? "No rule can simplify what is left.\n" : "What stayed, and why:\n";
  for (const Obstacle& obstacle : *report.obstacles) text += fmt::format("  - {}\n", obstacle.text);
  return text;
}

}  // namespace onnxtrim
