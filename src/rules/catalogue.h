#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "onnxtrim/options.h"
#include "rewrite/remedy.h"
#include "rewrite/rule.h"
#include "target/target.h"

namespace onnxtrim {

// Steps that the pipeline takes by itself.
constexpr std::string_view kDropUnusedFunction = "drop_unused_function";
constexpr std::string_view kDropUnusedOpset = "drop_unused_opset";
constexpr std::string_view kNameInputDims = "name_input_dims";

struct RuleFamily {
  std::string_view title;
  std::span<const Rule> rules;
};

// Every rule. For one node, they are tried in this order.
std::vector<RuleFamily> rule_families();

// Every option that keeps the rule from running. It is empty for a rule that runs.
Remedy how_to_turn_on(const Rule& rule, const Options& options, const Target& target);
// The option that keeps a lowering from the nodes that the target refuses, as a clause. It is empty if there is none.
std::string why_lowering_is_off(const Rule& rule, const Options& options, const Target& target);
// The rules that these options turn on. Throws if they add, or the target names, a rule that does not exist.
std::vector<const Rule*> selected_rules(const Options& options, const Target& target);
// Every lowering, whether it is on or not.
std::vector<const Rule*> all_lowerings();
std::vector<const Rule*> selected_lowerings(const Options& options, const Target& target);
// Whether a built-in rule has this name, or goes by it in onnxsim.
bool is_rule(std::string_view name);
// " (did you mean 'fuse_gelu'?)" or nothing.
std::string hint_at_rule(std::string_view name);

}  // namespace onnxtrim
