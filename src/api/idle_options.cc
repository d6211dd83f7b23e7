#include "api/idle_options.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <map>
#include <set>

#include "api/custom_rewriter.h"
#include "base/printable.h"
#include "edit/interface/interface.h"
#include "ir/name_index.h"
#include "onnxtrim/extensions.h"
#include "rewrite/driver.h"
#include "rules/catalogue.h"

namespace onnxtrim {
namespace {

class IdleOptions {
 public:
  IdleOptions(const Model& model, const Options& options, const Target& target)
      : model_(model), options_(options), target_(target), fed_(model.graph->inputs) {
    std::erase_if(fed_, has_default);
  }

  std::vector<std::string> find() {
    look_at_switches();
    look_at_named_rules();
    look_at_model();
    look_at_shapes();
    look_at_interface();
    return std::move(notes_);
  }

 private:
  void note(std::string_view usage, std::string_view reason) {
    notes_.push_back(printable(fmt::format("{} changes nothing: {}.", options_.spell(usage), reason)));
  }

  // Whether the same rules run with either value.
  template <class Field>
  bool selects_alike(Field Options::* field, const Field& one, const Field& other) const {
    Options first = options_, second = options_;
    first.*field = one;
    second.*field = other;
    const bool lowers_alike =
        !target_.limits_nodes() || selected_lowerings(first, target_) == selected_lowerings(second, target_);
    return lowers_alike && selected_rules(first, target_) == selected_rules(second, target_);
  }

  void look_at_switches() {
    if (options_.aggressive && selects_alike(&Options::aggressive, true, false))
      note("--aggressive", "other options decide on its rules");
    if (!options_.fused_ops && selects_alike(&Options::fused_ops, true, false))
      note("--no-fused-ops", "no rule that fuses is on");
    const bool has_no_limits = !options_.converter.empty() && !target_.limits_nodes() && !target_.needs_static_shapes;
    const bool wants_newer_opset =
        std::max(target_.min_opset, target_.preferred_opset.value_or(0)) > model_.graph->opset;
    if (has_no_limits && !wants_newer_opset && selected_rules(options_, target_) == selected_rules(options_, {}))
      note("--for " + target_.name, "the rules suit that converter already");
    if (options_.tensor_size_threshold && selected_rules(options_, target_).empty())
      note("--no-large-tensor", "nothing is folded");
    if (options_.external_data_threshold && options_.save_as_external_data)
      note("--external-data-threshold", options_.spell("--save-as-external-data") + " holds at any size");
  }

  void look_at_named_rules() {
    const bool has_own_rules = options_.extensions != nullptr && !options_.extensions->rules.empty();
    for (const std::string& name : options_.skipped_rules) {
      if (name == kCustomRewriter) continue;
      if (!selects_alike(&Options::skipped_rules, {name}, {})) continue;
      if (is_rule(name)) {
        notes_.push_back(fmt::format("Skipping '{}' changes nothing: that rule is off already.", name));
      } else if (!has_own_rules) {
        notes_.push_back(printable(
            fmt::format("Skipping '{}' changes nothing: no rule has that name{}.", name, hint_at_rule(name))));
      }
    }
    for (const std::string& name : options_.extra_rules) {
      if (!selects_alike(&Options::extra_rules, {name}, {})) continue;
      // Naming a lowering also lets it change the rounding before a jump.
      if (find_rule(all_lowerings(), name) != nullptr) {
        if (!target_.limits_nodes()) note("--enable-optimization " + name, "a lowering needs a target with limits");
        continue;
      }
      const bool is_on =
          !selects_alike(&Options::skipped_rules, {name}, {}) && std::ranges::count(options_.skipped_rules, name) == 0;
      note("--enable-optimization " + name, is_on ? "that rule is on already" : "another option leaves that rule out");
    }
  }

