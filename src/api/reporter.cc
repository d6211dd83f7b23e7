#include "api/reporter.h"

#include <algorithm>
#include <memory>

#include "api/idle_options.h"
#include "base/printable.h"
#include "inspect/annotate.h"
#include "inspect/drawing.h"
#include "inspect/explain.h"
#include "inspect/meter.h"
#include "inspect/operator_counts.h"
#include "rules/catalogue.h"
#include "target/choice.h"

namespace onnxtrim {
namespace {

// The rules that --aggressive would run, and these options leave out.
std::vector<const Rule*> switched_off(std::span<const Rule* const> rules) {
  Options generous;
  generous.aggressive = true;
  std::vector<const Rule*> others = selected_rules(generous, {});
  std::erase_if(others, [&](const Rule* rule) { return std::ranges::count(rules, rule) > 0; });
  return others;
}

}  // namespace

Reporter::Reporter(Model& model, const Options& options, const Target& target, const ReportOptions& wanted,
                   Report& report)
    : model_(model), options_(options), target_(target), wanted_(wanted), report_(report) {
  report.before.operators = count_operators(model);
  report.notes = notes_on_idle_options(model, options, target);
  if (wanted.diff) original_ = take_snapshot(model);
  if (has_target(options))
    report.target = {printable(target.name), printable(target.source), printable(target.source_version),
                     target.is_tested};
}

void Reporter::on_first_analysis() {
  if (wanted_.metrics) report_.before.metrics = Meter(model_).measure();
  if (report_.target) report_.target->refused = survey(model_, target_, options_, nullptr);
}

void Reporter::on_rewritten(Driver& driver, std::span<const Rule* const> rules, Lowering* lowering) {
  Rewriter* settled = driver.settled_rewriter();
  hindrances_ = lowering != nullptr && settled != nullptr ? find_hindrances(*settled, *lowering) : Hindrances();
  Rewriter* rewriter = wanted_.explain ? settled : nullptr;
  refusals_.clear();  // A custom rewriter may have replaced the model since the last call.
  if (rewriter != nullptr) refusals_ = find_refusals(*rewriter, rules, switched_off(rules));
  for (RuleRefusal& refusal : refusals_) {
    if (refusal.cause == RuleRefusal::Cause::Off) refusal.reason = why_off(*refusal.rule, options_, target_);
  }
}

void Reporter::on_writable(const std::map<std::string_view, int64_t>& fired) {
  if (report_.target) {
    report_.target->remaining = survey(model_, target_, options_, &hindrances_);
    for (const Rule* rule : all_lowerings()) {
      if (fired.contains(rule->name)) report_.target->lowerings.emplace_back(rule->name, fired.at(rule->name));
    }
  }
  report_.after.operators = count_operators(model_);
  if (wanted_.metrics) report_.after.metrics = Meter(model_, report_.before.metrics.example_sizes).measure();
  if (wanted_.explain) report_.obstacles = find_obstacles(model_, refusals_, options_);
  if (wanted_.diff) report_.diff = compare(original_, take_snapshot(model_), options_.should_cancel);
  if (wanted_.drawing)
    report_.drawn_after = std::make_shared<Drawing>(draw(model_, target_, report_.before.metrics.example_sizes));
  if (wanted_.annotate) annotate(model_, {});
}

}  // namespace onnxtrim
