#include "target/breach.h"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>
#include <string_view>

#include "ops/operands.h"
#include "tensor/numbers.h"

namespace onnxtrim {
namespace {

using Scalar = OperandLimits::Scalar;

std::string spelled(const Scalar& scalar) {
  const auto* text = std::get_if<std::string>(&scalar);
  return text != nullptr ? fmt::format("'{}'", *text) : fmt::format("{:g}", std::get<double>(scalar));
}

std::vector<Scalar> elements_of(const Attribute& attribute) {
  std::vector<Scalar> elements;
  const auto add = [&]<class T>(const T& element) {
    if constexpr (std::is_arithmetic_v<T>) elements.emplace_back(static_cast<double>(element));
    if constexpr (std::is_same_v<T, std::string>) elements.emplace_back(element);
  };
  std::visit(
      [&]<class T>(const T& value) {
        if constexpr (std::ranges::range<T> && !std::is_same_v<T, std::string>) {
          std::ranges::for_each(value, add);
        } else {
          add(value);
        }
      },
      attribute.value);
  return elements;
}

// A file says 0.2, and an attribute holds the nearest float.
Scalar as_stored(const Scalar& scalar) {
  const auto* number = std::get_if<double>(&scalar);
  return number != nullptr ? Scalar(double{static_cast<float>(*number)}) : scalar;
}

// These functions tell what is wrong with an operand, as in "is not constant". They return nothing if it passes.
std::string fault_of_elements(const OperandLimits& limits, const std::vector<Scalar>& elements) {
  const auto middle = elements.begin() + (std::ssize(elements) / 2);
  if (limits.must_be_symmetric && !std::equal(elements.begin(), middle, middle, elements.end()))
    return "is not symmetric";
  for (const Scalar& element : elements) {
    const auto matches = [&](const Scalar& allowed) { return element == allowed || element == as_stored(allowed); };
    if (limits.values && std::ranges::none_of(*limits.values, matches)) return "has the value " + spelled(element);
    if (!std::holds_alternative<double>(element)) continue;
    if (limits.min && element < std::min(Scalar(*limits.min), as_stored(*limits.min)))
      return "is below " + spelled(*limits.min);
    if (limits.max && element > std::max(Scalar(*limits.max), as_stored(*limits.max)))
      return "is above " + spelled(*limits.max);
  }
  return {};
}

std::string fault_of_attribute(const OperandLimits& limits, Node node, const std::optional<Attribute>& usual) {
  const auto given = std::ranges::find(node->attributes, limits.name, &Attribute::name);
  if (given == node->attributes.end() && limits.must_be_given) return "is left out";
  if (given == node->attributes.end()) return usual ? fault_of_elements(limits, elements_of(*usual)) : "";
  if (limits.must_be_absent && (!usual || usual->value != given->value)) return "is given";
  return fault_of_elements(limits, elements_of(*given));
}

std::string fault_of_input(const OperandLimits& limits, Value input) {
  // Early opsets have an empty list where later ones omit the input.
  if (!input || (input.rank() == 1 && input.dim(0) == 0)) return limits.must_be_given ? "is left out" : "";
  if (limits.must_be_absent) return "is given";
  const int64_t rank = input.rank();
  if (rank >= 0 && (rank < limits.tensor.min_rank || rank > limits.tensor.max_rank))
    return fmt::format("has rank {}", rank);
  if (!limits.tensor.allows(input.element_type())) return fmt::format("has type {}", name_of(input.element_type()));
  const bool limits_elements = limits.values || limits.min || limits.max || limits.must_be_symmetric;
  if ((limits.must_be_constant || limits_elements) && !input.is_constant()) return "is not constant";
  const auto numbers = limits_elements ? numbers_of(input.constant()) : std::nullopt;
  return numbers ? fault_of_elements(limits, {numbers->begin(), numbers->end()}) : "";
}

// The result is null if the operand is of a later opset.
const OperandPlace* place_in(Node node, const OperandLimits& operand) {
  const auto later = operand.places.upper_bound(node.opset());
  return later == operand.places.begin() ? nullptr : &std::prev(later)->second;
}

Breach breach_of_operands(const OperatorLimits& own, Node node) {
  for (const OperandLimits& operand : own.operands) {
    const OperandPlace* place = place_in(node, operand);
    if (place == nullptr) continue;
    std::string fault = place->is_attribute ? fault_of_attribute(operand, node, place->usual) : "";
    const size_t end = std::min(place->end_slot, std::max(node.inputs().size(), place->first_slot + 1));
    for (size_t slot = place->first_slot; fault.empty() && slot < end; ++slot)
      fault = fault_of_input(operand, node.input(slot));
    if (!fault.empty()) return {Limit::Operand, fmt::format("its '{}' {}", operand.name, fault)};
  }
  return {};
}

Breach breach_of_ranks(const Target& target, const TensorLimits& own, Node node) {
  const int64_t most = std::min(target.tensors.max_rank, own.max_rank), first = node.input(0).rank();
  int64_t highest = -1;
  for (const auto* side : {&node.inputs(), &node.outputs()}) {
    for (const Value value : *side) highest = std::max(highest, value.rank());
  }
  if (highest > most) return {Limit::Rank, fmt::format("it has rank {}, and the limit is {}", highest, most)};
  if (first < 0 || first >= own.min_rank) return {};
  return {Limit::Rank, fmt::format("it has rank {}, and the least is {}", first, own.min_rank)};
}

// Converters store constants in their own way, and ONNX wants sizes and axes to be int64.
Breach breach_of_types(const Target& target, const TensorLimits& own, Node node) {
  for (const auto* side : {&node.inputs(), &node.outputs()}) {
    for (const Value value : *side) {
      const ElementType type = value.element_type();
      const bool is_exempt = side == &node.inputs() && value.is_constant();
      if (!is_exempt && !(own.allows(type) && (own.types || target.has(type))))
        return {Limit::Type, fmt::format("the target lacks it for type {}", name_of(type))};
    }
  }
  return {};
}

Breach breach_of_results(const OperatorLimits& own, Node node, bool will_give_output) {
  const Value data = node.input(0), result = node.output();
  for (int64_t axis = 0; axis < std::min({own.kept_axes, data.rank(), result.rank()}); ++axis) {
    if ((data.dim(axis) - result.dim(axis)).constant().value_or(0) != 0)
      return {Limit::Operand, fmt::format("it changes the size of axis {}", axis)};
  }
  if (own.must_be_inner && (will_give_output || std::ranges::any_of(node.outputs(), is_graph_output)))
    return {Limit::Operand, "it gives an output of its graph"};
  return {};
}

Breach breach_of_limits(const Target& target, const OperatorLimits& own, Node node, bool will_give_output) {
  if (Breach breach = breach_of_ranks(target, own.tensors, node)) return breach;
  if (Breach breach = breach_of_types(target, own.tensors, node)) return breach;
  if (Breach breach = breach_of_operands(own, node)) return breach;
  if (Breach breach = breach_of_results(own, node, will_give_output)) return breach;
  Breach first;
  for (const OperatorLimits& alternative : own.alternatives) {
    // The target's own ranks and types have been judged above.
    Breach breach = breach_of_limits({}, alternative, node, will_give_output);
    if (!breach) return {};
    if (!first) first = std::move(breach);
  }
  return first;
}

const OperatorLimits* limits_for(const Target& target, Node node) {
  const auto found = node->domain.empty() ? target.limits.find(node.op_type()) : target.limits.end();
  return found != target.limits.end() ? &found->second : nullptr;
}

// These defaults follow the rank, so no schema has them. The list is empty if there is none.
Ints usual_window_list(Node node, std::string_view name) {
  const auto window = window_of(node);
  if (!window) return {};
  if (name == "kernel_shape") return window->kernel;
  if (name == "strides") return window->strides;
  if (name == "dilations") return window->dilations;
  const bool has_own_pads = window->auto_pad == "NOTSET" && node.attribute<Ints>("output_shape") == nullptr;
  return name == "pads" && has_own_pads ? window->pads : Ints();
}

}  // namespace

bool is_graph_output(Value value) {
  return value && std::ranges::any_of(value->uses, [](const Use& use) { return use.node.is(Op::Boundary); });
}

Breach find_breach(const Target& target, Node node, bool will_give_output) {
  if (node.is(Op::Boundary) || node.is(Op::Constant)) return {};
  if (!target.has(node->domain, node.op_type())) return {Limit::Operator, "the target lacks this operator"};
  const OperatorLimits none, *own = limits_for(target, node);
  return breach_of_limits(target, own != nullptr ? *own : none, node, will_give_output);
}

Attributes omitted_attributes(const Target& target, Node node) {
  const OperatorLimits* own = limits_for(target, node);
  if (own == nullptr) return {};
  Attributes omitted;
  const auto collect = [&](const OperatorLimits& limits) {
    for (const OperandLimits& operand : limits.operands) {
      const OperandPlace* place = operand.must_be_given ? place_in(node, operand) : nullptr;
      if (place == nullptr || !place->is_attribute) continue;
      const auto is_in = [&](const Attributes& list) {
        return std::ranges::count(list, operand.name, &Attribute::name) > 0;
      };
      if (is_in(node->attributes) || is_in(omitted)) continue;
      if (place->usual) {
        omitted.push_back({operand.name, place->usual->value});
      } else if (Ints list = usual_window_list(node, operand.name); !list.empty()) {
        omitted.push_back({operand.name, std::move(list)});
      }
    }
  };
  collect(*own);
  std::ranges::for_each(own->alternatives, collect);
  return omitted;
}

}  // namespace onnxtrim
