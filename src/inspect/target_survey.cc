#include "inspect/target_survey.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <unordered_set>

#include "base/cancellation.h"
#include "base/fail.h"
#include "inspect/wording.h"
#include "ir/liveness.h"
#include "ops/traits.h"
#include "rules/catalogue.h"
#include "target/choice.h"

namespace onnxtrim {
namespace {

using Nodes = std::vector<Node>;

// An input that only steers the model has no more elements than this.
constexpr int64_t kLargestSwitch = 16;

std::string label_of(Node node) { return node->name.empty() && node.output() ? node.output()->name : node->name; }

std::string quoted(std::vector<std::string> names, size_t most = 6) {
  for (std::string& name : names) name = fmt::format("'{}'", name);
  return listed(std::move(names), most);
}

std::vector<std::string> value_names(const Values& values) {
  std::vector<std::string> names;
  for (const Value value : values) names.push_back(value->name);
  return names;
}

bool is_dynamic(Value value) { return value && value->type.kind == TypeKind::Tensor && !value.static_dims(); }

bool is_switch(Value input) {
  const auto dims = input.static_dims();
  return dims && checked_element_count(*dims).value_or(kInt64Max) <= kLargestSwitch;
}

std::string remedy_by_options(const Rewriter& rw, Node node, std::span<const Rule* const> chain) {
  const Options& options = rw.options();
  const bool is_fragile = std::ranges::any_of(node.outputs(), [&](Value out) { return out && !rw.may_round(out); });
  std::vector<std::string> names, changes;
  for (const Rule* rule : chain) {
    Options naming = options;
    naming.extra_rules.emplace_back(rule->name);
    if (const std::string obstacle = why_lowering_is_off(*rule, naming, rw.target()); !obstacle.empty())
      return fmt::format("{} would lower it, but {}.", rule->name, obstacle);
    const bool is_off = !why_lowering_is_off(*rule, options, rw.target()).empty();
    // A target skips a lowering because its converter goes wrong on the result, so naming it is no remedy.
    if (is_off && std::ranges::count(rw.target().skipped_rules, rule->name) > 0)
      return fmt::format("{} would lower it, but the target skips that rule.", rule->name);
    const bool is_guarded = is_fragile && (rule->flags & kRounds) != 0;
    if ((!is_off && !is_guarded) || std::ranges::count(names, rule->name) > 0) continue;
    names.emplace_back(rule->name);
    if ((rule->flags & kApproximates) != 0) changes.emplace_back(rule->summary);
  }
  if (names.empty()) return {};
  const std::string flag = options.spell(fmt::format("--enable-optimization {}", fmt::join(names, " ")));
  if (!changes.empty()) return fmt::format("{} lowers it, which is not exact: {}.", flag, fmt::join(changes, "; "));
  return fmt::format("{} lowers it{}.", flag, is_fragile ? ", at the risk of another result near a jump" : "");
}

class Survey {
 public:
  Survey(const Model& model, const Target& target, const Options& options, const Hindrances* hindrances,
         const CutPoints& cut_points)
      : model_(model),
        target_(target),
        demanded_(demanded_limits(options)),
        options_(options),
        hindrances_(hindrances),
        cut_points_(cut_points) {}

  std::vector<Refusal> run() {
    look_at_opset();
    if (target_.needs_static_shapes) look_at_inputs();
    for (const Node node : nodes_within(model_)) look_at(node);
    for (const Group& group : groups_) {
      Refusal& refusal = found_.emplace_back(group.refusal);
      for (const Node node : group.nodes) refusal.nodes.push_back(printable(label_of(node)));
      if (hindrances_ != nullptr) refusal.remedy = printable(remedy_for(group));
    }
    return std::move(found_);
  }

 private:
  struct Group {
    Refusal refusal;
    Hindrance hindrance;
    Nodes nodes;
  };

  // The model's inputs that a value follows from.
  struct Sources {
    Values inputs;
    bool reads_sizes = false;
  };

  void add_for_model(const std::string& reason, const std::string& remedy) {
    found_.push_back({.reason = printable(reason), .remedy = hindrances_ != nullptr ? printable(remedy) : ""});
  }

