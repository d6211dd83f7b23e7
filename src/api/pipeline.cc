// A run, from the model as simplify.cc has read it to the model that it writes. Pipeline::run() lists the stages:
// the edits that the user asks for (src/edit), the opset conversion, and rewriting (src/rewrite/driver.cc).
#include "api/pipeline.h"

#include <fmt/format.h>

#include <algorithm>
#include <exception>
#include <map>
#include <memory>

#include "api/custom_rewriter.h"
#include "api/precision.h"
#include "api/reporter.h"
#include "base/stage.h"
#include "edit/edits.h"
#include "edit/functions.h"
#include "edit/interface/declared.h"
#include "edit/interface/listed_initializers.h"
#include "edit/interface/zero_dims.h"
#include "edit/opset/conversion.h"
#include "edit/opset/runtime_notes.h"
#include "infer/declarations.h"
#include "ir/journal.h"
#include "ir/writable.h"
#include "onnx/reader.h"
#include "onnxtrim/error.h"
#include "onnxtrim/extensions.h"
#include "rewrite/driver.h"
#include "rewrite/lowering.h"
#include "rules/catalogue.h"

namespace onnxtrim {
namespace {

// A run has given up on inlining or converting for a target, and has left the model half changed.
struct Setback : Error {
  Setback(const Error& error, int reached) : Error(error), opset(reached) {}
  int opset;  // It got this far.
};

// The opset that the target prefers is out of reach, or brings nothing. The model is left half changed.
struct NeedlessRise : std::exception {
  explicit NeedlessRise(std::string why = {}) : obstacle(std::move(why)) {}
  std::string obstacle;  // It is empty if the rise brings nothing.
};

class Pipeline {
 public:
  Pipeline(Model& model, const Options& options, const Target& target, int64_t most_changes, Reporter* reporter,
           const CheckOptions& check)
      : model_(model),
        options_(options),
        target_(target),
        reporter_(reporter),
        check_(check),
        rules_(selected_rules(options, target)),
        changes_left_(most_changes) {
    if (target.limits_nodes() || target.assumes_nonempty)
      lowering_ = std::make_unique<Lowering>(target, selected_lowerings(options, target));
  }

  PipelineLog run(const Setback* setback) {
    setback_ = setback;
    if (reporter_ != nullptr) reporter_->on_start();
    if (setback != nullptr) log_.notes.push_back(fmt::format("The target is met only in part: {}.", setback->what()));
    edit();
    const auto opset = choose_opset();
    if (opset) convert_to(*opset);
    if (!opset) rise_to_preferred_opset();

    // Our rules and the caller's rewriter take turns. Without a rewriter there is one turn.
    RewriterTurns turns(options_);
    do {
      rewrite(rules_);
      if (std::exchange(is_rise_on_trial_, false)) judge_rise();
      if (comes_to_trust_zero_dims()) rewrite(rules_);
      prepare_for_writing();
    } while (take_callers_turn(turns));

    std::ranges::move(driver_->notes(), std::back_inserter(log_.notes));
    if (opset) std::ranges::move(note_missing_kernels(model_), std::back_inserter(log_.notes));
    if (target_.assumes_nonempty)
      log_.notes.emplace_back("The target assumes that the batch and the sequences are not empty. A cache may be.");
    if (options_.precision.dtype) {
      std::ranges::move(convert_precision(model_, options_, check_), std::back_inserter(log_.notes));
      close_change(model_, "the conversion of floats");
    }
    report();
    if (turns.gave_up()) log_.notes.emplace_back("The custom rewriter never settled and was stopped.");
    log_.rules_fired.assign(fired_.begin(), fired_.end());
    return std::move(log_);
  }

 private:
  void edit() {
    lists_its_weights_ = looks_like_listed_weights(model_);
    std::ranges::move(apply_edits(model_, options_).notes, std::back_inserter(log_.notes));
    // A function has no types of its own, and each call has its own ranges.
    if (options_.precision.dtype) inline_functions(model_, options_.should_cancel);
    // Only inlined nodes have the types and ranks that a target judges.
    if (lowering_ && setback_ == nullptr && !model_.functions.empty())
      try_for_target([&] { inline_functions(model_, options_.should_cancel); });
    zero_dims_.emplace(model_.graph, options_);
    if (zero_dims_->note()) log_.notes.push_back(*zero_dims_->note());
  }