  void look_at_model() {
    if (options_.inline_functions && model_.functions.empty()) note("--inline-functions", "the model has no functions");
    const auto target = options_.target_opset == kLatestOpset ? kNewestOpset : options_.target_opset.value_or(-1);
    const bool overrules_target = !options_.converter.empty();
    if (target == model_.graph->opset && !overrules_target)
      note("--target-opset", fmt::format("the model has opset {} already", target));
    const auto has_initializers = [](Graph graph) { return !graph->initializers.empty(); };
    const bool lists_none = fed_.size() == model_.graph->inputs.size();
    if (!options_.initializers_as_constants && lists_none &&
        std::ranges::none_of(graphs_within(model_.graph), has_initializers))
      note("--initializers-as-non-constants", "the model has no initializers");
    if (options_.listed_initializers != ListedInitializers::Auto && lists_none) {
      const bool keeps = options_.listed_initializers == ListedInitializers::Inputs;
      note(keeps ? "--mutable-initializer" : "--freeze-initializers", "no initializer is listed as an input");
    }
  }

  static bool has_shape_already(Value input, const InputShape& shape) {
    if (!input || !input->declared || !input->declared->dims) return false;
    const auto stays = [](int64_t size, const DeclaredDim& dim) { return size <= 0 || size == dim.size; };
    return std::ranges::equal(shape.dims, *input->declared->dims, stays);
  }

  // A name such as `past + seq` also speaks of other dims.
  bool may_relate_dims() const {
    const auto is_plain = [](unsigned char letter) { return std::isalnum(letter) != 0 || letter == '_'; };
    std::set<std::string_view> names;
    for (const Value input : model_.graph->inputs) {
      if (!input->declared) continue;
      if (input->declared->kind != TypeKind::Tensor) return true;
      for (const DeclaredDim& dim : declared_dims(input)) {
        if (!dim.name.empty() && !(names.insert(dim.name).second && std::ranges::all_of(dim.name, is_plain)))
          return true;
      }
    }
    return false;
  }

  void look_at_shapes() {
    std::map<std::string_view, int64_t> sizes;
    for (const auto& [name, size] : options_.dim_values) {
      const auto [earlier, is_first] = sizes.emplace(name, size);
      if (!is_first) note("--set-dim", fmt::format("'{}' has been set to {} already", name, earlier->second));
    }
    const bool frees_dims = options_.dynamic_batch || !options_.dynamic_dims.empty();
    if (!options_.rederive_sizes && options_.input_shapes.empty() && !frees_dims)
      note("--no-rederive-sizes", "no fixed dim changes");
    if (!options_.new_inputs.empty()) return;  // The inputs will be others.
    NameIndex<Value> inputs;
    for (const Value input : fed_) inputs.add(input);
    for (const InputShape& shape : options_.input_shapes) {
      const Value input = shape.name.empty() && fed_.size() == 1 ? fed_[0] : inputs.find(shape.name);
      if (has_shape_already(input, shape))
        note("--overwrite-input-shape", fmt::format("input '{}' has that shape already", input->name));
    }
    if (options_.trust_dim_names && !frees_dims && !may_relate_dims())
      note("--trust-dim-names", "no two input dims have one name");
  }

  void look_at_interface() {
    for (const auto& [from, to] : options_.renamings) {
      if (from == to) note("--rename", fmt::format("'{}' has that name already", from));
    }
    if (!std::ranges::all_of(fed_, &Value::is_used)) return;  // A cut drops those.
    const auto name_of = [](Value input) { return input->name; };
    if (!fed_.empty() && std::ranges::equal(options_.new_inputs, fed_, {}, {}, name_of))
      note("--inputs", "the model starts at those tensors already");
    const auto& outputs = model_.graph->output_info;
    if (!outputs.empty() && std::ranges::equal(options_.new_outputs, outputs, {}, {}, &GraphOutput::name))
      note("--outputs", "the model ends at those tensors already");
  }

  const Model& model_;
  const Options& options_;
  const Target& target_;
  std::vector<Value> fed_;  // The inputs without a default.
  std::vector<std::string> notes_;
};

}  // namespace

std::vector<std::string> notes_on_idle_options(const Model& model, const Options& options, const Target& target) {
  return IdleOptions(model, options, target).find();
}

}  // namespace onnxtrim
