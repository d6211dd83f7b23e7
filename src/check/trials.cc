#include "check/trials.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <unordered_map>
#include <utility>

#include "base/fail.h"
#include "check/host_tensor.h"
#include "check/input_uses.h"
#include "check/sizes.h"
#include "check/steering.h"
#include "edit/interface/interface.h"
#include "ir/name_index.h"
#include "onnx/ir_version.h"

namespace onnxtrim {
namespace {

// The first run has middling sizes, since a size of 1 hides many mistakes. The second has 1 wherever it may.
constexpr auto kWishes = std::to_array<SizeWish>({{2, 2, true}, {1, 0}, {3, 3, true}, {1, 1}, {2, 4}});
constexpr int64_t kRoundSize = 32;
constexpr int kAttemptsAtFixedSizes = 6;

void require_fitting_shape(Value input, const Ints& sizes) {
  const bool has_rank = input->declared && input->declared->dims;
  const auto fits = [](const DeclaredDim& dim, int64_t size) { return dim.size < 0 || size <= 0 || dim.size == size; };
  if (std::ranges::any_of(sizes, [](int64_t size) { return size > kLargestDim; }) ||
      (has_rank && !std::ranges::equal(declared_dims(input), sizes, fits))) {
    fail(ErrorKind::InvalidOption, "the shape [{}] does not fit input '{}'", fmt::join(sizes, ","), input->name);
  }
}

bool has_lost_numbers(const Outputs& outputs) {
  return std::ranges::any_of(outputs, [](const auto& output) { return std::ranges::any_of(output.second, has_nan); });
}

class TrialSearch {
 public:
  TrialSearch(const LoadModel& load, Runner& original, const CheckOptions& options, const RunContext& runtime)
      : load_(load), original_(original), options_(options), runtime_(runtime) {}

  TrialSet find_all() {
    TrialSet set;
    for (int run = 0; run < options_.runs; ++run) set.trials.push_back(find(run));
    const auto has_room = [&](const Trial& trial) { return chooser_->has_room(trial.sizes); };
    if (std::ranges::none_of(set.trials, has_room)) {
      set.gaps.push_back(fmt::format("No run gave every inner map three rows and columns; see {}.",
                                     options_.spell("--test-input-shape")));
    }
    if (std::optional<Trial> trial = within_domain(set.trials[0])) set.trials.push_back(std::move(*trial));
    const auto is_tame = [](const Trial& trial) { return trial.plan.is_tame; };
    if (options_.fill == InputFill::Random && std::ranges::all_of(set.trials, is_tame))
      set.gaps.emplace_back("No run had negative inputs, as the original refused those that were tried.");
    cover_branches(load_, {*chooser_, original_, options_, runtime_, may_override_}, set);
    return set;
  }

 private:
  // Negative numbers may lie outside the model's domain, and a NaN hides what comes after it. Only the inputs that
  // evidently need it become positive, or else all.
  std::optional<Trial> within_domain(const Trial& first) {
    if (first.plan.is_tame || !has_lost_numbers(first.expected)) return std::nullopt;
    FeedPlan some = first.plan, all = first.plan;
    all.is_tame = true;
    for (const Value input : chooser_->graph_at(first.sizes)->inputs) {
      if (!has_default(input) && trace_uses(input).has_domain) some.fillings[input->name] = {Filling::Kind::Above, 0};
    }
    for (const FeedPlan& plan : {some, all}) {
      if (!plan.is_tame && plan.fillings.empty()) continue;
      std::optional<Trial> trial = run_original(first.sizes, plan);
      if (trial && !has_lost_numbers(trial->expected)) return trial;
    }
    return std::nullopt;
  }

  Trial find(int run) {
    runtime_.tell("Running the original", run, options_.runs);
    attempts_ = 0;
    first_refusal_.clear();
    SizeWish wish = kWishes[run % kWishes.size()];
    wish.variant = run;
    if (chooser_) {
      if (std::optional<Trial> trial = try_sizes(run, wish)) return std::move(*trial);
      // The sizes that worked last still do with other numbers.
      if (std::optional<Trial> trial = run_original(last_sizes_, {run, last_attempt_, true})) return std::move(*trial);
    }
    // The guesses may be what the model refuses, as where every axis is called `sequence`.
    for (const bool guesses : {true, false}) {
      if (chooser_ && guesses == guesses_) continue;
      start_chooser(guesses);
      if (std::optional<Trial> trial = try_sizes(run, wish)) return std::move(*trial);
    }
    throw RuntimeRefusal(fmt::format("it refused {} sets of inputs, the first being {}", attempts_, first_refusal_));
  }

  void start_chooser(bool guesses) {
    guesses_ = guesses;
    const auto load = [&] { return with_given_sizes(load_inlined(load_, runtime_.should_cancel), options_); };
    Model model = load();
    may_override_ = model.ir_version >= kFirstIrWithUnlistedWeights;
    chooser_.emplace(std::move(model), load(), guesses, runtime_.should_cancel);
  }

  std::optional<Trial> try_sizes(int run, const SizeWish& first) {
    std::vector<InputSizes> refused;
    for (const SizeWish& wish : wishes_from(first)) {
      const std::optional<InputSizes> sizes = chooser_->choose(wish);
      // Other numbers may get through at the same sizes, but only a few are worth trying.
      if (!sizes || (std::ranges::count(refused, *sizes) > 0 && std::ssize(refused) >= kAttemptsAtFixedSizes)) continue;
      if (std::optional<Trial> trial = attempt(run, *sizes)) {
        growth_ = wish.growth;
        last_sizes_ = *sizes;
        last_attempt_ = trial->plan.attempt;
        return trial;
      }
      refused.push_back(*sizes);
    }
    return std::nullopt;
  }

