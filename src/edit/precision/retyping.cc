#include "edit/precision/retyping.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <optional>
#include <span>
#include <utility>

#include "edit/precision/fewest_casts.h"
#include "ir/writable.h"
#include "rewrite/builder.h"
#include "tensor/chunks.h"
#include "tensor/numbers.h"

namespace onnxtrim {
namespace {

constexpr int kFirstClipWithInputs = 11;

// Infinities stay, since a model may test for them or for the NaN that they cause.
Bytes capped(const Bytes& floats, float cap) {
  Bytes result(floats.size());
  std::ranges::transform(floats.view<float>(), result.fill<float>().begin(),
                         [cap](float number) { return std::isinf(number) ? number : std::clamp(number, -cap, cap); });
  return result;
}

Tensor converted_lazily(const Tensor& data, ElementType to, std::optional<double> cap) {
  const auto kernel = [to, cap](std::span<const Tensor> operands) {
    const Bytes floats = to_lane(operands[0].load(), operands[0].type());
    return *convert(cap ? capped(floats, static_cast<float>(*cap)) : floats, ElementType::Float, to);
  };
  LazyTensor lazy{.make = [kernel, data] { return kernel({&data, 1}); }, .work = data.count()};
  make_chunked(lazy, kernel, {data}, to, data.dims());
  return {to, data.dims(), std::move(lazy)};
}

// The earliest node of the value's own graph that holds one of these reads.
Node first_reader(Value value, const std::vector<Use>& reads) {
  Node first = value->graph->results;
  for (auto [node, slot] : reads) {
    while (node->graph != value->graph) node = node->graph->owner;
    if (node->position < first->position) first = node;
  }
  return first;
}

bool is_graph_output(const Use& use) { return use.node.is(Op::Boundary); }

class Retyper {
 public:
  Retyper(Model& model, const TypeGroups& groups, const Retyping& plan) : model_(model), groups_(groups), plan_(plan) {}

  void run() {
    std::vector<Reads> reads(groups_.value_count());
    for (size_t index = 0; index < groups_.all.size(); ++index) {
      const TypeGroup& group = groups_.all[index];
      for (const Use& use : group.reads) {
        Reads& of_value = reads[value_of(use)->id];
        (plan_.converts[index] ? of_value.of_new : of_value.of_old).push_back(use);
      }
      if (plan_.converts[index]) convert_group(group);
    }
    for (const Value value : groups_.values) {
      const auto& [of_old, of_new] = reads[value->id];
      if (groups_.is_weight(value)) {
        convert_weight(value, reads[value->id]);
      } else if (plan_.converts[groups_.maker_of(value)]) {
        cast_for(of_old, value, groups_.from);
      } else {
        cast_for(of_new, value, groups_.to);
      }
    }
  }

 private:
  struct Reads {
    std::vector<Use> of_old, of_new;
  };

  std::optional<double> cap_of(Value value) const {
    const auto cap = plan_.caps.find(value->id);
    return cap != plan_.caps.end() ? std::optional(cap->second) : std::nullopt;
  }

  void set_type(Value value) const {
    value->type.element = groups_.to;
    value->contents = {};
    if (value->declared && value->declared->element == groups_.from) value->declared->element = groups_.to;
    if (!value->stored) return;
    value->stored = converted_lazily(value->stored, groups_.to, cap_of(value));
    if (value->origin == Origin::Initializer) Analysis::adopt(value);
  }

  void convert_group(const TypeGroup& group) const {
    for (const Value result : group.results) set_type(result);
    for (const auto& [reader, slot] : group.reads) {
      if (!reader.is(Op::Boundary)) continue;
      ElementType& declared = reader->graph->output_info[slot].declared.element;
      if (declared == groups_.from) declared = groups_.to;
    }
    if (group.kind == TypeGroup::Kind::Node && !group.results.empty()) convert_attributes(group.node);
  }

  void convert_attributes(Node node) const {
    const auto type = static_cast<int64_t>(groups_.to);
    for (const char* name : {"to", "dtype", "output_dtype", "output_datatype"}) {
      if (node.int_attribute(name, 0) == static_cast<int64_t>(groups_.from)) set_attribute(node, {name, type});
    }
    if (node.is(Op::SequenceEmpty)) set_attribute(node, {"dtype", type});
    if (node.is(Op::ConstantOfShape)) {
      const auto* given = node.attribute<Tensor>("value");
      const Tensor fill = given != nullptr ? *given : scalar_tensor(groups_.from, 0).with_dims({1});
      set_attribute(node, {"value", converted_lazily(fill, groups_.to, cap_of(node.output())).loaded()});
    }
  }

