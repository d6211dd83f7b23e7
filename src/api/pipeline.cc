#include "api/pipeline.h"

#include <fmt/format.h>

#include "edit/interface.h"
#include "infer/declarations.h"
#include "ir/writable.h"
#include "rewrite/driver.h"
#include "rules/catalogue.h"

namespace onnxtrim {
namespace {

void apply_edits(Model& model, const Options& options, PipelineLog& log) {
  const bool keeps_listed =
      !options.initializers_as_constants && options.listed_initializers == ListedInitializers::Auto;
  const size_t weights =
      settle_listed_initializers(model, keeps_listed ? ListedInitializers::Inputs : options.listed_initializers);
  if (weights > 0) {
    log.notes.push_back(fmt::format(
        "{} of the inputs had an initializer and became weights; --mutable-initializer keeps them as inputs.",
        weights));
  }
  if (!options.initializers_as_constants) freeze_initializers(model);
  pin_named_dims(model, options.dim_values);
  pin_input_shapes(model, options.input_shapes);
  drop_outputs(model, options.unused_outputs);
}

}  // namespace

PipelineLog run_pipeline(Model& model, const Options& options) {
  const std::vector<const Rule*> rules = selected_rules(options);
  PipelineLog log;
  apply_edits(model, options, log);
  {
    Driver driver(model, rules, options);
    driver.run();
    declare_inferred_types(model, options.value_info);
    log.rules_fired.assign(driver.rules_fired().begin(), driver.rules_fired().end());
    std::ranges::move(driver.notes(), std::back_inserter(log.notes));
  }
  make_writable(model);
  if (options.listed_initializers == ListedInitializers::Auto && options.initializers_as_constants)
    record_optional_inputs(model);
  return log;
}

}  // namespace onnxtrim
