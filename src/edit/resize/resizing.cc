#include "edit/resize/resizing.h"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>
#include <set>

#include "base/fail.h"
#include "edit/functions.h"
#include "edit/interface/declared.h"
#include "edit/resize/batch.h"
#include "edit/resize/dynamic_dims.h"
#include "edit/resize/extents.h"
#include "ir/liveness.h"

namespace onnxtrim {
namespace {

using Changes = std::vector<DimChange>;

int64_t declared_rank(Value input) {
  const bool has_dims = input->declared && input->declared->kind == TypeKind::Tensor && input->declared->dims;
  return has_dims ? std::ssize(*input->declared->dims) : -1;
}

DeclaredDim& declared_dim(const DimChange& change) { return (*change.input->declared->dims)[change.axis]; }

// The first axis of every input that starts with the same size as the leading one.
Changes dynamic_batch_of(const Model& model, std::vector<std::string>& notes) {
  std::vector<Value> fed = model.graph->inputs;
  std::erase_if(fed, [](Value input) { return has_default(input) || declared_rank(input) < 1; });
  if (fed.empty()) fail(ErrorKind::InvalidOption, "no input has an axis that could be a dynamic batch");
  const auto first_size = [](Value input) { return input->declared->dims->front().size; };
  // A list is more likely a setting than a batch.
  const Value leader = *std::ranges::max_element(fed, {}, [](Value input) { return declared_rank(input) > 1; });
  const int64_t batch = first_size(leader);
  if (batch <= 0) {
    notes.push_back(fmt::format("The batch of input '{}' is not fixed, so it was left as it is.", leader->name));
    return {};
  }
  Changes changes;
  for (const Value input : fed) {
    if (first_size(input) == batch) {
      changes.push_back({input, 0, batch, -1});
    } else {
      notes.push_back(
          fmt::format("Input '{}' does not start with a dim of {}, so all samples share it.", input->name, batch));
    }
  }
  return changes;
}

// Takes out the changes that are one batch. An old size of 1 counts as a batch on any axis: the exporter may have
// dropped whatever relates its indices, such as a causal mask, so it can only grow if they are independent.
Changes take_batch(Changes& changes) {
  const auto lead = std::ranges::find_if(changes, [](const DimChange& change) {
    return change.to >= 0 && (change.from == 1 || (change.axis == 0 && declared_rank(change.input) > 1));
  });
  if (lead == changes.end()) return {};
  Changes batch = {*lead};
  changes.erase(lead);
  std::erase_if(changes, [&](const DimChange& change) {
    const bool joins = change.from == batch[0].from && change.to == batch[0].to &&
                       std::ranges::count(batch, change.input, &DimChange::input) == 0;
    if (joins) batch.push_back(change);
    return joins;
  });
  return batch;
}

std::string unused_dim_name(const Model& model, const Changes& changes) {
  const std::vector<DeclaredDim*> dims = declared_dims(model, Declared::Everywhere);
  std::string name = "batch";
  const auto is_taken = [&] {
    return std::ranges::any_of(dims, [&](const DeclaredDim* dim) { return dim->name == name; }) ||
           std::ranges::any_of(model.graph->inputs, [&](Value input) { return input->name == name; }) ||
           std::ranges::count(model.graph->output_info, name, &GraphOutput::name) > 0 ||
           std::ranges::count(changes, name, &DimChange::name) > 0;
  };
  for (int suffix = 2; is_taken(); ++suffix) name = fmt::format("batch_{}", suffix);
  return name;
}

Rebatching rebatch(Model& model, const Changes& batch, const DeclaredDim& size, const Options& options,
                   std::vector<std::string>& notes) {
  const Graph main = model.graph;
  Rebatching result{.old_batch = batch[0].from, .dim_name = size.name, .inputs = {main->inputs.size(), std::nullopt}};
  const std::vector<std::optional<BatchedOutput>> outputs = change_batch(model, batch, options);
  forget_declared_sizes(model);
  for (const DimChange& change : batch) {
    declared_dim(change) = size;
    result.inputs[std::ranges::find(main->inputs, change.input) - main->inputs.begin()] = {change.axis};
    InputShape& undo = result.undo.emplace_back(InputShape{change.input->name, Ints(declared_rank(change.input))});
    undo.dims[change.axis] = change.from;
  }
  for (size_t slot = 0; slot < outputs.size(); ++slot) {
    const auto& output = outputs[slot];
    result.outputs.push_back(output ? std::optional(output->samples) : std::nullopt);
    if (!output) continue;
    auto& [name, declared] = main->output_info[slot];
    if (!declared.dims || std::ssize(*declared.dims) != output->rank) declared.dims.emplace(output->rank);
    (*declared.dims)[output->samples.axis] = output->is_whole_axis ? size : DeclaredDim();
    if (!output->is_whole_axis) {
      notes.push_back(fmt::format("Output '{}' has no axis for the batch; the samples share its axis {}.", name,
                                  output->samples.axis));
    }
  }
  return result;
}

}  // namespace

void refuse_change(const DimChange& change, std::string_view reason, const Options& options) {
  fail(ErrorKind::InvalidOption, "dim {} of input '{}' cannot {}: {}. To change only what the input declares, pass {}",
       change.axis, change.input->name,
       change.to < 0 ? "become dynamic" : fmt::format("change from {} to {}", change.from, change.to), reason,
       options.spell("--no-rederive-sizes"));
}

EditLog resize_inputs(Model& model, Changes changes, const Options& options) {
  EditLog log;
  const Changes dynamic = options.dynamic_batch ? dynamic_batch_of(model, log.notes) : Changes();
  const Changes dynamic_extents = dynamic_extents_of(model, options, log.notes);
  Changes wanted = dynamic;
  std::ranges::copy(dynamic_extents, std::back_inserter(changes));
  std::set<std::pair<uint32_t, int64_t>> taken;
  for (const DimChange& change : dynamic) taken.emplace(change.input->id, change.axis);
  for (const DimChange& change : std::views::reverse(changes)) {
    const auto is_same = [&](const DimChange& other) {
      return other.input == change.input && other.axis == change.axis;
    };
    if (change.to < 0 && std::ranges::any_of(dynamic, is_same))
      fail(ErrorKind::InvalidOption, "dim 0 of input '{}' is made dynamic twice", change.input->name);
    if (taken.emplace(change.input->id, change.axis).second) wanted.push_back(change);
  }
  changes.assign(wanted.rbegin(), wanted.rend() - std::ssize(dynamic));
  std::erase_if(changes, [](const DimChange& change) { return change.from == change.to; });
  if (changes.empty() && dynamic.empty()) return log;
  for (const DimChange& change : changes) {
    if (std::ranges::count(model.graph->inputs, change.input) == 0)
      fail(ErrorKind::InvalidOption, "'{}' gets another shape, but is no longer an input", change.input->name);
  }
  const std::string batch_name = unused_dim_name(model, changes);
  const auto size_of = [&](const DimChange& change) {
    if (change.to >= 0) return DeclaredDim{change.to};
    return DeclaredDim{-1, change.name.empty() ? batch_name : declared_name(change)};
  };

  if (!options.rederive_sizes) {
    for (const DimChange& change : wanted) declared_dim(change) = size_of(change);
    forget_declared_sizes(model);
    return log;
  }
  if (!model.functions.empty()) {
    inline_functions(model, options.should_cancel);
    log.notes.emplace_back("The model's functions were inlined, since each call may need other sizes.");
  }
  erase_unneeded_nodes(model);

  std::vector<Changes> batches;
  for (Changes batch = take_batch(changes); !batch.empty(); batch = take_batch(changes)) batches.push_back(batch);
  if (!dynamic.empty()) batches.push_back(dynamic);
  if (!changes.empty()) {
    log.changes_extents = true;
    const int64_t count = change_extents(model, changes, options);
    for (const DimChange& change : changes) declared_dim(change) = size_of(change);
    if (!dynamic_extents.empty()) require_other_sizes(model, dynamic_extents, options, log.notes);
    log.notes.push_back(
        fmt::format("A fixed dim changed, and {} node{} got new sizes. What the exporter folded into weights at the "
                    "old size cannot be seen, and stays.",
                    count, count == 1 ? "" : "s"));
  }
  for (const Changes& batch : batches) log.rebatching = rebatch(model, batch, size_of(batch[0]), options, log.notes);
  return log;
}

}  // namespace onnxtrim