  void look_at_opset() {
    const int opset = model_.graph->opset;
    if (opset <= target_.max_opset.value_or(opset)) return;
    add_for_model(fmt::format("it has opset {}, and the limit is {}", opset, *target_.max_opset),
                  "Export it at a lower opset, or cut off the node that cannot be converted.");
  }

  void look_at_inputs() {
    if (const std::string dims = dynamic_dims(); !dims.empty())
      add_for_model(fmt::format("its shapes are not static in {}", dims), fmt::format("Pin them with {}.", pinning()));
  }

  // As in "'images' dims 2 and 3".
  std::string dynamic_dims() const {
    std::vector<std::string> inputs;
    for (const Value input : model_.graph->inputs) {
      if (!is_dynamic(input)) continue;
      std::vector<std::string> axes;
      for (int64_t axis = 0; axis < input.rank(); ++axis) {
        if (!input.dim(axis).constant()) axes.push_back(std::to_string(axis));
      }
      inputs.push_back(axes.empty()
                           ? fmt::format("'{}'", input->name)
                           : fmt::format("'{}' dim{} {}", input->name, axes.size() > 1 ? "s" : "", listed(axes)));
    }
    return inputs.empty() ? "" : listed(inputs);
  }

  std::string pinning() const {
    return fmt::format("{} or {}", options_.spell("--overwrite-input-shape"), options_.spell("--set-dim"));
  }

  std::string reason_against(Node node) const {
    if (Breach breach = find_breach(target_, node)) return std::move(breach.reason);
    const auto is_settled = [](Value input) { return !input || input.static_dims(); };
    const bool makes_dynamic =
        std::ranges::any_of(node.outputs(), is_dynamic) && std::ranges::all_of(node.inputs(), is_settled);
    // What a plugin or a subgraph gives may well be static.
    const bool is_understood = !node.is(Op::Unknown) && node.subgraphs().empty();
    return target_.needs_static_shapes && makes_dynamic && is_understood ? "the shape of its result is not static" : "";
  }

  void look_at(Node node) {
    const std::string reason = reason_against(node);
    if (reason.empty()) return;
    const bool is_hindered = hindrances_ != nullptr && hindrances_->contains(node->id);
    const Hindrance hindrance = is_hindered ? hindrances_->at(node->id) : Hindrance();
    const std::string op_type =
        fmt::format("{}{}{}", node->domain.str(), node->domain.empty() ? "" : ".", node.op_type());
    const auto [place, is_new] =
        places_.try_emplace({op_type, reason, hindrance.reason, hindrance.remedy}, groups_.size());
    if (is_new) groups_.push_back({{.op_type = printable(op_type), .reason = printable(reason)}, hindrance});
    Group& group = groups_[place->second];
    group.nodes.push_back(node);
    group.refusal.is_demanded |= static_cast<bool>(find_breach(demanded_, node));
  }

  Sources sources_of(Values pending) const {
    Sources sources;
    std::unordered_set<uint32_t> seen;
    while (!pending.empty()) {
      const Value value = pending.back();
      pending.pop_back();
      if (!value || value.is_constant() || !seen.insert(value->id).second) continue;
      if (const Node node = value.producer(); !node) {
        if (value->origin == Origin::Input) sources.inputs.push_back(value);
      } else if (reads_only_shape(node)) {
        sources.reads_sizes = true;
      } else {
        std::ranges::copy(values_read_by(node), std::back_inserter(pending));
      }
    }
    return sources;
  }

  bool follows_from_sizes(const Nodes& nodes) const {
    Values results;
    for (const Node node : nodes) results.push_back(node.output());
    const Sources sources = sources_of(results);
    return sources.reads_sizes && sources.inputs.empty();
  }

