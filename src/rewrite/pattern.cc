#include "rewrite/pattern.h"

#include <algorithm>
#include <map>
#include <utility>

#include "base/fail.h"
#include "ir/op_set.h"
#include "onnx/calls.h"

namespace onnxtrim {
namespace {

constexpr size_t kMostNodes = 256;
// Operand orders and the readers of shared values multiply, and a visit must not take longer in a larger graph.
constexpr int kMostPairings = 4096;

bool contains(const auto& list, const auto& item) { return std::ranges::find(list, item) != list.end(); }

bool has_operator_of(Node a, Node b) {
  return a.op_type() == b.op_type() && a->domain == b->domain && a->overload == b->overload;
}

std::vector<Value> without_omitted_tail(std::vector<Value> values) {
  while (!values.empty() && !values.back()) values.pop_back();
  return values;
}

// For Constant<value = @name>, which stands for any constant.
std::string constant_reference(Node node) {
  const bool is_constant = node && node->domain.empty() && node.op_type() == "Constant";
  return is_constant && node->attributes.size() == 1 && node->attributes[0].name == "value"
             ? reference_of(node->attributes[0])
             : std::string();
}

bool same_value(const std::optional<Attribute>& a, const std::optional<Attribute>& b) {
  return a && b ? a->value == b->value : !a && !b;
}

}  // namespace

// Takes the steps in order, and goes back on a failure.
class Pattern::Search {
 public:
  Search(const Pattern& pattern, Node last, const NodeSchemas& schemas)
      : pattern_(pattern), last_(last), schemas_(schemas) {}

  std::optional<Match> run() { return try_node(last_, {}); }

 private:
  struct Bindings {
    std::vector<Node> nodes;                                     // By step.
    std::map<uint32_t, Value> values;                            // By the id of the pattern's value.
    std::map<std::string, std::optional<Attribute>> references;  // Nothing for an attribute that is left out.

    bool bind(const std::string& reference, const std::optional<Attribute>& attribute) {
      return same_value(references.try_emplace(reference, attribute).first->second, attribute);
    }
  };

  std::optional<Match> take_next_step(const Bindings& bound) {
    if (bound.nodes.size() == pattern_.steps_.size()) return conclude(bound);
    const auto& [wanted, through] = pattern_.steps_[bound.nodes.size()];
    const Value value = bound.values.at(through->id);
    if (through.producer() == wanted) return try_node(value.producer(), bound);
    for (const Use& use : value->uses) {
      if (auto match = try_node(use.node, bound); match || trials_ > kMostPairings) return match;
    }
    return std::nullopt;
  }

  std::optional<Match> try_node(Node node, const Bindings& before) {
    const Node wanted = pattern_.steps_[before.nodes.size()].node;
    if (++trials_ > kMostPairings || !node || node.is(Op::Boundary) || !has_operator_of(wanted, node))
      return std::nullopt;
    if (node->graph != last_->graph || !node.subgraphs().empty() || contains(before.nodes, node)) return std::nullopt;
    Bindings bound = before;
    bound.nodes.push_back(node);
    if (!bind_attributes(wanted, node, bound) || !bind_values(wanted.outputs(), node.outputs(), bound))
      return std::nullopt;

    const auto continue_with = [&](const std::vector<Value>& inputs) {
      Bindings extended = bound;
      return bind_values(wanted.inputs(), inputs, extended) ? take_next_step(extended) : std::nullopt;
    };
    std::optional<Match> match = continue_with(node.inputs());
    if (match || node.inputs().size() != 2 || !has_trait(node.op(), kCommutes)) return match;
    return continue_with({node.input(1), node.input(0)});
  }

  bool bind_values(const std::vector<Value>& wanted, const std::vector<Value>& found, Bindings& bound) const {
    return std::ranges::equal(without_omitted_tail(wanted), without_omitted_tail(found),
                              [&](Value one, Value other) { return bind_value(one, other, bound); });
  }

  bool bind_value(Value wanted, Value value, Bindings& bound) const {
    if (!wanted || !value) return !wanted && !value;
    if (const auto constant = pattern_.constants_.find(wanted->id); constant != pattern_.constants_.end())
      return value.is_constant() && value.constant() == constant->second;
    if (const std::string reference = constant_reference(wanted.producer()); !reference.empty())
      return value.is_constant() && bound.bind(reference, Attribute{"value", value.constant()});
    return bound.values.try_emplace(wanted->id, value).first->second == value;
  }

