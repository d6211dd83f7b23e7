#include "rewrite/refusals.h"

#include <algorithm>
#include <set>
#include <unordered_map>

#include "base/cancellation.h"
#include "rewrite/driver.h"

namespace onnxtrim {
namespace {

// How far a pattern's last node may lie behind the value that blocks it.
constexpr int kLongestPattern = 6;
// A trial costs as much as the node is wide, and each shared input of a wide Concat asks for one.
constexpr int kMostTrials = 32;

// While it lives, one use is all that the value seems to have.
class OnlyUse {
 public:
  OnlyUse(Value value, Use use) : value_(value), uses_(std::exchange(value->uses, {use})) {}
  OnlyUse(const OnlyUse&) = delete;
  OnlyUse& operator=(const OnlyUse&) = delete;
  ~OnlyUse() { value_->uses = std::move(uses_); }

 private:
  Value value_;
  std::vector<Use> uses_;
};

bool is_rewritable(Node node) {
  return node && !node.is(Op::Unknown) && std::ranges::any_of(node.outputs(), &Value::is_used) &&
         std::ranges::none_of(node.outputs(), [](Value output) { return output && output->frozen; });
}

class Search {
 public:
  Search(Rewriter& rw, std::span<const Rule* const> enabled, std::span<const Rule* const> disabled)
      : rw_(rw), enabled_(enabled), disabled_(disabled) {}

  std::vector<RuleRefusal> run() {
    std::vector<Node> nodes = nodes_within(rw_.model());
    for (const Node node : nodes) try_steps(node);
    std::erase_if(nodes, std::not_fn(is_rewritable));
    for (const Node node : nodes) {
      try_as_it_is(node);
      verify_if_touched();
    }
    for (const Node node : nodes) {
      for (const Value output : node.outputs()) {
        if (!output || output->uses.size() < 2) continue;
        for (const Use use : std::vector(output->uses)) try_as_only_reader(output, use);
        verify_if_touched();
      }
    }
    return std::move(found_);
  }

 private:
  DryRun try_dry(const Rule& rule, Node node) {
    DryRun dry_run;
    if (!rule.roots.contains(node.op())) return dry_run;
    if (++dry_runs_ % 256 == 0) stop_if_cancelled(rw_.options().should_cancel);
    rw_.begin(node, &dry_run);
    rw_.apply(rule);
    is_touched_ |= rw_.roll_back();
    return dry_run;
  }

  // The uses are false while a value pretends to have one, so this waits until then.
  void verify_if_touched() {
    if (std::exchange(is_touched_, false)) rw_.verify_after("a dry run");
  }

  void note(RuleRefusal refusal) {
    if (noted_.emplace(refusal.node->id, refusal.rule->name).second) found_.push_back(std::move(refusal));
  }

  void try_as_it_is(Node node) {
    for (const Rule* rule : enabled_) try_rule({rule, node});
    for (const Rule* rule : disabled_) try_rule({rule, node, true});
  }

  void try_rule(RuleRefusal refusal) {
    DryRun dry_run = try_dry(*refusal.rule, refusal.node);
    if (!dry_run.would_commit) {
      if (dry_run.reason.empty()) return;
      refusal.reason = std::move(dry_run.reason);
      Rule bold = *refusal.rule;
      bold.flags |= kAggressive;
      dry_run = rw_.options().aggressive || bold.flags == refusal.rule->flags ? DryRun() : try_dry(bold, refusal.node);
      refusal.spares_next_tool = dry_run.would_commit;
    }
    refusal.size_limit = dry_run.size_limit_needed;
    if (refusal.is_off || refusal.size_limit > 0 || !refusal.reason.empty()) note(std::move(refusal));
  }

  // The driver's steps have no function to try.
  void try_steps(Node node) {
    const bool is_read = std::ranges::any_of(node.outputs(), &Value::is_used);
    const auto note_if_off = [&](const Rule* step) {
      if (step != nullptr) note({step, node, true});
    };
    if (!is_read) {
      if (!node.outputs().empty()) note_if_off(drop_node_);
    } else if (merge_nodes_ != nullptr && is_rewritable(node) && may_merge(node) && duplicates_.find_or_add(node)) {
      note_if_off(merge_nodes_);
    }
  }

  // No pattern leads from an outer value into a node with subgraphs, so the search ends there.
  void try_as_only_reader(Value value, Use use) {
    // A rule that is off is worth naming only where options can remove the other obstacle too.
    const auto is_output = [&](const Use& other) { return other.node == rw_.model().graph->results; };
    const bool may_be_dropped = std::ranges::count_if(value->uses, is_output) + 1 == std::ssize(value->uses);
    const OnlyUse pretence(value, use);
    Node node = use.node;
    for (int step = 0; step < kLongestPattern && is_rewritable(node) && node.subgraphs().empty(); ++step) {
      if (++trials_[node->id] > kMostTrials) return;
      for (const bool is_off : {false, true}) {
        for (const Rule* rule : is_off ? disabled_.first(may_be_dropped ? disabled_.size() : 0) : enabled_) {
          const DryRun dry_run = try_dry(*rule, node);
          if (dry_run.would_commit) return note({rule, node, is_off, {}, false, value, dry_run.size_limit_needed});
        }
      }
      node = node.output().single_reader();
    }
  }

  Rewriter& rw_;
  std::span<const Rule* const> enabled_, disabled_;
  const Rule *drop_node_ = find_rule(disabled_, "drop_unread_node"),
             *merge_nodes_ = find_rule(disabled_, "merge_equal_nodes");
  DuplicateNodes duplicates_;
  std::vector<RuleRefusal> found_;
  std::set<std::pair<uint32_t, std::string_view>> noted_;
  std::unordered_map<uint32_t, int> trials_;
  int64_t dry_runs_ = 0;
  bool is_touched_ = false;
};

}  // namespace

std::vector<RuleRefusal> find_refusals(Rewriter& rw, std::span<const Rule* const> enabled,
                                       std::span<const Rule* const> disabled) {
  return Search(rw, enabled, disabled).run();
}

}  // namespace onnxtrim