  // Tells how the condition of an If, or the trip count of a Loop, becomes a constant.
  std::string remedy_for_control(const Nodes& nodes) const {
    Values conditions;
    for (const Node node : nodes) conditions.push_back(node.input(0));
    const Sources sources = sources_of(conditions);
    const auto can_be_set = [&](Value input) { return input->graph == model_.graph && is_switch(input); };
    if (!std::ranges::all_of(sources.inputs, can_be_set)) return {};
    std::vector<std::string> steps;
    if (!sources.inputs.empty())
      steps.push_back(
          fmt::format("Fix {} with {}", quoted(value_names(sources.inputs)), options_.spell("--set-input")));
    if (const std::string dims = dynamic_dims(); sources.reads_sizes && !dims.empty())
      steps.push_back(fmt::format("{} {} with {}", steps.empty() ? "Pin" : "pin", dims, pinning()));
    return steps.empty() ? "" : fmt::format("{}, which decides it.", fmt::join(steps, " and "));
  }

  // A cut is made in the original, so a tensor that the run has made or moved gives way to the next ones beyond it.
  template <class Beyond>
  Values nearest_of_original(Values pending, const Beyond& beyond) const {
    Values found;
    std::unordered_set<uint32_t> seen;
    for (size_t next = 0; next < pending.size(); ++next) {
      const Value value = pending[next];
      const bool is_computed = value && value.producer() && value->graph == model_.graph && !value.is_constant();
      if (!is_computed || !seen.insert(value->id).second) continue;
      if (cut_points_.contains(value->name)) {
        found.push_back(value);
      } else {
        std::ranges::copy(beyond(value), std::back_inserter(pending));
      }
    }
    return found;
  }

  // Only tensors of the main graph can be cut at.
  std::string remedy_by_cutting(const Nodes& nodes) const {
    const auto outermost = [](Node node) {
      while (node->graph->owner) node = node->graph->owner;
      return node;
    };
    const Node first = outermost(nodes.front()), last = outermost(nodes.back());
    if (first->graph != model_.graph || last->graph != model_.graph) return {};
    const auto is_read_by_node = [](const Use& use) { return !use.node.is(Op::Boundary); };
    const auto earlier = [](Value value) { return values_read_by(value.producer()); };
    const auto later = [&](Value value) {
      Values results;
      for (const Use& use : value->uses) std::ranges::copy(outermost(use.node).outputs(), std::back_inserter(results));
      return results;
    };
    const Values before = nearest_of_original(values_read_by(first), earlier);
    Values after = nearest_of_original({last.outputs().begin(), last.outputs().end()}, later);
    std::erase_if(after, [&](Value value) { return std::ranges::none_of(value->uses, is_read_by_node); });
    std::vector<std::string> cuts;
    if (!before.empty())
      cuts.push_back(fmt::format("end at {} with {}", quoted(value_names(before)), options_.spell("--outputs")));
    if (!after.empty())
      cuts.push_back(fmt::format("start at {} with {}", quoted(value_names(after)), options_.spell("--inputs")));
    return cuts.empty() ? "" : fmt::format("The model can {}.", fmt::join(cuts, ", or "));
  }

  // No lowering changes the types that the caller sees.
  bool wants_int32_io(Node node) const {
    const auto is_wide_end = [&](Value value) {
      return value.element_type() == ElementType::Int64 && value->graph == model_.graph &&
             (value->origin == Origin::Input || is_graph_output(value));
    };
    const bool has_only_int32 = !target_.has(ElementType::Int64) && target_.has(ElementType::Int32);
    return has_only_int32 && find_breach(target_, node).limit == Limit::Type &&
           (std::ranges::any_of(node.inputs(), is_wide_end) || std::ranges::any_of(node.outputs(), is_wide_end));
  }

  std::string remedy_for(const Group& group) const {
    const Node first = group.nodes.front();
    if (wants_int32_io(first))
      return fmt::format("{} makes the model's int64 inputs and outputs int32.", options_.spell("--int32-io"));
    if (!group.hindrance.remedy.empty()) return group.hindrance.remedy;
    if (first.is(Op::If) || first.is(Op::Loop)) {
      if (std::string remedy = remedy_for_control(group.nodes); !remedy.empty()) return remedy;
    }
    const std::string dims = dynamic_dims();
    if (!dims.empty() && follows_from_sizes(group.nodes))
      return fmt::format("It follows from sizes, so pin {} with {}.", dims, pinning());
    const bool has_reason = !group.hindrance.reason.empty();
    std::string remedy =
        has_reason ? fmt::format("It is not lowered because {}.", group.hindrance.reason) : "No lowering applies.";
    // This is how a lowering says that it needs sizes.
    if (!dims.empty() && group.hindrance.reason.ends_with("not fixed"))
      remedy += fmt::format(" Pinning {} with {} may help.", dims, pinning());
    const std::string cut = remedy_by_cutting(group.nodes);
    return cut.empty() ? remedy : remedy + ' ' + cut;
  }