  // An attribute that either side leaves out counts as its default.
  bool bind_attributes(Node wanted, Node node, Bindings& bound) const {
    const auto attribute_of = [&](Node holder, const std::string& name) {
      const auto found = std::ranges::find(holder->attributes, name, &Attribute::name);
      return found != holder->attributes.end() ? std::optional(*found) : schemas_.default_of(node, name);
    };
    const auto agrees = [&](const Attribute& either) {
      const std::optional<Attribute> expected = attribute_of(wanted, either.name);
      const std::optional<Attribute> actual = attribute_of(node, either.name);
      const std::string reference = expected ? reference_of(*expected) : std::string();
      return reference.empty() ? same_value(expected, actual) : bound.bind(reference, actual);
    };
    return std::ranges::all_of(wanted->attributes, agrees) && std::ranges::all_of(node->attributes, agrees);
  }

  std::optional<Match> conclude(const Bindings& bound) const {
    Match match{.nodes = bound.nodes};
    const auto value_for = [&](Value wanted) {
      const auto found = bound.values.find(wanted->id);
      return found != bound.values.end() ? found->second : Value();
    };
    std::ranges::transform(pattern_.body_->inputs, std::back_inserter(match.inputs), value_for);
    std::ranges::transform(pattern_.body_.outputs(), std::back_inserter(match.outputs), value_for);
    const auto is_inside = [&](const Use& use) { return contains(match.nodes, use.node); };
    for (const Node node : match.nodes) {
      for (const Value value : node.outputs()) {
        if (!value) continue;
        if (contains(match.inputs, value)) return std::nullopt;
        if (!contains(match.outputs, value) && !std::ranges::all_of(value->uses, is_inside)) return std::nullopt;
      }
    }
    std::ranges::sort(match.nodes, {}, [](Node node) { return node->position; });
    for (const auto& [name, attribute] : bound.references) {
      if (attribute) match.references.push_back({name, attribute->value});
    }
    return match;
  }

  const Pattern& pattern_;
  Node last_;
  const NodeSchemas& schemas_;
  int trials_ = 0;
};

Pattern::Pattern(const Function& function) : body_(function.body) {
  const auto refuse = [&](std::string_view fault) {
    fail(ErrorKind::InvalidOption, "the pattern '{}' {}", function.name, fault);
  };
  std::vector<Node> nodes;
  for (const Node node : body_.nodes()) {
    if (!node.subgraphs().empty()) refuse("holds a subgraph, which cannot be matched");
    for (const Value output : node.outputs()) {
      if (output.is_constant()) constants_.emplace(output->id, output.constant());
    }
    if (!node.output().is_constant() && constant_reference(node).empty()) nodes.push_back(node);
  }
  const auto is_computed = [&](Value output) { return contains(nodes, output.producer()); };
  if (nodes.size() > kMostNodes) refuse(fmt::format("has more than {} nodes", kMostNodes));
  if (body_.outputs().empty() || !std::ranges::all_of(body_.outputs(), is_computed))
    refuse("needs outputs that its nodes compute from its inputs");
  plan_steps(nodes);
  if (steps_.size() < nodes.size()) refuse("is not connected");
}

// A value has one producer and maybe many readers, so producers come first.
void Pattern::plan_steps(const std::vector<Node>& nodes) {
  std::vector<Node> left = nodes;
  std::vector<Value> reached;
  for (std::optional<Step> next = Step{left.back()}; next;) {
    const Node node = steps_.emplace_back(*std::exchange(next, std::nullopt)).node;
    std::erase(left, node);
    for (const std::vector<Value>* values : {&node.inputs(), &node.outputs()}) {
      std::ranges::copy_if(*values, std::back_inserter(reached), [&](Value value) {
        return value && (!value->producer || contains(nodes, value->producer));
      });
    }
    for (const Value value : reached) {
      if (!next && contains(left, value.producer())) next = Step{value.producer(), value};
    }
    for (const Value value : reached) {
      for (const Use& use : value->uses) {
        if (!next && contains(left, use.node)) next = Step{use.node, value};
      }
    }
  }
}

bool Pattern::may_end_at(Node node) const { return has_operator_of(steps_.front().node, node); }

std::optional<Match> Pattern::match_ending_at(Node node, const NodeSchemas& schemas) const {
  return Search(*this, node, schemas).run();
}

}  // namespace onnxtrim