  Value add_weight(Graph graph, std::string name, const Tensor& data) {
    const Value weight = model_.add_initializer(graph, std::move(name), data);
    Analysis::adopt(weight);
    return weight;
  }

  void convert_weight(Value weight, const Reads& reads) {
    const bool is_stored_once = reads.of_old.empty() || plan_.stored_converted.contains(weight->id);
    if (reads.of_new.empty() && !is_stored_once) return;
    if (is_stored_once && weight->origin == Origin::Initializer) {
      set_type(weight);
      return cast_for(reads.of_old, weight, groups_.from);
    }
    // A large weight is not stored twice.
    const Tensor data = weight_of(weight);
    if (!reads.of_old.empty() && data.count() > kChunkElements && !cap_of(weight))
      return cast_for(reads.of_new, weight, groups_.to);
    const Value copy =
        add_weight(weight->graph, name_for(weight, groups_.to), converted_lazily(data, groups_.to, cap_of(weight)));
    for (const auto& [node, slot] : reads.of_new) Model::set_input(node, slot, copy);
    if (weight.is_used()) return;
    copy->name = weight->name;
    Model::erase_node(weight.producer());
  }

  static std::string name_for(Value value, ElementType type) {
    return fmt::format("{}_{}", value->name, type == ElementType::Float ? "float32" : name_of(type));
  }

  Value append(Node before, Op op, const Values& inputs, Attributes attributes) {
    const Value result = model_.add_output(model_.add_node(before, op, inputs, std::move(attributes)), 0);
    result->type = inputs[0]->type;
    return result;
  }

  Value clipped(Node before, Value value, double cap) {
    if (before.opset() < kFirstClipWithInputs)
      return append(before, Op::Clip, {value}, {{"min", static_cast<float>(-cap)}, {"max", static_cast<float>(cap)}});
    const auto bound = [&](double number) { return add_weight(value->graph, {}, scalar_tensor(groups_.from, number)); };
    return append(before, Op::Clip, {value, bound(-cap), bound(cap)}, {});
  }

  void cast_for(const std::vector<Use>& reads, Value value, ElementType type) {
    if (reads.empty()) return;
    const Node before = first_reader(value, reads);
    Value source = value;
    if (const auto cap = cap_of(value); cap && type == groups_.to) source = clipped(before, value, *cap);
    // A value that was itself widened from this type is read at its source.
    const Value narrow = source.producer(Op::Cast).input(0);
    const bool is_round_trip = narrow.element_type() == type && type != ElementType::Float;
    const Value cast =
        is_round_trip ? narrow : append(before, Op::Cast, {source}, {{"to", static_cast<int64_t>(type)}});
    for (const auto& [node, slot] : reads) Model::set_input(node, slot, cast);
    if (is_round_trip) return;
    cast->type.element = type;
    cast->name = name_for(value, type);
    if (value->declared) (cast->declared = value->declared)->element = type;
    // An output keeps its name.
    if (value->origin != Origin::Input && std::ranges::any_of(reads, is_graph_output))
      cast->name = std::exchange(value->name, name_for(value, value.element_type()));
  }

  Model& model_;
  const TypeGroups& groups_;
  const Retyping& plan_;
};

}  // namespace

void retype(Model& model, const TypeGroups& groups, const Retyping& plan) { Retyper(model, groups, plan).run(); }

void drop_idle_casts(Model& model) {
  for (const Node node : nodes_within(model.graph)) {
    if (!node.is(Op::Cast) || !is_float(node.output().element_type()) || node.output()->frozen) continue;
    if (node.input(0).element_type() == node.output().element_type()) Model::replace_uses(node.output(), node.input(0));
    if (!node.output().is_used()) Model::erase_node(node);
  }
}

void widen(Model& model, ElementType narrow, const Options& options) {
  const TypeGroups groups(model, narrow, ElementType::Float);
  Retyping plan;
  std::vector<bool> stays;
  for (const TypeGroup& group : groups.all) stays.push_back(group.is_fixed || group.is_kept_interface(options));
  plan.converts = choose_converted(groups, stays, false);
  retype(model, groups, plan);
}

}  // namespace onnxtrim
