#include "rules/catalogue.h"

#include <algorithm>
#include <ranges>

#include "base/fail.h"
#include "base/nearest.h"
#include "rewrite/driver.h"
#include "rules/families.h"

namespace onnxtrim {
namespace {

bool is_among(std::string_view name, std::string_view words) {
  const auto is_name = [&](auto word) { return std::ranges::equal(word, name); };
  return !name.empty() && std::ranges::any_of(std::views::split(words, ' '), is_name);
}

bool goes_by(const Rule& rule, std::string_view name) {
  return rule.name == name || is_among(name, rule.onnxsim_names);
}

bool is_named_in(const Rule& rule, const std::vector<std::string>& names) {
  return std::ranges::any_of(names, [&](const std::string& name) { return goes_by(rule, name); });
}

std::vector<const Rule*> all_rules() {
  std::vector<const Rule*> rules;
  for (const RuleFamily& family : rule_families()) {
    for (const Rule& rule : family.rules) rules.push_back(&rule);
  }
  return rules;
}

std::vector<std::string> all_names() {
  std::vector<std::string> names;
  for (const Rule* rule : all_rules()) {
    names.emplace_back(rule->name);
    for (const auto word : std::views::split(rule->onnxsim_names, ' ')) names.emplace_back(word.begin(), word.end());
  }
  return names;
}

void require_rules(const std::vector<std::string>& names, std::string_view source, const Options& options) {
  for (const std::string& name : names) {
    if (is_rule(name)) continue;
    fail(ErrorKind::InvalidOption, "{}there is no rule named '{}'{}; {} shows them", source, name, hint_at_rule(name),
         options.spell("--list-rules"));
  }
}

// The flag that leaves the rule out even where it is named, if there is one.
std::string_view flag_against(const Rule& rule, const Options& options) {
  if (is_named_in(rule, options.skipped_rules)) return "--skip-optimization";
  if ((rule.flags & kRounds) != 0 && options.exact) return "--exact";
  return (rule.flags & kFusesOp) != 0 && !options.fused_ops ? "--no-fused-ops" : "";
}

std::string left_out_by(std::string_view flag, const Options& options) {
  return options.spell(flag) + " leaves it out";
}
std::string turned_on_by(std::string_view flag, const Options& options) { return options.spell(flag) + " turns it on"; }

}  // namespace

std::vector<RuleFamily> rule_families() {
  return {
      {"Constants and dead code", driver_rules()},
      {"No-ops", no_op_rules()},
      {"Operands that are sizes", size_operand_rules()},
      {"Broadcasts", broadcast_rules()},
      {"Counting indices", counting_rules()},

      // Fused operators are recognised before anything takes their parts.
      {"Normalizations", norm_rules()},
      {"Activations", activation_rules()},
      {"Rectifiers", rectifier_rules()},
      {"Attention in ONNX Runtime", multi_head_attention_rules()},
      {"Attention", attention_rules()},
      {"Rotary embeddings", rotary_rules()},
      {"Biases in attention", attention_bias_rules()},

      // Single elements.
      {"Elementwise identities", identities_rules()},
      {"Logic", logic_rules()},
      {"Clamps", clamp_rules()},
      {"Casts", cast_rules()},
      {"Label encoders", label_encoder_rules()},

      // Indexing and layout.
      {"Slices and Splits", slice_rules()},
      {"Concats", concat_rules()},
      {"Gathers", gather_rules()},
      {"Scatters", scatter_rules()},
      {"Lookup tables", lookup_rules()},
      {"NonZero", non_zero_rules()},
      {"Chains of views", view_chain_rules()},
      {"Views of a Split's pieces", split_views_rules()},
      {"Moving views", moving_views_rules()},
      {"Residual streams", residual_stream_rules()},
      {"Gathers of rows", row_gather_rules()},

      // Weights.
      {"Convolutions", conv_rules()},
      {"Gemm and MatMul", gemm_rules()},
      {"Einsums", einsum_product_rules()},
      {"Constant scales and shifts", affine_rules()},
      {"Scales that move into weights", scale_rules()},

      // Windows, reductions and quantization.
      {"Pads", pad_rules()},
      {"Resizes, pools and windows", resampling_rules()},
      {"Reductions", reduction_rules()},
      {"Recurrent layers", recurrence_rules()},
      {"Quantization", quantization_rules()},

      // Control flow.
      {"Branches", branch_rules()},
      {"Loops", loop_rules()},
      {"Unrolling", unroll_rules()},
      {"Scan outputs", scan_output_rules()},
      {"Sequences and optionals", sequence_rules()},
      {"Unused outputs, functions and imports", tidying_rules()},

      {"Speed in ONNX Runtime", runtime_speed_rules()},

      // Of several forms with chains of one length, the first is taken.
      {"Lowering by definition", definition_lowerings()},
      {"Lowering ranks", rank_lowerings()},
      {"Lowering operators that move elements", move_lowerings()},
      {"Lowering scatters", scatter_lowerings()},
      {"Lowering windows, Pad and Resize", image_lowerings()},
      {"Lowering GridSample", grid_sample_lowerings()},
      {"Lowering activations", activation_lowerings()},
      {"Lowering small operators", arithmetic_lowerings()},
      {"Lowering reductions and norms", reduction_lowerings()},
      {"Lowering other layers", layer_lowerings()},
      {"Lowering recurrent layers", recurrence_lowerings()},
      {"Lowering quantized layers", quantized_lowerings()},
      {"Lowering element types", narrowing_lowerings()},
      {"Lowering masks", mask_lowerings()},
  };
}

bool is_rule(std::string_view name) {
  return std::ranges::any_of(all_rules(), [&](const Rule* rule) { return goes_by(*rule, name); });
}

std::string hint_at_rule(std::string_view name) { return did_you_mean(name, all_names()); }

Remedy how_to_turn_on(const Rule& rule, const Options& options, const Target& target) {
  const auto has = [&](unsigned flags) { return (rule.flags & flags) != 0; };
  Remedy remedy;
  const auto drop = [&](const char* flag) {
    remedy.drop.emplace_back(flag);
    remedy.clauses.push_back(left_out_by(flag, options));
  };
  if (is_named_in(rule, options.skipped_rules)) drop("--skip-optimization");
  if (has(kRounds) && options.exact) drop("--exact");
  if (has(kFusesOp) && !options.fused_ops) drop("--no-fused-ops");
  if (has(kFolds) && !options.fold_constants) drop("--skip-constant-folding");
  if (has(kFolds) || is_named_in(rule, options.extra_rules)) return remedy;
  if (!options.apply_rules) {
    if (!is_named_in(rule, options.skipped_rules)) remedy.drop.emplace_back("--skip-optimization");
    remedy.clauses.emplace_back("all rules are skipped");
  }
  const bool is_added = is_named_in(rule, target.added_rules), is_skipped = is_named_in(rule, target.skipped_rules);
  if (is_skipped) remedy.clauses.push_back(left_out_by("--for", options));
  if (is_skipped || (has(kByName) && !is_added)) {
    remedy.add = {"--enable-optimization", std::string(rule.name)};
  } else if (has(kAggressive) && !options.aggressive && !is_added) {
    remedy.add = {"--aggressive"};
  }
  if (!remedy.add.empty()) remedy.clauses.push_back(turned_on_by(remedy.add[0], options));
  return remedy;
}

std::string why_lowering_is_off(const Rule& rule, const Options& options, const Target& target) {
  if (const std::string_view flag = flag_against(rule, options); !flag.empty()) return left_out_by(flag, options);
  if (is_named_in(rule, options.extra_rules)) return {};
  if (is_named_in(rule, target.skipped_rules)) return left_out_by("--for", options);
  if ((rule.flags & kApproximates) == 0) return {};
  if (options.exact) return left_out_by("--exact", options);
  return is_named_in(rule, target.added_rules) ? "" : turned_on_by("--enable-optimization", options);
}

std::vector<const Rule*> selected_rules(const Options& options, const Target& target) {
  require_rules(options.extra_rules, "", options);
  for (const auto* names : {&target.added_rules, &target.skipped_rules})
    require_rules(*names, "the target '" + target.name + "': ", options);
  std::vector<const Rule*> rules = all_rules();
  std::erase_if(rules, [&](const Rule* rule) {
    const bool only_lowers = (rule->flags & (kLowers | kByName | kAggressive)) == kLowers;
    return only_lowers || !how_to_turn_on(*rule, options, target).clauses.empty();
  });
  return rules;
}

std::vector<const Rule*> all_lowerings() {
  std::vector<const Rule*> rules = all_rules();
  std::erase_if(rules, [](const Rule* rule) { return (rule->flags & kLowers) == 0; });
  return rules;
}

std::vector<const Rule*> selected_lowerings(const Options& options, const Target& target) {
  std::vector<const Rule*> rules = all_lowerings();
  std::erase_if(rules, [&](const Rule* rule) { return !why_lowering_is_off(*rule, options, target).empty(); });
  return rules;
}

}  // namespace onnxtrim