  const Model& model_;
  const Target& target_;
  Target demanded_;
  const Options& options_;
  const Hindrances* hindrances_;
  const CutPoints& cut_points_;
  std::vector<Group> groups_;  // In the order of their first nodes.
  std::map<std::array<std::string, 4>, size_t> places_;
  std::vector<Refusal> found_;
};

std::string sentences_of(const Refusal& refusal) {
  constexpr size_t kMostNamed = 3;
  const std::string subject = refusal.nodes.empty()
                                  ? "the model"
                                  : fmt::format("{} node{} {}", refusal.op_type, refusal.nodes.size() > 1 ? "s" : "",
                                                quoted(refusal.nodes, kMostNamed));
  return fmt::format("{}: {}.{}{}", subject, refusal.reason, refusal.remedy.empty() ? "" : " ", refusal.remedy);
}

std::string section(std::string_view title, const std::vector<Refusal>& refusals) {
  std::string text = fmt::format("{}:\n", title);
  for (const Refusal& refusal : refusals) text += fmt::format("  - {}\n", sentences_of(refusal));
  return text;
}

}  // namespace

Hindrances find_hindrances(Rewriter& rw, Lowering& lowering) {
  Hindrances hindrances;
  const std::vector<const Rule*> every = all_lowerings();
  for (const Node node : nodes_within(rw.model())) {
    if (node->id % 256 == 0) stop_if_cancelled(rw.options().should_cancel);
    if (!lowering.is_to_be_lowered(node)) continue;
    const Lowering::Diagnosis diagnosis = lowering.diagnose(rw, node, every);
    hindrances[node->id] = {diagnosis.reason, remedy_by_options(rw, node, diagnosis.chain)};
  }
  return hindrances;
}

CutPoints note_cut_points(const Model& original) {
  CutPoints names;
  for (const Node node : original.graph.nodes()) {
    for (const Value output : node.outputs()) {
      if (output) names.insert(output->name);
    }
  }
  return names;
}

std::vector<Refusal> survey(const Model& model, const Target& target, const Options& options,
                            const Hindrances* hindrances, const CutPoints& cut_points) {
  return Survey(model, target, options, hindrances, cut_points).run();
}

void require_demands_met(const TargetReport& report) {
  const auto first = std::ranges::find_if(report.remaining, &Refusal::is_demanded);
  if (first == report.remaining.end()) return;
  const auto others = std::ranges::count_if(report.remaining, &Refusal::is_demanded) - 1;
  fail(ErrorKind::InvalidOption, "cannot lower {}{}", sentences_of(*first),
       others == 0 ? "" : fmt::format(" `onnxtrim info` lists {} more.", others));
}

std::string format_remaining(const TargetReport& report) {
  if (report.remaining.empty()) return {};
  return section(fmt::format("The target '{}' is expected to refuse", report.name), report.remaining);
}

std::string format_prediction(const TargetReport& report) {
  std::string text = "\nTarget";
  if (!report.name.empty()) text += fmt::format(" '{}'", report.name);
  if (!report.source.empty()) {
    text += fmt::format(" ({}{}{}; {})", report.source, report.source_version.empty() ? "" : ", ",
                        report.source_version, report.is_tested ? "tested" : "not tested");
  }
  text += '\n';
  if (report.refused.empty() && report.remaining.empty()) return text + "Nothing is known to be refused.\n";
  if (!report.refused.empty()) text += section("Refused as the model is", report.refused);
  if (!report.lowerings.empty()) text += "A run would lower:\n";
  for (const auto& [rule, count] : report.lowerings) text += fmt::format("{:>7}  {}\n", count, rule);
  return text + (report.remaining.empty() ? "After a run, nothing is known to be refused.\n"
                                          : section("Refused after a run", report.remaining));
}

}  // namespace onnxtrim
