#include "rewrite/driver.h"

#include <algorithm>

#include "base/cancellation.h"
#include "base/stage.h"
#include "ir/describe.h"
#include "ir/journal.h"
#include "ir/writable.h"
#include "onnxtrim/extensions.h"
#include "ops/operands.h"
#include "rewrite/lowering.h"
#include "rewrite/rebuild.h"
#include "rewrite/user_rules.h"

namespace onnxtrim {
namespace {

constexpr Rule kFoldConstants = {.name = "fold_constants",
                                 .summary = "a value that constants and known sizes decide -> an initializer",
                                 .flags = kFolds};
constexpr Rule kRebuildShapes = {.name = "rebuild_shape_arithmetic",
                                 .summary = "the exporter's arithmetic on sizes -> the least that its readers need",
                                 .flags = kFolds};
constexpr Rule kExtractConstant = {.name = "extract_constant",
                                   .summary = "Constant -> an initializer",
                                   .onnxsim_names = "extract_constant_to_initializer"};
constexpr Rule kDropNode = {.name = "drop_unread_node",
                            .summary = "a node that nothing reads -> nothing",
                            .onnxsim_names = "eliminate_deadend"};
constexpr Rule kDropInitializer = {.name = "drop_unread_initializer",
                                   .summary = "an initializer that nothing reads -> nothing",
                                   .onnxsim_names = "eliminate_unused_initializer"};
constexpr Rule kMergeNodes = {
    .name = "merge_equal_nodes", .summary = "f(x), f(x) -> f(x)", .onnxsim_names = "eliminate_common_subexpression"};
constexpr Rule kMergeInitializers = {.name = "merge_equal_initializers",
                                     .summary = "initializers with the same bytes -> one",
                                     .onnxsim_names = "eliminate_duplicate_initializer"};
constexpr Rule kMoveConstant = {.name = "move_constant_right", .summary = "c + x -> x + c, for operators that commute"};

// Real models need two or three rounds, and a few changes per node.
constexpr int kMostRounds = 24;
constexpr int kMostSweeps = 24;
constexpr int64_t kChangesPerNode = 24;

bool is_pinned(Node node) {
  return std::ranges::any_of(node.outputs(), [](Value output) { return output && output->frozen; });
}

bool is_all_constant(Node node) {
  return !node.outputs().empty() &&
         std::ranges::all_of(node.outputs(), [](Value output) { return !output || output.is_constant(); });
}

}  // namespace

std::span<const Rule> driver_rules() {
  return kRuleTable<kFoldConstants, kRebuildShapes, kExtractConstant, kDropNode, kDropInitializer, kMergeNodes,
                    kMergeInitializers, kMoveConstant>;
}

const Rule* find_rule(std::span<const Rule* const> rules, std::string_view name) {
  const auto found = std::ranges::find(rules, name, &Rule::name);
  return found != rules.end() ? *found : nullptr;
}

bool may_merge(Node node) {
  // Runtimes want a DequantizeLinear of its own for each reader.
  return !node.is(Op::Constant) && !has_trait(node.op(), kQuantizes) && node.subgraphs().empty() &&
         is_deterministic(node);
}

Driver::Driver(Model& model, std::span<const Rule* const> rules, Lowering* lowering, const Options& options)
    : model_(model),
      options_(options),
      lowering_(lowering),
      schemas_(model),
      budget_(model, options),
      runtime_folder_(model, options),
      fold_constants_(find_rule(rules, kFoldConstants.name)),
      rebuild_shapes_(find_rule(rules, kRebuildShapes.name)),
      extract_constant_(find_rule(rules, kExtractConstant.name)),
      drop_node_(find_rule(rules, kDropNode.name)),
      drop_initializer_(find_rule(rules, kDropInitializer.name)),
      merge_nodes_(find_rule(rules, kMergeNodes.name)),
      merge_initializers_(find_rule(rules, kMergeInitializers.name)),
      move_constant_(find_rule(rules, kMoveConstant.name)),
      most_changes_((static_cast<int64_t>(model.node_count() + model.value_count()) * kChangesPerNode) + 10000) {
  for (const Rule* rule : rules) {
    for (int op = 0; op < kOpCount; ++op) {
      if (rule->roots.contains(static_cast<Op>(op))) rules_by_op_[op].push_back(rule);
    }
  }
  if (options.extensions != nullptr && !options.extensions->rules.empty())
    user_rules_ = std::make_unique<UserRules>(model, options);
}

Driver::~Driver() = default;

void Driver::run(const std::function<void()>& on_first_analysis) {
  close_change(model_, kSomeEdit);
  const int most_rounds = options_.most_rounds.value_or(kMostRounds);
  for (int round = 0;; ++round) {
    round_.reset();
    if (round > 0) model_.empty_dead_values();
    round_ = in_stage(options_.profiler, "InferShapes", [&] { return start_round(); });
    if (round == 0 && on_first_analysis) on_first_analysis();
    gave_up_ = round >= most_rounds || changes_ >= most_changes_;
    if (gave_up_) break;
    const int64_t changes = changes_;
    budget_.forget_refusals();
    run_round(round == 0);
    if (changes_ == changes && lowering_ != nullptr && !std::exchange(is_lowering_, true)) {
      nodes_before_lowering_ = model_.node_count();
      run_round(false);
    }
    if (changes_ == changes) break;
  }
  budget_.record_in(model_);
}

Driver::Round::Round(Model& model, Schemas& schemas, SizeBudget& budget, const Options& options, Lowering* lowering,
                     RoundingGuard known)
    : rounding(std::move(known)),
      analysis(model, schemas, options,
               [this](Value value) {
                 if (!rounding.is_fragile(value)) approximated.push_back(value);
                 return !rounding.is_fragile(value);
               }),
      rewriter(model, analysis, rounding, schemas, worklist, budget, options, lowering) {
  rounding.survey();
  rewriter.keep_weight_packing();
}

// The guard needs types, so only after an analysis can it tell that a fragile constant came from a kernel that rounds
// in its own way. A second analysis leaves that constant to the runtime.
std::unique_ptr<Driver::Round> Driver::start_round() {
  auto round = std::make_unique<Round>(model_, schemas_, budget_, options_, lowering_,
                                       RoundingGuard(model_, !options_.aggressive));
  const auto is_fragile = [&](Value value) { return round->rounding.is_fragile(value); };
  if (std::ranges::none_of(round->approximated, is_fragile)) return round;
  RoundingGuard known = std::move(round->rounding);
  round.reset();
  return std::make_unique<Round>(model_, schemas_, budget_, options_, lowering_, std::move(known));
}

std::vector<std::string> Driver::notes() const {
  std::vector<std::string> notes = runtime_folder_.notes();
  if (user_rules_) std::ranges::move(user_rules_->notes(), std::back_inserter(notes));
  if (gave_up_)
    notes.emplace_back("Rewriting stopped at its limit. The result is valid, but another run may simplify it further.");
  return notes;
}

void Driver::run_round(bool is_first) {
  const Stage stage(options_.profiler, "Optimize");
  round_->rewriter.merge_equal_constants(merge_initializers_ != nullptr);
  if (is_first && user_rules_) give_user_rules_a_head_start();
  phase_ = is_first ? Phase::Early : Phase::Late;
  int64_t changes_at_rebuild = -1;
  for (int sweeps = 0; sweeps < kMostSweeps; ++sweeps) {
    const int64_t changes_before = changes_;
    if (sweeps == 0) tidy_initializers();
    sweep();
    const int64_t changes_of_sweep = changes_;
    if (changes_at_rebuild != changes_) {
      changes_at_rebuild = changes_;
      rebuild_sizes();
    }
    // After any change another round follows, so no sweep is spent here on finding that nothing is left.
    if (phase_ == Phase::Late && changes_ == changes_of_sweep) return;
    if (changes_ == changes_before) phase_ = Phase::Late;
  }
}

// Users write patterns from the model that they see, so those get a chance before ours take their parts.
void Driver::give_user_rules_a_head_start() {
  for (const Node node : nodes_within(model_.graph)) {
    if (node->id % 256 == 0) stop_if_cancelled(options_.should_cancel);
    if (!node->erased) apply_user_rules(node);
  }
}

void Driver::tidy_initializers() {
  for (const Graph graph : graphs_within(model_)) {
    graph->initializers = live_initializers(graph);
    for (const Value value : Values(graph->initializers)) {
      if (value->origin != Origin::Initializer || !may_change(value)) continue;
      if (value.is_used()) {
        if (round_->rewriter.merge_constant(value) != value) count(kMergeInitializers);
      } else if (drop_initializer_ != nullptr) {
        round_->rewriter.release(value);
        count(kDropInitializer);
      }
    }
  }
}

void Driver::sweep() {
  for (const Node node : nodes_within(model_)) round_->worklist.push_back(node);
  drain();
}

void Driver::rebuild_sizes() {
  if (rebuild_shapes_ == nullptr) return;
  for (const Graph root : model_.roots())
    attempt(kRebuildShapes, root->results, [&](Rewriter& rw) { return rebuild_shape_arithmetic(rw, root); });
  drain();
}

void Driver::drain() {
  Round& round = *round_;
  for (int64_t visits = 0; changes_ < most_changes_; ++visits) {
    if (visits % 256 == 0) stop_if_cancelled(options_.should_cancel);
    if (const Node node = round.worklist.pop()) {
      visit(node);
      continue;
    }
    std::erase_if(round.for_runtime,
                  [&](Node node) { return !runtime_folder_.accepts(node, round.analysis, budget_.largest_tensor()); });
    if (round.for_runtime.empty()) return;
    const Stage stage(options_.profiler, "OrtSession");
    for (const Node node : runtime_folder_.evaluate(std::exchange(round.for_runtime, {}))) {
      for (const Value output : node.outputs()) {
        if (output) round.worklist.push_readers(output, true);
      }
      round.worklist.push_front(node);
    }
  }
}

// The subject is described beforehand, as a change may take its name away.
template <class Subject>
bool Driver::may_change(Subject subject) {
  if (changes_ + 1 == most_changes_) change_at_limit_.subject = describe(subject);
  return changes_ < most_changes_;
}

void Driver::count(const Rule& rule) {
  if (++changes_ == most_changes_) change_at_limit_.rule = rule.name;
  ++fired_[rule.name];
  close_step(model_, rule.name);
  round_->rewriter.verify_after(rule.name);
}

template <class Attempt>
bool Driver::attempt(const Rule& rule, Node node, const Attempt& apply) {
  if (!may_change(node)) return false;
  Rewriter& rw = round_->rewriter;
  rw.begin(node);
  const auto start = options_.profiler != nullptr ? Profiler::Clock::now() : Profiler::Clock::time_point();
  const bool changed = apply(rw) == Outcome::Changed;
  if (changed) {
    count(rule);
  } else if (rw.roll_back()) {
    rw.verify_after(rule.name);
  }
  if (options_.profiler != nullptr) options_.profiler->add_attempt(rule.name, Profiler::Clock::now() - start, changed);
  return changed;
}

void Driver::visit(Node node) {
  Round& round = *round_;
  // A node without outputs is there for its effect.
  if (std::ranges::none_of(node.outputs(), &Value::is_used)) {
    if (node.outputs().empty() || drop_node_ == nullptr || !may_change(node)) return;
    round.rewriter.erase(node);
    return count(kDropNode);
  }
  if (round.worklist.take_staleness(node) && round.analysis.update(node)) {
    for (const Value output : node.outputs()) {
      if (output) round.worklist.push_readers(output, true);
    }
  }
  if (user_rules_ && apply_user_rules(node)) return;
  if (is_pinned(node) || (!node.is(Op::Unknown) && apply_rules(node))) return;
  if (is_lowering_) lower(node);
}

// Returns true if the node needs no more attention.
bool Driver::apply_rules(Node node) {
  Round& round = *round_;
  if (merge_with_duplicate(node)) return true;
  if (fold(node)) return true;
  if (fold_constants_ != nullptr && runtime_folder_.accepts(node, round.analysis, budget_.largest_tensor()))
    round.for_runtime.push_back(node);
  move_constant_right(node);
  for (const Rule* rule : rules_by_op_[static_cast<size_t>(node.op())]) {
    if ((rule->flags & kLate) != 0 && phase_ == Phase::Early) continue;
    if (attempt(*rule, node, [&](Rewriter& rw) { return rw.apply(*rule); })) return true;
  }
  return false;
}

void Driver::lower(Node node) {
  if (!lowering_->is_to_be_lowered(node)) return;
  lowering_->try_forms(node, [&](const Rule& rule) {
    const size_t nodes = model_.node_count();
    if (!attempt(rule, node, [&](Rewriter& rw) { return rw.apply(rule); })) return false;
    // One node may become thousands, which then need changes of their own.
    if (node->id < nodes_before_lowering_) {
      const auto added = static_cast<int64_t>(model_.node_count() - nodes);
      most_changes_ = std::min(most_changes_ + (added * kChangesPerNode), callers_limit_);
    }
    return true;
  });
}

// With constants on the right, a rule matches one form. The visit goes on, as nothing about the node's output changes.
void Driver::move_constant_right(Node node) {
  const Value left = node.input(0), right = node.input(1);
  const bool commutes = has_trait(node.op(), kCommutes) && node.inputs().size() == 2;
  if (move_constant_ == nullptr || !commutes || !left.is_constant() || right.is_constant()) return;
  attempt(kMoveConstant, node, [&](Rewriter& rw) {
    // ONNX Runtime folds a constant into the Conv before it only from the right.
    const bool may_be_folded = right.single_use_producer(Op::Conv) && (node.is(Op::Mul) || node.is(Op::Add));
    if (may_be_folded && !rw.may_round(node.output())) return kNoMatch;
    rw.connect_all(node, {right, left});
    return rw.commit();
  });
}

bool Driver::apply_user_rules(Node node) {
  return std::ranges::any_of(user_rules_->active(), [&](UserRules::Active& active) {
    return user_rules_->may_apply(active, node) &&
           attempt(active.rule, node, [&](Rewriter& rw) { return user_rules_->apply(active, rw, node); });
  });
}

bool Driver::merge_with_duplicate(Node node) {
  if (merge_nodes_ == nullptr || !may_merge(node)) return false;
  const Node duplicate = round_->duplicates.find_or_add(node);
  if (!duplicate) return false;
  const bool is_duplicate_later = duplicate->graph == node->graph && duplicate->position > node->position;
  const auto [earlier, later] = is_duplicate_later ? std::pair(node, duplicate) : std::pair(duplicate, node);
  const bool merged = attempt(kMergeNodes, later, [&](Rewriter& rw) { return rw.replace(later, earlier.outputs()); });
  if (merged && is_duplicate_later) round_->worklist.push_front(node);
  return merged;
}

// Only the values that something else than folding needs are stored. What leads up to them dies with them.
// Returns true if the node needs no more attention.
bool Driver::fold(Node node) {
  const Rule* step = node.is(Op::Constant) ? extract_constant_ : fold_constants_;
  if (step == nullptr) return false;
  Round& round = *round_;
  const auto needs_it = [&](const Use& use) {
    return node.is(Op::Constant) || !is_all_constant(use.node) || round.unfolded.contains(use.node) ||
           is_pinned(use.node);
  };
  Values needed;
  std::ranges::copy_if(node.outputs(), std::back_inserter(needed), [&](Value output) {
    return output.is_constant() && std::ranges::any_of(output->uses, needs_it);
  });
  if (needed.empty()) return is_all_constant(node);
  const bool folded = attempt(*step, node, [&](Rewriter& rw) {
    std::vector<std::pair<Value, Value>> pairs;
    for (const Value output : node.outputs()) {
      if (output.is_constant() && output.is_used()) pairs.emplace_back(output, rw.constant(output.constant()));
    }
    return rw.replace_values(pairs);
  });
  if (!folded && round.unfolded.insert(node)) {
    for (const Value input : node.inputs()) round.worklist.push_front(input.producer());
  }
  return folded;
}

}  // namespace onnxtrim