  // What only the target asks for does not end the run when it fails.
  template <class Step>
  void try_for_target(const Step& step) {
    try {
      step();
    } catch (const Error& error) {
      if (options_.target_opset || setback_ != nullptr || error.kind() != ErrorKind::InvalidOption) throw;
      throw Setback(error, model_.graph->opset);
    }
  }

  std::optional<int> choose_opset() {
    if (options_.target_opset) return prepare_opset_conversion(model_, options_);
    const int own = model_.graph->opset;
    Options capped = options_;
    capped.target_opset = setback_ != nullptr ? setback_->opset : target_.max_opset.value_or(own);
    const bool must_rise = setback_ == nullptr && own > 0 && own < target_.min_opset;
    if (must_rise) capped.target_opset = target_.min_opset;
    std::optional<int> opset;
    if (must_rise || *capped.target_opset < own)
      try_for_target([&] { opset = prepare_opset_conversion(model_, capped); });
    return opset;
  }

  // Going down, simplifying comes first, since it removes much that a lower opset lacks. Going up, it would take apart
  // the patterns of operators that the new opset has.
  void convert_to(int opset) {
    log_.notes.push_back(fmt::format("Converted from opset {} to {}.", model_.graph->opset, opset));
    if (opset < model_.graph->opset) {
      Options unfused = options_;
      unfused.fused_ops = false;
      rewrite(selected_rules(unfused, target_));
      driver_.reset();
    }
    try_for_target([&] { convert_opset(model_, opset, options_, [this] { on_analysis(); }); });
  }

  void rise_to_preferred_opset() {
    const int own = model_.graph->opset, preferred = target_.preferred_opset.value_or(own);
    if (options_.target_opset || setback_ != nullptr || own == 0 || own >= preferred) return;
    Options rising = options_;
    rising.target_opset = preferred;
    try {
      prepare_opset_conversion(model_, rising);
      convert_opset(model_, preferred, options_, [this] {
        on_analysis();
        kernels_missed_ = note_missing_kernels(model_).size();
      });
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::InvalidOption) throw;
      throw NeedlessRise(error.what());
    }
    log_.notes.push_back(fmt::format("Converted from opset {} to {}.", own, preferred));
    is_rise_on_trial_ = true;
  }

  // A higher opset asks for a later runtime, so it stays only if the result has one of its new operators.
  void judge_rise() const {
    const auto is_new = [](Node node) { return node.op() > Op::Boundary && first_opset(node.op()) == node.opset(); };
    if (std::ranges::none_of(nodes_within(model_.graph), is_new)) throw NeedlessRise();
    if (note_missing_kernels(model_).size() > kernels_missed_)
      throw NeedlessRise(fmt::format("ONNX Runtime lacks one of its kernels in opset {}", model_.graph->opset));
  }

  void on_analysis() {
    if (!std::exchange(is_analysed_, true) && reporter_ != nullptr) reporter_->on_first_analysis();
  }

  void rewrite(std::span<const Rule* const> rules) {
    // A user's replacement may call a function that nothing calls yet.
    if (options_.extensions == nullptr || options_.extensions->rules.empty())
      run_if_selected(kDropUnusedFunction, drop_unused_functions);
    run_if_selected(kNameInputDims, name_input_dims);
    prepare_function_bodies(model_);
    Driver& driver = driver_.emplace(model_, rules, lowering_.get(), options_);
    driver.limit_changes(changes_left_);
    driver.run([this] { on_analysis(); });
    if (!driver.change_at_limit().rule.empty()) log_.change_at_limit = driver.change_at_limit();
    for (const auto& [rule, count] : driver.rules_fired()) {
      fired_[rule] += count;
      changes_left_ -= count;
    }
  }

  // Rewriting may show that an input with a dim of 0 is an empty cache, on which a second run would then rely.
  bool comes_to_trust_zero_dims() {
    const std::optional<std::string> note = zero_dims_->note();
    if (!note) return false;
    zero_dims_->restore();
    if (zero_dims_.emplace(model_.graph, options_).note()) return false;
    std::erase(log_.notes, *note);
    driver_.reset();
    return true;
  }

