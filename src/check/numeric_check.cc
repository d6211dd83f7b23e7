#include "check/numeric_check.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <set>
#include <utility>

#include "base/missing_runtime.h"
#include "base/printable.h"
#include "check/host_tensor.h"
#include "check/interface_change.h"
#include "check/single_samples.h"
#include "check/stepwise.h"
#include "ir/writable.h"
#include "onnx/writer.h"

namespace onnxtrim {
namespace {

namespace fs = std::filesystem;

constexpr Tolerance kStatedDefaults = {.absolute = 1e-5, .relative = 1e-4};

bool ranks_anything(const Model& model) {
  return std::ranges::any_of(model.roots(), [](Graph root) {
    return std::ranges::any_of(nodes_within(root), [](Node node) { return has_trait(node.op(), kRanks); });
  });
}

// As the detections in an image of noise may be.
bool is_blank(const OutputTensors& output) { return std::ranges::all_of(output, has_no_number); }

// The trials in which something differs, or all if nothing does.
std::vector<size_t> trials_in_question(const Findings& findings) {
  std::vector<size_t> trials;
  for (const auto& [trial, errors] : findings.largest_errors) {
    if (findings.passes() || std::ranges::count(findings.mismatches, trial, &Mismatch::trial) > 0)
      trials.push_back(trial);
  }
  return trials;
}

CheckReport ended(CheckReport report, Verdict verdict, std::string_view reason) {
  report.verdict = verdict;
  report.reason = printable(reason);
  return report;
}

}  // namespace

ElementType coarsest_float(const Model& model) {
  std::set<ElementType> types;
  for_each_stored_tensor(model, [&](const Tensor& tensor) { types.insert(tensor.type()); });
  for (const Value input : model.graph->inputs) types.insert(input->declared.value_or(Declaration()).element);
  for (const Node node : nodes_within(model)) {
    if (node.is(Op::Cast)) types.insert(static_cast<ElementType>(node.int_attribute("to", 0)));
  }
  for (const ElementType type : {ElementType::BFloat16, ElementType::Float16}) {
    if (types.contains(type)) return type;
  }
  return ElementType::Float;
}

NumericCheck::NumericCheck(Original original, CheckOptions options, Executor* executor, ShouldCancel should_cancel)
    : original_(std::move(original)),
      options_(std::move(options)),
      runtime_(run_context(options_, executor, std::move(should_cancel))) {}

CheckReport NumericCheck::check(const Model& model, const fs::path& file) {
  CheckReport report;
  options_ = resolve_inputs(std::move(options_), original_.load());
  std::optional<Model> as_written;
  if (!file.empty()) as_written = load_file(file, runtime_.should_cancel);
  const Model& other = as_written ? *as_written : model;
  if (const std::string fault = interface_fault(other); !fault.empty()) return ended(report, Verdict::Failed, fault);
  if (!options_.input_shapes.empty() || !options_.input_data.empty()) {
    const std::string change = interface_change(original_.load(), other, runtime_.should_cancel);
    if (!change.empty()) report.notes.push_back(printable(fmt::format("Beyond the given sizes, {}.", change)));
  }

  if (runtime_.executor == nullptr || !runtime_.executor->is_available()) {
    if (options_.reference == nullptr || !options_.reference->is_available())
      return ended(report, Verdict::Undecided, fmt::format("it needs {}", missing_runtime(runtime_.executor)));
    runtime_.executor = options_.reference;
    report.notes.emplace_back("The models ran in onnx.reference, as ONNX Runtime is not installed.");
  }
  try {
    record_original(report);
  } catch (const RuntimeRefusal& refusal) {
    return ended(report, Verdict::Undecided, fmt::format("the original does not run: {}", refusal.what()));
  }
  std::vector<size_t> trials(sizes_.size());
  std::iota(trials.begin(), trials.end(), 0);
  try {
    conclude(examine(other, file, trials), report);
    return report;
  } catch (const RuntimeRefusal& refusal) {
    return ended(report, Verdict::Failed,
                 fmt::format("in run {}, only the original runs: {}", failed_trial_ + 1, refusal.what()));
  }
}

std::string NumericCheck::interface_fault(const Model& other) const {
  return interface_change(with_given_sizes(original_.load(), options_), other, runtime_.should_cancel);
}

void NumericCheck::record_original(CheckReport& report) {
  std::optional<Runner> runner;
  std::vector<GraphOutput> declared;
  {
    const Model original = original_.load();
    declared = original.graph->output_info;
    for (const GraphOutput& output : declared) output_names_.push_back(output.name);
    // A result that computes in coarser floats than the original gets no allowance for it.
    tolerance_ = default_tolerance(coarsest_float(original));
    if (original_.is_converted) tolerance_ = {.of_peak = kConvertedShareOfPeak};
    if (options_.rtol || options_.atol)
      tolerance_ = {options_.atol.value_or(kStatedDefaults.absolute), options_.rtol.value_or(kStatedDefaults.relative)};
    outputs_hide_errors_ = ranks_anything(original);
    if (runtime_.needs_pieces(original)) {
      report.notes.push_back(fmt::format("The models ran in pieces, so the runtime never loaded them whole; see {}.",
                                         options_.spell("--check-memory")));
    }
    runtime_.tell("Loading the original");
    runner.emplace(original, original_.file, runtime_);
  }
  TrialSet set = find_trials(original_.load, *runner, options_, runtime_);
  runner.reset();

  for (const std::string& name : output_names_) {
    if (!std::ranges::all_of(set.trials, [&](const Trial& trial) { return is_blank(trial.expected.at(name)); }))
      continue;
    outputs_hide_errors_ = true;
    set.gaps.push_back(fmt::format("Output '{}' was empty or NaN in every run, so its values are untested; see {}.",
                                   name, options_.spell("--input-data-path")));
  }
  std::ranges::transform(set.gaps, std::back_inserter(report.notes),
                         [](const std::string& gap) { return printable(gap); });

  std::optional<Model> at_old_batch;
  if (original_.rebatching) {
    runner.emplace(at_old_batch.emplace(original_.load_at_old_batch()), fs::path(), runtime_);
    report.notes.push_back(fmt::format("The original ran in batches of {}.", original_.rebatching->old_batch));
  }
  judge_.emplace(original_.load, output_names_, tolerance_, runtime_);
  for (Trial& trial : set.trials) {
    report.runs.push_back(describe(trial.feeds));
    for (const auto& [name, text] : false_declarations(declared, trial.expected)) misdeclared_.insert(name);
    Outputs plain;
    if (at_old_batch)
      plain = std::exchange(trial.expected, run_in_parts(*runner, trial.feeds, *original_.rebatching, *at_old_batch));
    judge_->expect(sizes_.size(), std::move(trial.feeds), std::move(trial.expected), std::move(plain));
    sizes_.push_back(std::move(trial.sizes));
  }
}

NumericCheck::Examination NumericCheck::examine(const Model& model, fs::path file, const std::vector<size_t>& trials) {
  std::optional<ScratchFolder> scratch;
  if (file.empty()) {
    file = scratch.emplace().path() / "model.onnx";
    write_model(model, file, {}, {.should_cancel = runtime_.should_cancel});
  }
  OutputsByTrial found;
  runtime_.tell("Loading the second model");
  if (original_.is_converted) {
    found = run_converted(model, file, trials);
  } else {
    Runner runner(model, file, runtime_);
    for (const size_t trial : trials) {
      runtime_.tell("Running the second model", std::ssize(found), std::ssize(trials));
      failed_trial_ = trial;
      found[trial] = runner.run(judge_->feeds(trial));
    }
  }
  Examination examination{judge_->judge(found, Patience::Little)};
  // A stated tolerance is about the outputs alone. Under another batch, the original's inner tensors prove nothing.
  const bool may_look_inside = tolerance_.noise_margin > 0 && !original_.rebatching;
  Findings& findings = examination.findings;
  // The noise of a quantized model is as large as many a fault.
  if (may_look_inside && (outputs_hide_errors_ || findings.needed_noise || !findings.passes()))
    look_inside([&] { return load_file(file, runtime_.should_cancel); }, found, examination);
  for (const auto& [trial, outputs] : found) {
    for (const auto& [name, text] : false_declarations(model.graph->output_info, outputs)) {
      if (findings.passes() && !misdeclared_.contains(name)) findings.mismatches.push_back({trial, name, text});
    }
  }
  return examination;
}

OutputsByTrial NumericCheck::run_converted(const Model& model, const fs::path& file,
                                           const std::vector<size_t>& trials) {
  ConvertedRunner runner(model, file, runtime_);
  OutputsByTrial found;
  for (const size_t trial : trials) {
    runtime_.tell("Running the second model", std::ssize(found), std::ssize(trials));
    failed_trial_ = trial;
    const Outputs& expected = judge_->expected(trial);
    const Outputs& outputs = found[trial] = runner.run(judge_->feeds(trial), expected);
    for (const std::string& name : output_names_) drift_.add(name, expected.at(name), outputs.at(name));
  }
  return found;
}

void NumericCheck::look_inside(const LoadModel& other, const OutputsByTrial& found, Examination& examination) {
  runtime_.tell("Comparing inner tensors");
  Findings& findings = examination.findings;
  StepwiseComparison stepwise{[&] { return load_inlined(original_.load, runtime_.should_cancel); },
                              [&] { return load_inlined(other, runtime_.should_cancel); }, output_names_, tolerance_,
                              runtime_};
  const std::vector<size_t> trials = trials_in_question(findings);
  for (const size_t trial : trials) stepwise.feeds[trial] = judge_->feeds(trial);
  const Checkpoints checkpoints =
      find_checkpoints(stepwise.original(), stepwise.other(), sizes_[trials.back()], runtime_.should_cancel);
  if (findings.passes()) {
    findings.mismatches = stepwise.hidden_mismatches(checkpoints.before_decisions);
    // Outputs that agreed without an allowance for noise are beyond doubt.
    if (!findings.needed_noise)
      std::erase_if(findings.mismatches, [](const Mismatch& mismatch) { return mismatch.inner_tensor.empty(); });
    return;
  }

  const auto adopt = [&](std::optional<Findings> inner) {
    // An output that surely differs is the plainest reason to give.
    if (!inner || (findings.fails() && inner->fails())) return;
    if (inner->passes()) {
      for (auto& [trial, errors] : inner->largest_errors) findings.largest_errors[trial] = std::move(errors);
    }
    if (inner->passes() || inner->fails()) findings.mismatches = std::move(inner->mismatches);
    examination.went_stepwise = true;
  };
  const std::optional<Findings> at_decisions = stepwise.settle(checkpoints.before_decisions);
  const bool is_settled = at_decisions && (at_decisions->passes() || at_decisions->fails());
  if (!is_settled && checkpoints.has_decisions) findings = judge_->judge(found, Patience::Full);
  adopt(at_decisions);
  if (!findings.passes() && !findings.fails()) adopt(stepwise.settle(checkpoints.throughout));
}

void NumericCheck::conclude(const Examination& examination, CheckReport& report) {
  const Findings& findings = examination.findings;
  std::set<std::string_view> failed;
  for (const Mismatch& mismatch : findings.mismatches) failed.insert(mismatch.output);
  for (const std::string& name : output_names_) {
    OutputError& error = report.outputs.emplace_back(OutputError{printable(name), 0, !failed.contains(name)});
    for (const auto& [trial, errors] : findings.largest_errors)
      error.largest_error = std::max(error.largest_error, errors.at(name));
  }
  if (original_.is_converted) report.notes.push_back(drift_.describe());
  if (findings.passes()) {
    report.verdict = Verdict::Passed;
    if (examination.went_stepwise) {
      report.notes.emplace_back(
          "Ties or rounding upset the outputs, so the models were compared at inner tensors, and each went on from "
          "the original's.");
    } else if (findings.needed_noise) {
      report.notes.emplace_back(
          "Some errors are above the usual tolerance, but the original moves about as far when the last bits of its "
          "weights and inputs change.");
    }
    return;
  }
  const Mismatch& first = findings.mismatches[0];
  failed_trial_ = first.trial;
  const std::string subject =
      first.inner_tensor.empty() ? fmt::format("output '{}'", first.output) : first.inner_tensor;
  std::string reason = fmt::format("in run {}, {} {}", first.trial + 1, subject, first.text);
  if (original_.is_converted && outputs_hide_errors_ && !drift_.overflows) {
    reason += ", but the model ranks numbers, and float16 may reorder those that are close";
    report = ended(std::move(report), Verdict::Undecided, reason);
    return;
  }
  if (!first.is_certain) {
    reason += fmt::format(", but rounding alone upsets it in the original; give real inputs with {}",
                          options_.spell("--input-data-path"));
  }
  report = ended(std::move(report), first.is_certain ? Verdict::Failed : Verdict::Undecided, reason);
}

std::optional<Drift> NumericCheck::drift_of(const Model& model) {
  std::vector<size_t> trials(sizes_.size());
  std::iota(trials.begin(), trials.end(), 0);
  drift_ = {};
  try {
    examine(model, {}, trials);
    return drift_;
  } catch (const RuntimeRefusal&) {
    return std::nullopt;
  }
}

bool NumericCheck::passes_failed_trial(const Model& model) {
  if (!judge_) return interface_fault(model).empty();
  try {
    return !examine(model, {}, {failed_trial_}).findings.fails();
  } catch (const RuntimeRefusal&) {
    return false;
  }
}

}  // namespace onnxtrim
