#include "check/stepwise.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/checked.h"
#include "tensor/host_conversion.h"
#include "tensor/numbers.h"

namespace onnxtrim {
namespace {

OutputsByTrial run_trials(const Model& model, const std::map<size_t, Feeds>& feeds, const RunContext& runtime) {
  Runner runner(model, {}, runtime);
  OutputsByTrial outputs;
  for (const auto& [trial, given] : feeds) outputs[trial] = runner.run(given);
  return outputs;
}

std::optional<Findings> compare_at(const StepwiseComparison& models, const std::vector<Checkpoint>& checkpoints) {
  if (checkpoints.empty()) return std::nullopt;
  std::vector<std::string> names;
  std::set<std::string> exact;
  for (size_t index = 0; index < checkpoints.size(); ++index) {
    names.push_back(checkpoint_output(index));
    if (!checkpoints[index].step.empty()) exact.insert(checkpoint_input(index));
  }
  names.insert(names.end(), models.output_names.begin(), models.output_names.end());
  const auto original = [&](Onward onward) {
    return with_checkpoints(models.original(), checkpoints, &Checkpoint::in_original, onward);
  };
  std::map<size_t, Feeds> feeds = models.feeds;
  const auto run_all = [&](const Model& model) { return run_trials(model, feeds, models.runtime); };
  try {
    for (auto& [trial, outputs] : run_all(original(Onward::FromOwnTensors))) {
      for (size_t index = 0; index < checkpoints.size(); ++index)
        feeds[trial].emplace_back(checkpoint_input(index), std::move(outputs.at(names[index]).at(0)));
    }
    // The original too goes on from the tensors as they were handed out: inside, a runtime may keep more bits.
    Judge judge([&] { return original(Onward::FromInputs); }, names, models.tolerance, models.runtime, exact);
    for (auto& [trial, outputs] : run_all(original(Onward::FromInputs)))
      judge.expect(trial, feeds[trial], std::move(outputs));
    return judge.judge(
        run_all(with_checkpoints(models.other(), checkpoints, &Checkpoint::in_other, Onward::FromInputs)),
        Patience::Little);
  } catch (const RuntimeRefusal&) {
    return std::nullopt;
  }
}

// Where the data decide a size, only a run tells what a checkpoint costs, and whether a rewrite has moved a Transpose
// or a Reshape past it.
std::vector<Checkpoint> measured(const StepwiseComparison& models, const std::vector<Checkpoint>& checkpoints) {
  if (std::ranges::all_of(checkpoints, [](const Checkpoint& one) { return one.elements.has_value(); }))
    return checkpoints;
  const auto shapes = [&](const LoadModel& load, std::string Checkpoint::* name) {
    return run_trials(with_checkpoint_shapes(load(), checkpoints, name), models.feeds, models.runtime);
  };
  try {
    const OutputsByTrial own = shapes(models.original, &Checkpoint::in_original);
    const OutputsByTrial other = shapes(models.other, &Checkpoint::in_other);
    std::vector<Checkpoint> alike;
    for (size_t index = 0; index < checkpoints.size(); ++index) {
      const auto dims_in = [&](const Outputs& outputs) {
        return ints_of(from_host(outputs.at(checkpoint_output(index)).at(0))).value_or(Ints());
      };
      Checkpoint checkpoint = checkpoints[index];
      bool is_rearranged = false;
      for (const auto& [trial, outputs] : own) {
        const Ints dims = dims_in(outputs), other_dims = dims_in(other.at(trial));
        const std::optional<int64_t> elements = checked_element_count(dims);
        checkpoint.elements = std::max(checkpoint.elements, elements);
        // Another count may come of a tie further up, which is gone once both go on from the original's tensors.
        is_rearranged |= dims != other_dims && elements == checked_element_count(other_dims);
      }
      if (checkpoint.is_binding || !is_rearranged) alike.push_back(std::move(checkpoint));
    }
    return affordable(alike);
  } catch (const RuntimeRefusal&) {
    return {};
  }
}

// Words the mismatches at checkpoints for the user, and returns for each checkpoint whether it surely differs.
std::vector<bool> name_checkpoints(const std::vector<Checkpoint>& checkpoints, Findings& findings) {
  std::map<std::string, size_t> places;
  for (size_t index = 0; index < checkpoints.size(); ++index) places.emplace(checkpoint_output(index), index);
  std::vector<bool> differs(checkpoints.size());
  for (Mismatch& mismatch : findings.mismatches) {
    const auto place = places.find(mismatch.output);
    if (place == places.end()) continue;
    const Checkpoint& checkpoint = checkpoints[place->second];
    if (mismatch.is_certain) differs[place->second] = true;
    mismatch.inner_tensor = fmt::format("the tensor '{}'{}{}", checkpoint.in_original,
                                        checkpoint.step.empty() ? "" : " before ", checkpoint.step);
  }
  return differs;
}

}  // namespace

std::optional<Findings> StepwiseComparison::settle(const std::vector<Checkpoint>& candidates) const {
  const std::vector<Checkpoint> checkpoints = measured(*this, candidates);
  std::optional<Findings> findings = compare_at(*this, checkpoints);
  if (!findings) return findings;
  const std::vector<bool> differs = name_checkpoints(checkpoints, *findings);
  // A tensor may differ because a rewrite moved a factor past it. Then the longer stretch around it agrees.
  std::vector<Checkpoint> agreeing;
  for (size_t index = 0; index < checkpoints.size(); ++index) {
    if (differs[index] && checkpoints[index].is_binding) return findings;
    if (!differs[index]) agreeing.push_back(checkpoints[index]);
  }
  if (agreeing.size() == checkpoints.size()) return findings;
  std::optional<Findings> second = compare_at(*this, agreeing);
  return second && second->passes() ? second : findings;
}

std::vector<Mismatch> StepwiseComparison::hidden_mismatches(std::vector<Checkpoint> checkpoints) const {
  std::erase_if(checkpoints, [](const Checkpoint& checkpoint) { return !checkpoint.is_binding; });
  Findings findings = compare_at(*this, checkpoints).value_or(Findings());
  name_checkpoints(checkpoints, findings);
  std::erase_if(findings.mismatches, [](const Mismatch& found) { return !found.is_certain; });
  return findings.mismatches;
}

}  // namespace onnxtrim
