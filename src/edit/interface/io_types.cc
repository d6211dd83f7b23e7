#include "edit/interface/io_types.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <map>
#include <set>

#include "base/fail.h"
#include "base/nearest.h"
#include "edit/interface/input_adapter.h"

namespace onnxtrim {
namespace {

ElementType parse_io_type(std::string_view name) {
  if (name == "float32") return ElementType::Float;
  if (name == "float64") return ElementType::Double;
  std::vector<std::string_view> names;
  for (int32_t number = 1; number <= static_cast<int32_t>(ElementType::Double); ++number) {
    const auto type = static_cast<ElementType>(number);
    if (type == ElementType::String) continue;
    if (name_of(type) == name) return type;
    names.push_back(name_of(type));
  }
  fail(ErrorKind::InvalidOption, "'{}' is none of the types {}", name, fmt::join(names, ", "));
}

class IoTypes {
 public:
  IoTypes(Model& model, const Options& options, std::vector<std::string>& notes)
      : model_(model), options_(options), notes_(notes) {
    std::set<std::string> known;
    for (const Value input : model.graph->inputs) known.insert(input->name);
    for (const GraphOutput& output : model.graph->output_info) known.insert(output.name);
    for (const auto& [name, type] : options.io_types) {
      if (!known.contains(name))
        fail(ErrorKind::InvalidOption, "the model has no input or output '{}'{}", name, did_you_mean(name, known));
      named_[name] = parse_io_type(type);
    }
  }

  void change() {
    for (const Value input : model_.graph->inputs) change_input(input);
    for (size_t slot = 0; slot < model_.graph.outputs().size(); ++slot) change_output(slot);
    if (options_.int32_io && !has_met_int64_)
      notes_.push_back(options_.spell("--int32-io") + " changes nothing: no input or output is int64.");
  }

 private:
  // Only a plain tensor can be cast. A default would have to change its type with the input.
  std::optional<ElementType> new_type(const std::string& name, const Declaration& declared, bool is_optional) {
    const bool can_cast = declared.kind == TypeKind::Tensor && !is_optional &&
                          (is_computable(declared.element) || is_integer(declared.element));
    const std::string_view obstacle = is_optional ? "it has a default value" : "it is not a tensor of numbers";
    has_met_int64_ |= declared.element == ElementType::Int64;
    if (const auto entry = named_.find(name); entry != named_.end()) {
      if (entry->second == declared.element) return std::nullopt;
      if (!can_cast) fail(ErrorKind::InvalidOption, "'{}' cannot get another type: {}", name, obstacle);
      return entry->second;
    }
    if (!options_.int32_io || declared.element != ElementType::Int64) return std::nullopt;
    if (can_cast) return ElementType::Int32;
    notes_.push_back(fmt::format("'{}' stays int64: {}.", name, obstacle));
    return std::nullopt;
  }

  void change_input(Value input) {
    const auto type = input->declared ? new_type(input->name, *input->declared, has_default(input)) : std::nullopt;
    if (!type) return;
    InputAdapter adapter(model_, input);
    adapter.take_as(*type);
    adapter.finish();
  }

  void change_output(size_t slot) {
    const Graph main = model_.graph;
    auto& [name, declared] = main->output_info[slot];
    if (is_passed_through(main, slot)) return;
    const auto type = new_type(name, declared, false);
    if (!type) return;
    Builder builder(model_, nullptr, main->results);
    const Node cast = builder.emit(Op::Cast, std::array{main.outputs()[slot]}, {{"to", static_cast<int64_t>(*type)}});
    Model::set_input(main->results, slot, cast.output());
    declared.element = *type;
  }

  Model& model_;
  const Options& options_;
  std::vector<std::string>& notes_;
  std::map<std::string, ElementType> named_;
  bool has_met_int64_ = false;
};

}  // namespace

void change_io_types(Model& model, const Options& options, std::vector<std::string>& notes) {
  if (!options.int32_io && options.io_types.empty()) return;
  require_adapter_opset(model, options);
  IoTypes(model, options, notes).change();
}

}  // namespace onnxtrim