  void prepare_for_writing() {
    const Stage stage(options_.profiler, "Finish");
    close_change(model_, kSomeEdit);
    declare_inferred_types(model_, options_.value_info);
    if (reporter_ != nullptr) reporter_->on_rewritten(*driver_, rules_, lowering_.get());
    run_if_selected(kDropUnusedFunction, drop_unused_functions);
    run_if_selected(kDropUnusedOpset, drop_unused_opsets);
    zero_dims_->restore();
    if (!options_.initializers_as_constants) store_constants_as_nodes(model_);
    make_writable(model_);
    close_change(model_, "the writer");
    if (!lists_its_weights_) record_optional_inputs(model_);
  }

  // Returns whether the caller's rewriter has made another model.
  bool take_callers_turn(RewriterTurns& turns) {
    std::optional<Model> rewritten = changes_left_ > 0 ? turns.take(model_) : std::nullopt;
    if (!rewritten) return false;
    driver_.reset();
    if (reporter_ != nullptr) reporter_->on_replacing(*rewritten);
    model_ = std::move(*rewritten);
    zero_dims_.emplace(model_.graph, options_);
    ++fired_[kCustomRewriter];
    if (--changes_left_ == 0) log_.change_at_limit = {kCustomRewriter, "the model"};
    return true;
  }

  void report() {
    // The inferred types, which the report reads, have symbols for the dims that were declared as 0.
    zero_dims_->make_dynamic();
    if (reporter_ != nullptr) reporter_->on_writable(fired_);
    zero_dims_->restore();
  }

  void run_if_selected(std::string_view name, size_t (*step)(Model&)) {
    const size_t count = find_rule(rules_, name) != nullptr ? step(model_) : 0;
    if (count == 0) return;
    fired_[name] += static_cast<int64_t>(count);
    close_change(model_, name);
  }

  Model& model_;
  const Options& options_;
  const Target& target_;
  Reporter* reporter_;
  const CheckOptions& check_;
  std::vector<const Rule*> rules_;
  int64_t changes_left_;
  bool lists_its_weights_ = false, is_analysed_ = false, is_rise_on_trial_ = false;
  size_t kernels_missed_ = 0;           // Before the rise.
  const Setback* setback_ = nullptr;    // It is that of an earlier try, if there was one.
  std::unique_ptr<Lowering> lowering_;  // It is null unless the target has limits.
  std::optional<Driver> driver_;        // The model has its inferred types for as long as this lives.
  std::optional<ZeroDims> zero_dims_;
  std::map<std::string_view, int64_t> fired_;
  PipelineLog log_;
};

}  // namespace

EditLog apply_edits(Model& model, const Options& options) {
  const std::optional<std::string> note = settle_listed_initializers(model, options);
  if (options.inline_functions) inline_functions(model, options.should_cancel);
  if (!options.initializers_as_constants) freeze_initializers(model);
  EditLog log = edit_interface(model, options);
  close_change(model, "the edit of inputs and outputs");
  if (note) log.notes.insert(log.notes.begin(), *note);
  return log;
}

PipelineLog run_pipeline(Model& model, const ModelInput& input, const Options& options, const Target& target,
                         int64_t most_changes, Reporter* reporter, const CheckOptions& check) {
  const Stage stage(options.profiler, "Pipeline");
  try {
    return Pipeline(model, options, target, most_changes, reporter, check).run(nullptr);
  } catch (const Setback& setback) {
    model = read_model(input, options.should_cancel).model;
    return Pipeline(model, options, target, most_changes, reporter, check).run(&setback);
  } catch (const NeedlessRise& rise) {
    model = read_model(input, options.should_cancel).model;
    Target modest = target;
    modest.preferred_opset.reset();
    PipelineLog log = run_pipeline(model, input, options, modest, most_changes, reporter, check);
    if (!rise.obstacle.empty()) log.notes.push_back(fmt::format("The model keeps its opset: {}.", rise.obstacle));
    return log;
  }
}

}  // namespace onnxtrim