  // After the way to grow that worked last, each of the others; in each, larger sizes and then smaller ones.
  std::vector<SizeWish> wishes_from(SizeWish first) const {
    std::vector<SizeWish> wishes;
    const auto add = [&](SizeWish wish) {
      wishes.push_back(wish);
      // Some exports have a batch of 1 baked in.
      if (std::exchange(wish.batch, 1) != 1) wishes.push_back(wish);
    };
    first.growth = growth_;
    if (first.wants_room) {
      if (first.variant > 0) wishes.emplace_back(first).batches_differ = true;
      add(first);
      add({first.batch, first.level, true, growth_, first.variant, kRoundSize});
    }
    for (int turn = 0; turn < kGrowths; ++turn) {
      const auto growth = static_cast<Growth>((static_cast<int>(growth_) + turn) % kGrowths);
      for (int step = 0; step < kSizeLevels; ++step) {
        const int level = first.level + step < kSizeLevels ? first.level + step : kSizeLevels - 1 - step;
        add({first.batch, level, false, growth, first.variant});
      }
    }
    return wishes;
  }

  std::optional<Trial> attempt(int run, const InputSizes& sizes) {
    const FeedPlan wanted{run, 0, run % 3 == 1, may_override_ && run % 2 == 1};
    const int attempt = attempts_++;
    if (attempt == 0) {
      if (std::optional<Trial> trial = run_original(sizes, wanted)) return trial;
      if (wanted.is_tame && !wanted.overrides_defaults) return std::nullopt;
    }
    std::optional<Trial> tame = run_original(sizes, {run, attempt, true});
    if (!tame || attempt == 0) return tame;
    // It may have been the sizes alone that the earlier attempts got wrong.
    std::optional<Trial> trial = run_original(sizes, wanted);
    return trial ? std::move(trial) : std::move(tame);
  }

  std::optional<Trial> run_original(const InputSizes& sizes, const FeedPlan& plan) {
    Trial trial{sizes, plan, make_feeds(chooser_->graph_at(sizes), options_, plan)};
    try {
      trial.expected = original_.run(trial.feeds);
      return trial;
    } catch (const RuntimeRefusal& refusal) {
      if (first_refusal_.empty()) first_refusal_ = fmt::format("{}: {}", describe(trial.feeds), refusal.what());
      return std::nullopt;
    }
  }

  const LoadModel& load_;
  Runner& original_;
  const CheckOptions& options_;
  const RunContext& runtime_;
  std::optional<SizeChooser> chooser_;
  bool guesses_ = true, may_override_ = false;
  Growth growth_ = Growth::AllButBatch;
  InputSizes last_sizes_;
  int last_attempt_ = 0, attempts_ = 0;
  std::string first_refusal_;
};

}  // namespace

Model with_given_sizes(Model model, const CheckOptions& options) {
  std::unordered_map<std::string, int64_t> by_name;
  const auto fix = [&](Value input, const Ints& sizes, int64_t least) {
    if (!input || !input->declared) return;
    std::vector<DeclaredDim>& dims =
        input->declared->dims ? *input->declared->dims : input->declared->dims.emplace(sizes.size());
    for (size_t axis = 0; axis < dims.size() && dims.size() == sizes.size(); ++axis) {
      if (sizes[axis] < least || dims[axis].size >= 0) continue;
      if (!dims[axis].name.empty() && dims[axis].name != "?") by_name.emplace(dims[axis].name, sizes[axis]);
      dims[axis].size = sizes[axis];
    }
  };
  NameIndex<Value> inputs;
  for (const Value input : model.graph->inputs) inputs.add(input);
  for (const auto& [name, tensors] : options.input_data) {
    if (tensors.size() == 1) fix(inputs.find(name), tensors[0].dims, 0);
  }
  for (const auto& [name, sizes] : options.input_shapes) fix(inputs.find(name), sizes, 1);
  for (const Value input : model.graph->inputs) {
    for (DeclaredDim& dim : declared_dims(input)) {
      if (dim.size < 0 && by_name.contains(dim.name)) dim.size = by_name[dim.name];
    }
  }
  return model;
}

CheckOptions resolve_inputs(CheckOptions options, const Model& model) {
  if (options.runs < 1) fail(ErrorKind::InvalidOption, "a check needs at least one run");
  for (const std::optional<double>& tolerance : {options.rtol, options.atol}) {
    if (std::isnan(tolerance.value_or(0)) || tolerance.value_or(0) < 0)
      fail(ErrorKind::InvalidOption, "a tolerance is 0 or more, not {}", *tolerance);
  }
  for (auto& [name, sizes] : options.input_shapes) {
    const Value input = find_input(model, name);
    name = input->name;
    require_fitting_shape(input, sizes);
  }
  for (auto& [name, tensors] : options.input_data) {
    const Value input = find_input(model, name);
    name = input->name;
    if (!input->declared || input->declared->kind != TypeKind::Tensor) continue;
    if (tensors.size() != 1) fail(ErrorKind::InvalidOption, "input '{}' takes one array", name);
    require_fitting_shape(input, tensors[0].dims);
  }
  return options;
}

TrialSet find_trials(const LoadModel& load_original, Runner& original, const CheckOptions& options,
                     const RunContext& runtime) {
  return TrialSearch(load_original, original, options, runtime).find_all();
}

}  // namespace onnxtrim
