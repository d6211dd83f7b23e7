#pragma once

#include <algorithm>
#include <array>
#include <functional>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "base/checked.h"
#include "rewrite/rewriter.h"
#include "rewrite/runtime_folder.h"

namespace onnxtrim {

class UserRules;

// A step is a rule without a function: the driver or the pipeline carries it out, if it finds the step's name among the
// selected rules. Steps are listed, skipped and counted like the others. These are the driver's.
std::span<const Rule> driver_rules();
// Returns null if no rule has this name.
const Rule* find_rule(std::span<const Rule* const> rules, std::string_view name);

// Whether an equal node could do this one's work.
bool may_merge(Node node);

// A rewrite, and the node or initializer that it was for.
struct Change {
  std::string_view rule;
  std::string subject;
};

// Rewrites a model until a fresh look at it finds nothing to do, so that simplifying again changes nothing.
class Driver {
 public:
  // `lowering` is null unless there is a target with limits.
  Driver(Model& model, std::span<const Rule* const> rules, Lowering* lowering, const Options& options);
  ~Driver();

  // Afterwards the model's values have their inferred types, for as long as this object lives.
  // The callback sees the types of the model before any change.
  void run(const std::function<void()>& on_first_analysis = {});
  // This is for dry runs after run(). It is null if the driver stopped while some rules still applied.
  Rewriter* settled_rewriter() { return gave_up_ ? nullptr : &round_->rewriter; }
  // For bisecting: run() makes only the first changes, and remembers the one that reaches the limit.
  void limit_changes(int64_t most) { most_changes_ = std::min(most_changes_, callers_limit_ = most); }
  const Change& change_at_limit() const { return change_at_limit_; }

  const std::map<std::string_view, int64_t>& rules_fired() const { return fired_; }
  std::vector<std::string> notes() const;

 private:
  enum class Phase : uint8_t {
    Early,  // The rules marked kLate wait, as they would break up patterns that the others match.
    Late,   // All rules run.
  };

  // A round is one analysis, and all the rewriting that its facts allow.
  struct Round {
    Round(Model& model, Schemas& schemas, SizeBudget& budget, const Options& options, Lowering* lowering,
          RoundingGuard known);
    RoundingGuard rounding;
    Values approximated;  // Our kernels computed these, and a runtime may round them otherwise.
    Analysis analysis;
    Worklist worklist;
    Rewriter rewriter;
    DuplicateNodes duplicates;
    NodeSet unfolded;  // These are constant, but too large to store.
    std::vector<Node> for_runtime;
  };

  std::unique_ptr<Round> start_round();
  void run_round(bool is_first);
  void give_user_rules_a_head_start();
  void tidy_initializers();
  void sweep();
  void rebuild_sizes();
  void drain();
  void visit(Node node);
  bool apply_rules(Node node);
  bool apply_user_rules(Node node);
  void lower(Node node);
  bool merge_with_duplicate(Node node);
  bool fold(Node node);
  void move_constant_right(Node node);
  template <class Attempt>
  bool attempt(const Rule& rule, Node node, const Attempt& apply);
  template <class Subject>
  bool may_change(Subject subject);
  void count(const Rule& rule);

  Model& model_;
  const Options& options_;
  Lowering* lowering_;
  Schemas schemas_;
  SizeBudget budget_;
  RuntimeFolder runtime_folder_;
  std::array<std::vector<const Rule*>, kOpCount> rules_by_op_;
  // Each step is null when it is off.
  const Rule *fold_constants_, *rebuild_shapes_, *extract_constant_, *drop_node_, *drop_initializer_, *merge_nodes_,
      *merge_initializers_, *move_constant_;
  std::unique_ptr<UserRules> user_rules_;  // It is null when there are none.
  std::unique_ptr<Round> round_;
  Phase phase_ = Phase::Early;
  int64_t changes_ = 0, most_changes_ = 0, callers_limit_ = kInt64Max;
  size_t nodes_before_lowering_ = 0;
  Change change_at_limit_;
  bool is_lowering_ = false;  // Lowerings wait until the other rules have removed all that they can.
  bool gave_up_ = false;
  std::map<std::string_view, int64_t> fired_;
};

}  // namespace onnxtrim
