#include "edit/resize/dynamic_dims.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/fail.h"
#include "base/parsing.h"
#include "edit/resize/resizing.h"
#include "infer/size_probe.h"
#include "ir/describe.h"

namespace onnxtrim {
namespace {

// In "32*h", the size is a multiple of 32.
void set_dynamic_name(DimChange& change, const std::string& written) {
  const size_t star = written.find('*');
  change.name = written;
  if (star == std::string::npos) return;
  const auto step = parse_number<int64_t>(std::string_view(written).substr(0, star));
  change.name = written.substr(star + 1);
  if (step < 1 || change.name.empty() || change.name.find('*') != std::string::npos)
    fail(ErrorKind::InvalidOption, "'{}' is neither a dim's name nor a multiple such as 32*height", written);
  change.step = step.value_or(1);
  if (change.from % change.step != 0) {
    fail(ErrorKind::InvalidOption, "dim {} of input '{}' is {}, which is no multiple of {}", change.axis,
         change.input->name, change.from, change.step);
  }
}

void require_agreement(const DimChange& earlier, const DimChange& change) {
  if (earlier.input == change.input && earlier.axis == change.axis)
    fail(ErrorKind::InvalidOption, "dim {} of input '{}' is made dynamic twice", change.axis, change.input->name);
  if (earlier.name == change.name && earlier.from / earlier.step != change.from / change.step) {
    fail(ErrorKind::InvalidOption, "'{}' cannot name both a dim of {} and one of {}", change.name, earlier.from,
         change.from);
  }
}

InputSizes rescaled_sizes(Graph main, const std::vector<DimChange>& dynamic, bool doubles) {
  InputSizes sizes = declared_sizes(main);
  for (const DimChange& change : dynamic) {
    const int64_t half = change.step * std::max<int64_t>(change.from / change.step / 2, 1);
    const auto slot = std::ranges::find(main->inputs, change.input) - main->inputs.begin();
    sizes[slot][change.axis] = doubles ? std::min(2 * change.from, kLargestDim) : half;
  }
  return sizes;
}

}  // namespace

std::vector<DimChange> dynamic_extents_of(const Model& model, const Options& options, std::vector<std::string>& notes) {
  std::vector<DimChange> changes;
  for (const DynamicDim& wish : options.dynamic_dims) {
    if (wish.input.empty() && std::ranges::count(model.graph->inputs, false, has_default) != 1)
      fail(ErrorKind::InvalidOption, "an axis needs its input's name, as in NAME:{}={}", wish.axis, wish.name);
    const Value input = find_input(model, wish.input);
    const std::span dims = declared_dims(input);
    const int64_t rank = input->declared && input->declared->kind == TypeKind::Tensor ? std::ssize(dims) : 0;
    if (wish.axis < -rank || wish.axis >= rank)
      fail(ErrorKind::InvalidOption, "input '{}' declares {} dims, so it has no axis {}", input->name, rank, wish.axis);
    const int64_t axis = wish.axis < 0 ? wish.axis + rank : wish.axis;
    if (dims[axis].size <= 0) {
      notes.push_back(fmt::format("Dim {} of input '{}' is not fixed, so it was left as it is.", axis, input->name));
      continue;
    }
    DimChange change{.input = input, .axis = axis, .from = dims[axis].size, .to = -1};
    set_dynamic_name(change, wish.name);
    if (change.from == 1 && options.rederive_sizes) {
      const std::string_view why = "the exporter may have dropped what relates the indices of a dim of 1";
      refuse_change(change, fmt::format("{}. For a batch, there is {}", why, options.spell("--dynamic-batch")),
                    options);
    }
    for (const DimChange& earlier : changes) require_agreement(earlier, change);
    changes.push_back(std::move(change));
  }
  return changes;
}

std::string declared_name(const DimChange& dynamic) {
  return dynamic.step == 1 ? dynamic.name : fmt::format("{}*{}", dynamic.step, dynamic.name);
}

void require_other_sizes(Model& model, const std::vector<DimChange>& dynamic, const Options& options,
                         std::vector<std::string>& notes) {
  const auto larger = find_size_conflict(model, rescaled_sizes(model.graph, dynamic, true), options.should_cancel);
  if (!larger || larger->above) return;
  const std::string fault = describe(larger->node) + " would fail";
  const auto smaller = find_size_conflict(model, rescaled_sizes(model.graph, dynamic, false), options.should_cancel);
  if (smaller && !smaller->below) refuse_change(dynamic[0], fault + " at other sizes", options);
  notes.push_back(fmt::format("The dynamic dims cannot grow to twice their old sizes: {}.", fault));
}

}  // namespace onnxtrim
