#include "check/steering.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>

#include "check/branch_counter.h"
#include "check/levers.h"
#include "edit/interface/interface.h"
#include "ir/describe.h"

namespace onnxtrim {
namespace {

constexpr int kMostAddedTrials = 32;
constexpr int kMostTriedChanges = 512;
constexpr size_t kMostNamedBranches = 3;

// At sizes of 1 a branch gets away with much.
bool is_tiny(const Trial& trial, const Trial& first) {
  return trial.plan.run == 1 && trial.plan.fillings.empty() && trial.sizes < first.sizes;
}

class Steering {
 public:
  Steering(const LoadModel& load, const TrialMeans& means, TrialSet& set, std::vector<Node> nodes)
      : means_(means),
        set_(set),
        nodes_(std::move(nodes)),
        counter_(load_inlined(load, means.runtime.should_cancel), means.runtime) {}

  void run() {
    means_.runtime.tell("Looking for inputs that take each branch");
    for (size_t index = 0; index < set_.trials.size(); ++index) {
      const auto taken = counter_.taken(set_.trials[index].feeds).value_or(std::set<Branch>());
      for (const Branch branch : taken)
        (is_tiny(set_.trials[index], set_.trials[0]) ? taken_when_tiny_ : taken_).emplace(branch, index);
    }
    std::vector<std::string> untaken, unseen;
    for (const Branch branch : counter_.open_branches()) {
      if (counter_.counts(branch) && !taken_.contains(branch)) steer_to(branch);
    }
    for (const Branch branch : counter_.open_branches()) {
      const std::string node = describe(nodes_[branch.node]);
      if (!counter_.counts(branch)) {
        if (branch.is_then) unseen.push_back(node);
      } else if (!trial_for(branch) && starting_trial(branch)) {
        untaken.push_back(fmt::format("the {} branch of {}", branch.is_then ? "then" : "else", node));
      }
    }
    note_gap("No run took", std::move(untaken));
    note_gap("It is not known which branches the runs took of", std::move(unseen));
  }

 private:
  std::optional<size_t> trial_for(Branch branch) const {
    for (const auto* taken : {&taken_, &taken_when_tiny_}) {
      if (const auto found = taken->find(branch); found != taken->end()) return found->second;
    }
    return std::nullopt;
  }

  // A trial that gets as far as the branch's If.
  std::optional<size_t> starting_trial(Branch branch) const {
    const std::optional<size_t> other_way = trial_for({branch.node, !branch.is_then});
    return other_way ? other_way : trial_for(branch);
  }

  void steer_to(Branch branch) {
    const std::optional<size_t> start = starting_trial(branch);
    if (!start) return;
    const auto may_set = [&](Value input) {
      const bool is_given = std::ranges::count(means_.options.input_data, input->name, &InputData::name) > 0;
      return means_.options.fill == InputFill::Random && !is_given &&
             (!has_default(input) || means_.may_override_defaults);
    };
    const std::vector<InputChange> changes = changes_that_may_steer(nodes_[branch.node], may_set);
    // The branch may refuse the sizes that suit the other one, so a change that leads there gets those of every trial.
    const size_t known_trials = set_.trials.size();
    for (const InputChange& change : changes) {
      FeedPlan plan = set_.trials[*start].plan;
      for (const auto& [name, filling] : change.fillings) plan.fillings[name] = filling;
      bool is_refused = !try_trial(set_.trials[*start].sizes, plan, change, branch);
      for (size_t index = known_trials; is_refused && index-- > 0;) {
        if (set_.trials[index].sizes != set_.trials[*start].sizes)
          is_refused = !try_trial(set_.trials[index].sizes, plan, change, branch);
      }
      if (taken_.contains(branch)) return;
    }
  }

  // Adds a trial if it takes the branch. False if the runtime refuses it.
  bool try_trial(const InputSizes& near, const FeedPlan& plan, const InputChange& change, Branch branch) {
    if (added_trials_ >= kMostAddedTrials || ++tried_changes_ > kMostTriedChanges) return true;
    const std::optional<InputSizes> sizes = means_.chooser.nearest(near, change.sizes);
    if (!sizes) return true;
    try {
      Trial trial{*sizes, plan, make_feeds(means_.chooser.graph_at(*sizes), means_.options, plan)};
      const std::optional<std::set<Branch>> taken = counter_.taken(trial.feeds);
      if (!taken || !taken->contains(branch)) return taken.has_value();
      trial.expected = means_.original.run(trial.feeds);
      for (const Branch entered : *taken) taken_.emplace(entered, set_.trials.size());
      set_.trials.push_back(std::move(trial));
      ++added_trials_;
      return true;
    } catch (const RuntimeRefusal&) {
      return false;
    }
  }

  void note_gap(std::string_view start, std::vector<std::string> items) {
    if (items.empty()) return;
    const size_t more = items.size() - std::min(items.size(), kMostNamedBranches);
    items.resize(items.size() - more);
    if (more > 0) items.push_back(fmt::format("{} more", more));
    set_.gaps.push_back(fmt::format("{} {}.", start, fmt::join(items, ", or ")));
  }

  const TrialMeans& means_;
  TrialSet& set_;
  std::vector<Node> nodes_;
  BranchCounter counter_;
  std::map<Branch, size_t> taken_, taken_when_tiny_;  // With the first trial that does.
  int added_trials_ = 0, tried_changes_ = 0;
};

}  // namespace

void cover_branches(const LoadModel& load_original, const TrialMeans& means, TrialSet& set) {
  std::vector<Node> nodes = nodes_within(means.chooser.symbolic_graph());
  if (std::ranges::any_of(nodes, [](Node node) { return node.is(Op::If); }))
    Steering(load_original, means, set, std::move(nodes)).run();
}

}  // namespace onnxtrim
