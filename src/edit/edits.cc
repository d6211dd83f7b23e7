#include "edit/edits.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "edit/interface/cut.h"
#include "edit/interface/declared.h"
#include "edit/interface/images.h"
#include "edit/interface/input_value.h"
#include "edit/interface/io_types.h"
#include "edit/interface/pinned_sizes.h"
#include "edit/interface/renaming.h"
#include "edit/interface/zero_dims.h"
#include "infer/analysis.h"
#include "infer/declarations.h"
#include "ir/name_index.h"

namespace onnxtrim {
namespace {

// An annotation that is in doubt must not come to be believed because an input is pinned, or because the false ones
// before it are mended.
void forget_stale_annotations(Model& model, const Options& options) {
  const auto is_open = [](const DeclaredDim& dim) { return dim.size <= 0; };
  const auto is_dynamic = [&](Value input) {
    return !input->declared || !input->declared->dims || std::ranges::any_of(declared_dims(input), is_open);
  };
  const bool sets_sizes = !options.input_shapes.empty() || !options.dim_values.empty();
  const bool pins =
      !options.input_values.empty() || (sets_sizes && std::ranges::any_of(model.graph->inputs, is_dynamic));
  // No inference mends these, and runtimes take them over when they expand a call.
  if (pins) forget_declared_sizes(model, Declared::InFunctions);
  if (!relies_on_declarations(model)) return;
  const ZeroDims zero_dims(model.graph, options);
  Schemas schemas(model);
  const Analysis analysis(model, schemas, options);
  forget_doubtful_sizes(model, pins);
  zero_dims.restore();
}

// The samples stay on their axis of an image whose channels move behind its height and width.
void follow_moved_channels(Rebatching& rebatching, Graph main, Value image) {
  auto& samples = rebatching.inputs[std::ranges::find(main->inputs, image) - main->inputs.begin()];
  const int64_t channels = std::ssize(declared_dims(image)) - 3;
  if (samples && samples->axis >= channels) samples->axis += samples->axis == channels ? 2 : -1;
}

}  // namespace

EditLog edit_interface(Model& model, const Options& options) {
  forget_stale_annotations(model, options);
  std::vector<DimChange> changes;
  PinnedSizes pinned(model, options);
  const bool was_ranked = !unranked_end(model);
  // What is said about the old inputs comes before the cut, since the types of the new ones follow from it.
  const auto fix_inputs = [&](bool are_new) {
    const auto is_due = [&](const std::string& name) {
      const bool is_new = name.empty() ? !options.new_inputs.empty() : std::ranges::count(options.new_inputs, name) > 0;
      return is_new == are_new;
    };
    NameIndex<Value> inputs;
    for (const Value input : model.graph->inputs) inputs.add(input);
    for (const InputShape& shape : options.input_shapes) {
      if (!is_due(shape.name)) continue;
      const Value named = inputs.find(shape.name);
      std::ranges::copy(pin_input_shape(named ? named : find_input(model, shape.name), shape),
                        std::back_inserter(changes));
    }
    pinned.follow_formulas();
    for (const InputValue& value : options.input_values) {
      if (is_due(value.name)) set_input_value(model, value);
    }
  };
  pin_named_dims(model, options.dim_values);
  fix_inputs(false);
  if (!options.new_outputs.empty()) cut_outputs(model, options);
  drop_outputs(model, options.unused_outputs);
  const bool cuts = !options.new_inputs.empty() || !options.new_outputs.empty();
  const std::vector<std::string> also_needed = cuts ? cut_inputs(model, options) : std::vector<std::string>();
  pinned.note_open_dims();
  fix_inputs(true);
  if (const auto name = was_ranked ? unranked_end(model) : std::nullopt) refuse_unranked_cut(*name, options);

  EditLog log = resize_inputs(model, std::move(changes), options);
  pinned.require_fit();
  if (!also_needed.empty())
    log.notes.push_back(fmt::format("The outputs also need '{}', which stayed.", fmt::join(also_needed, "', '")));
  for (const Value image : change_image_format(model, options, log.notes)) {
    if (log.rebatching) follow_moved_channels(*log.rebatching, model.graph, image);
  }
  change_io_types(model, options, log.notes);
  apply_renamings(model, options.renamings);
  return log;
}

bool edits_interface(const Options& options) {
  const bool fixes_inputs = !options.input_shapes.empty() || !options.input_values.empty() || options.dynamic_batch;
  const bool cuts = !options.new_inputs.empty() || !options.new_outputs.empty() || !options.unused_outputs.empty();
  const bool changes_types = options.int32_io || !options.io_types.empty();
  const bool changes_form = changes_types || changes_images(options.image) || !options.dynamic_dims.empty();
  return fixes_inputs || cuts || changes_form || !options.renamings.empty();
}

}  // namespace onnxtrim
