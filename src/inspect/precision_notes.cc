#include "inspect/precision_notes.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <ranges>
#include <utility>

#include "inspect/wording.h"

namespace onnxtrim {
namespace {

constexpr size_t kMostNamedInFloat32 = 3;

std::string cause_of(Hazard hazard, const Options& options) {
  switch (hazard) {
    case Hazard::None: return "to save Casts";
    case Hazard::Drift: return "as their rounding moved the outputs too far";
    case Hazard::Unseen: return "in bodies that could not be measured";
    case Hazard::Widened: return "as the model had cast them to it";
    case Hazard::Statistic: return "for sums, powers, logarithms and epsilons";
    case Hazard::Tiny: return "for numbers too small for float16";
    case Hazard::Huge: return "for numbers near or above float16's limit";
    case Hazard::Positions: return "for sizes and positions";
    case Hazard::Quantized: return "for quantization";
    case Hazard::Operator: return "for operators that need it or are unknown";
    default: return "by " + options.spell("--keep-float32");
  }
}

// The operands that an operator takes only as float32 go without saying, if the rest of it is converted.
bool is_worth_naming(const TypeGroup& group) {
  return group.kind == TypeGroup::Kind::Node && (!group.is_fixed || !group.results.empty());
}

}  // namespace

std::vector<std::string> notes_on_float16(const TypeGroups& groups, const HalfPlan& plan, const Options& options) {
  std::map<Hazard, std::vector<std::string>> nodes;
  std::vector<std::string> interface;
  double largest = 0;
  for (size_t index = 0; index < groups.all.size(); ++index) {
    const TypeGroup& group = groups.all[index];
    if (plan.retyping.converts[index]) continue;
    if (is_worth_naming(group)) nodes[plan.hazards[index]].push_back(fmt::format("'{}'", group.node->name));
    if (group.is_interface() && !group.is_kept_interface(options)) {
      const bool is_input = group.kind == TypeGroup::Kind::Input;
      interface.push_back(is_input ? fmt::format("input '{}'", group.results[0]->name)
                                   : fmt::format("output '{}'", value_of(group.reads[0])->name));
    }
    if (plan.hazards[index] != Hazard::Huge) continue;
    for (const Value result : group.results) largest = std::fmax(largest, plan.peaks[result->id]);
    for (const Use& use : group.reads) largest = std::fmax(largest, plan.peaks[value_of(use)->id]);
  }

  std::vector<std::string> notes;
  for (auto& [hazard, names] : std::views::reverse(nodes)) {
    const std::string count = counted(std::ssize(names), "node");
    const std::string extent = hazard == Hazard::Huge ? fmt::format(" (up to {:.3g})", largest) : "";
    notes.push_back(fmt::format("Kept {} in float32 {}{}: {}.", count, cause_of(hazard, options), extent,
                                listed(std::move(names), kMostNamedInFloat32)));
  }
  if (!interface.empty()) notes.push_back(fmt::format("Still float32: {}.", listed(std::move(interface))));
  if (plan.mask != 0) notes.push_back(fmt::format("A mask's minus infinity is now -{}.", plan.mask));
  return notes;
}

std::string advice_on_drift(const Options& options) {
  return fmt::format("A check with {} finds where the error starts, and {} keeps those nodes precise.",
                     options.spell("--layers"), options.spell("--keep-float32"));
}

}  // namespace onnxtrim
