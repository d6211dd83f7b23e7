#include "api/reporter.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <memory>
#include <string>

#include "api/idle_options.h"
#include "base/printable.h"
#include "inspect/annotate.h"
#include "inspect/drawing.h"
#include "inspect/explain.h"
#include "inspect/meter.h"
#include "inspect/operator_counts.h"
#include "inspect/pairing.h"
#include "ir/writable.h"
#include "onnx/encoder.h"
#include "rules/catalogue.h"
#include "target/choice.h"

namespace onnxtrim {
namespace {

// The rules that --aggressive would run or that something has named, and these options leave out.
std::vector<const Rule*> switched_off(std::span<const Rule* const> rules, const Options& options,
                                      const Target& target) {
  Options generous;
  generous.aggressive = true;
  generous.extra_rules = options.extra_rules;
  std::ranges::copy(target.added_rules, std::back_inserter(generous.extra_rules));
  std::vector<const Rule*> others = selected_rules(generous, {});
  std::erase_if(others, [&](const Rule* rule) { return std::ranges::count(rules, rule) > 0; });
  return others;
}

// These lowerings run unasked and keep the numbers, so nothing else tells that the model is no longer quantized.
std::string note_on_lost_quantization(const std::map<std::string_view, int64_t>& fired, const Options& options) {
  const std::vector<std::string_view> names = {"lower_quantize", "lower_dequantize", "lower_quantized_lookup",
                                               "lower_dynamic_quantize", "lower_integer_product"};
  if (std::ranges::none_of(names, [&](std::string_view name) { return fired.contains(name); })) return {};
  return fmt::format(
      "Quantization that the target lacks became float arithmetic: those layers no longer run on integers, and their "
      "8-bit weights take four times the space. For a quantized result, let the converter quantize the float model. "
      "{} keeps the quantized nodes, which the target is expected to refuse.",
      options.spell(fmt::format("--skip-optimization {}", fmt::join(names, " "))));
}

}  // namespace

Reporter::Reporter(Model& model, const Options& options, const Target& target, const ReportOptions& wanted,
                   Report& report)
    : model_(model), options_(options), target_(target), wanted_(wanted), report_(report) {
  count(report.before);
  report.is_cut = !options.new_inputs.empty() || !options.new_outputs.empty();
  report.notes = notes_on_idle_options(model, options, target);
  if (wanted.explain) original_inputs_ = note_inputs(model);
  if (wanted.diff) original_ = take_snapshot(model);
  if (has_target(options))
    report.target = {printable(target.name), printable(target.source), printable(target.source_version),
                     target.is_tested};
}

void Reporter::count(ModelSummary& summary) const {
  summary.operators = count_operators(model_);
  summary.nodes = count_nodes(model_);
}

void Reporter::on_start() {
  if (report_.target) cut_points_ = note_cut_points(model_);
  if (wanted_.diff) journal_.emplace(model_);
}

void Reporter::on_replacing(Model& next) {
  if (journal_) journal_->move_on(next, pair_nodes(take_snapshot(model_), take_snapshot(next)), "the custom rewriter");
}

void Reporter::on_first_analysis() {
  if (report_.is_cut) {
    for (const Graph graph : graphs_within(model_)) graph->initializers = live_initializers(graph);
    count(report_.before);
    report_.before.size = encode_model(model_).size();
  }
  if (wanted_.metrics) report_.before.metrics = Meter(model_).measure();
  if (report_.target) report_.target->refused = survey(model_, target_, options_, nullptr, {});
}

void Reporter::on_rewritten(Driver& driver, std::span<const Rule* const> rules, Lowering* lowering) {
  Rewriter* settled = driver.settled_rewriter();
  hindrances_ = lowering != nullptr && settled != nullptr ? find_hindrances(*settled, *lowering) : Hindrances();
  Rewriter* rewriter = wanted_.explain ? settled : nullptr;
  refusals_.clear();  // A custom rewriter may have replaced the model since the last call.
  if (rewriter != nullptr) refusals_ = find_refusals(*rewriter, rules, switched_off(rules, options_, target_));
  has_settled_ = settled != nullptr;
}

void Reporter::on_writable(const std::map<std::string_view, int64_t>& fired) {
  if (report_.target) {
    report_.target->remaining = survey(model_, target_, options_, &hindrances_, cut_points_);
    for (const Rule* rule : all_lowerings()) {
      if (fired.contains(rule->name)) report_.target->lowerings.emplace_back(rule->name, fired.at(rule->name));
    }
    if (std::string note = note_on_lost_quantization(fired, options_); !note.empty())
      report_.notes.push_back(std::move(note));
  }
  count(report_.after);
  if (wanted_.metrics) report_.after.metrics = Meter(model_, report_.before.metrics.example_sizes).measure();
  if (wanted_.explain) report_.obstacles = find_obstacles(model_, refusals_, original_inputs_, options_, target_);
  if (wanted_.explain && !has_settled_)
    report_.obstacles->push_back({report_.after.nodes, "Rewriting stopped at its limit, so rules may still apply."});
  if (journal_) {
    journal_->review(kSomeEdit);
    report_.diff = compare(original_, take_snapshot(model_), journal_->lineage(), options_.should_cancel);
    journal_.reset();
  }
  if (wanted_.drawing)
    report_.drawn_after = std::make_shared<Drawing>(draw(model_, target_, report_.before.metrics.example_sizes));
  if (wanted_.annotate) annotate(model_, {});
}

}  // namespace onnxtrim
