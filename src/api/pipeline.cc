#include "api/pipeline.h"

#include <fmt/format.h>

#include <algorithm>

#include "api/reporter.h"
#include "edit/functions.h"
#include "edit/interface.h"
#include "infer/declarations.h"
#include "ir/writable.h"
#include "rewrite/driver.h"
#include "rules/catalogue.h"

namespace onnxtrim {

std::vector<std::string> apply_edits(Model& model, const Options& options) {
  std::vector<std::string> notes;
  const bool keeps_listed =
      !options.initializers_as_constants && options.listed_initializers == ListedInitializers::Auto;
  const size_t weights =
      settle_listed_initializers(model, keeps_listed ? ListedInitializers::Inputs : options.listed_initializers);
  if (weights > 0) {
    notes.push_back(fmt::format(
        "{} of the inputs had an initializer and became weights; --mutable-initializer keeps them as inputs.",
        weights));
  }
  if (options.inline_functions) inline_functions(model, options.should_cancel);
  if (!options.initializers_as_constants) freeze_initializers(model);
  pin_named_dims(model, options.dim_values);
  pin_input_shapes(model, options.input_shapes);
  drop_outputs(model, options.unused_outputs);
  return notes;
}

namespace {

size_t run_if_selected(std::string_view name, size_t (*step)(Model&), Model& model,
                       std::span<const Rule* const> rules) {
  return std::ranges::count(rules, name, &Rule::name) > 0 ? step(model) : 0;
}

}  // namespace

PipelineLog run_pipeline(Model& model, const Options& options, int64_t most_changes, Reporter* reporter) {
  const std::vector<const Rule*> rules = selected_rules(options);
  const bool lists_its_weights = looks_like_listed_weights(model);
  PipelineLog log{.notes = apply_edits(model, options)};
  size_t functions = run_if_selected(kDropUnusedFunction, drop_unused_functions, model, rules);
  prepare_function_bodies(model);
  Driver driver(model, rules, options);
  driver.limit_changes(most_changes);
  driver.run([&] {
    if (reporter != nullptr) reporter->on_first_analysis();
  });
  log.change_at_limit = driver.change_at_limit();
  declare_inferred_types(model, options.value_info);
  log.rules_fired.assign(driver.rules_fired().begin(), driver.rules_fired().end());
  std::ranges::move(driver.notes(), std::back_inserter(log.notes));
  if (reporter != nullptr) reporter->on_rewritten(driver, rules);
  functions += run_if_selected(kDropUnusedFunction, drop_unused_functions, model, rules);
  if (functions > 0) log.rules_fired.emplace_back(kDropUnusedFunction, functions);
  if (const size_t opsets = run_if_selected(kDropUnusedOpset, drop_unused_opsets, model, rules); opsets > 0)
    log.rules_fired.emplace_back(kDropUnusedOpset, opsets);
  make_writable(model);
  if (!lists_its_weights) record_optional_inputs(model);
  if (reporter != nullptr) reporter->on_writable();
  return log;
}

}  // namespace onnxtrim
