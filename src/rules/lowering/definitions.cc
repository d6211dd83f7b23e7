// The specification's bodies serve where they are right. Those of the normalizations subtract two large means and fail
// on empty tensors, so they are written here, in the forms that exporters use and converters recognise.
#include "rules/lowering/definitions.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

#include "rewrite/emit.h"
#include "rules/families.h"
#include "target/breach.h"
#include "tensor/numbers.h"

namespace onnxtrim {
namespace {

constexpr int64_t kMostAxes = 64;
constexpr int64_t kLargestStoredResult = int64_t{256} << 20;
constexpr std::string_view kUnranked = "the rank of its input is not known";
constexpr std::string_view kUntyped = "the type of its input is not known";

// The other bodies, such as those of Softplus and the reductions, overflow where the operator does not.
constexpr auto kOperatorsWithSoundBodies = std::to_array<std::string_view>({"AffineGrid",
                                                                            "Attention",
                                                                            "BlackmanWindow",
                                                                            "CausalConvWithState",
                                                                            "Celu",
                                                                            "CenterCropPad",
                                                                            "GeGLU",
                                                                            "GroupedMatMul",
                                                                            "HammingWindow",
                                                                            "HannWindow",
                                                                            "LinearAttention",
                                                                            "LogCumSumExp",
                                                                            "Mish",
                                                                            "NegativeLogLikelihoodLoss",
                                                                            "Pack",
                                                                            "RotaryEmbedding",
                                                                            "SoftmaxCrossEntropyLoss",
                                                                            "SwiGLU",
                                                                            "Swish",
                                                                            "Unpack"});
constexpr auto kOperatorsWithOwnForms = std::to_array<std::string_view>(
    {"Gelu", "GroupNormalization", "LayerNormalization", "MeanVarianceNormalization", "RMSNormalization"});

Definition hindered_by(std::string_view obstacle) { return {.obstacle = obstacle}; }

Value scalar(Rewriter& rw, ElementType type, double number) {
  return rw.constant(is_computable(type) ? scalar_tensor(type, number) : Tensor());
}

Definition define_by_body(Rewriter& rw, Node node) {
  if (node.is(Op::Celu) && node.float_attribute("alpha", 1) <= 0) return hindered_by("its alpha is not positive");
  // Some bodies guess at a rank that they are not told.
  if (!has_trait(node.op(), kPointwise | kBroadcasts) && node.input(0).rank() < 0) return hindered_by(kUnranked);
  Values outputs = rw.emit_function_body(node);
  if (outputs.empty())
    return hindered_by("it cannot be written out unless the types and ranks of its inputs are known");
  return {std::move(outputs)};
}

Definition define_gelu(Rewriter& rw, Node node) {
  const Value x = node.input(0);
  if (x.element_type() == ElementType::Undefined) return hindered_by(kUntyped);
  const auto with = [&](Op op, Value a, double b) { return rw.emit(op, {a, scalar(rw, x.element_type(), b)}); };
  Value gate;
  if (node.string_attribute("approximate", "none") == "tanh") {
    const Value cubic = rw.emit(Op::Add, {x, with(Op::Mul, with(Op::Pow, x, 3), 0.044715)});
    gate = rw.emit(Op::Tanh, {with(Op::Mul, cubic, std::sqrt(2 / std::numbers::pi))});
  } else {
    gate = rw.emit(Op::Erf, {with(Op::Div, x, std::numbers::sqrt2)});
  }
  // Halving first keeps the largest numbers finite.
  return {{rw.emit(Op::Mul, {with(Op::Mul, x, 0.5), with(Op::Add, gate, 1)})}};
}

// A normalization's scale has the type of its result, and is known also behind an unknown operator.
ElementType normalized_type(Node norm) {
  const ElementType type = norm.input(1).element_type();
  return type != ElementType::Undefined ? type : norm.input(0).element_type();
}

// Squares overflow in 16 bits.
ElementType statistics_type(Node norm) {
  const bool is_double = norm.input(0).element_type() == ElementType::Double ||
                         normalized_type(norm) == ElementType::Double ||
                         static_cast<ElementType>(norm.int_attribute("stash_type", 1)) == ElementType::Double;
  return is_double ? ElementType::Double : ElementType::Float;
}

float epsilon_of(Node norm) { return norm.float_attribute("epsilon", 1e-5F); }

Definition define_layer_norm(Rewriter& rw, Node node) {
  const int64_t given = node.int_attribute("axis", -1), rank = node.input(0).rank();
  if (given >= 0 && rank < 0) return hindered_by(kUnranked);
  const int64_t first = given < 0 ? given : given - rank;
  if (first >= 0 || first < -kMostAxes) return hindered_by("its axis is not valid");
  if (normalized_type(node) == ElementType::Undefined) return hindered_by(kUntyped);
  Ints axes;
  for (int64_t axis = first; axis < 0; ++axis) axes.push_back(axis);

  const ElementType type = statistics_type(node);
  const Value x = emit_cast(rw, node.input(0), type);
  const Value mean = node.is(Op::LayerNormalization) ? emit_reduce(rw, Op::ReduceMean, x, axes, true) : Value();
  const Value centred = mean ? rw.emit(Op::Sub, {x, mean}) : x;
  const Value variance = emit_reduce(rw, Op::ReduceMean, rw.emit(Op::Pow, {centred, scalar(rw, type, 2)}), axes, true);
  const Value deviation = rw.emit(Op::Sqrt, {rw.emit(Op::Add, {variance, scalar(rw, type, epsilon_of(node))})});
  const Value normalized = emit_cast(rw, rw.emit(Op::Div, {centred, deviation}), normalized_type(node));
  Value y = rw.emit(Op::Mul, {normalized, node.input(1)});
  if (node.input(2)) y = rw.emit(Op::Add, {y, node.input(2)});
  if (!mean) return {{y}};
  const auto stashed = static_cast<ElementType>(node.int_attribute("stash_type", 1));
  return {{y, emit_cast(rw, mean, stashed), emit_cast(rw, rw.emit(Op::Reciprocal, {deviation}), stashed)}};
}

// The earlier operator has no `epsilon`, and ONNX Runtime divides by a variance of 0 in it.
Definition define_mean_variance_norm(Rewriter& rw, Node node) {
  const Value data = node.input(0);
  const Ints given = node.ints_attribute("axes", {0, 2, 3});
  if (given.empty() && data.rank() < 0) return hindered_by(kUnranked);
  if (data.element_type() == ElementType::Undefined) return hindered_by(kUntyped);
  const Ints axes = given.empty() ? first_axes(data.rank()) : given;
  const ElementType type = data.element_type() == ElementType::Double ? ElementType::Double : ElementType::Float;
  const Value x = emit_cast(rw, data, type);
  const Value centred = rw.emit(Op::Sub, {x, emit_reduce(rw, Op::ReduceMean, x, axes, true)});
  const Value variance = emit_reduce(rw, Op::ReduceMean, rw.emit(Op::Mul, {centred, centred}), axes, true);
  const Value epsilon = scalar(rw, type, node.float_attribute("epsilon", 1e-9F));
  const Value y = rw.emit(Op::Div, {centred, rw.emit(Op::Add, {rw.emit(Op::Sqrt, {variance}), epsilon})});
  return {{emit_cast(rw, y, data.element_type())}};
}

Definition define_group_norm(Rewriter& rw, Node node) {
  const int64_t groups = node.int_attribute("num_groups", 1), rank = node.input(0).rank();
  if (rank < 0) return hindered_by(kUnranked);
  if (rank < 2 || groups <= 0) return hindered_by("its groups are not valid");
  if (normalized_type(node) == ElementType::Undefined) return hindered_by(kUntyped);
  const bool is_per_group = node.opset() < first_opset(Op::GroupNormalization);
  const Values weights = is_per_group ? emit_channel_weights(rw, node) : Values{node.input(1), node.input(2)};
  const ElementType type = statistics_type(node);
  const Value x = emit_cast(rw, node.input(0), type);
  const auto filled = [&](double number) { return rw.emit(Op::Expand, {scalar(rw, type, number), rw.ints({groups})}); };
  const auto reshape = [&](Value data, Value target) {
    return rw.emit(Op::Reshape, {data, target}, {{"allowzero", int64_t{1}}});
  };

  // A -1 could not be resolved in an empty batch.
  const Value sample = rw.emit(Op::Shape, {x}, {{"start", int64_t{1}}});
  const Value size = rw.emit(Op::Div, {emit_reduce(rw, Op::ReduceProd, sample, {0}, true), rw.ints({groups})});
  const Value grouped = reshape(x, emit_concat(rw, {emit_size_of(rw, x, 0), rw.ints({groups}), size}, 0));
  const Value normalized =
      rw.emit(Op::InstanceNormalization, {grouped, filled(1), filled(0)}, {{"epsilon", epsilon_of(node)}});
  const Value y = emit_cast(rw, reshape(normalized, rw.emit(Op::Shape, {x})), normalized_type(node));

  Ints pixel_axes = first_axes(rank - 1);
  pixel_axes.erase(pixel_axes.begin());
  const auto per_channel = [&](size_t index) { return emit_unsqueeze(rw, weights[index], pixel_axes); };
  return {{rw.emit(Op::Add, {rw.emit(Op::Mul, {y, per_channel(0)}), per_channel(1)})}};
}

// Multiplying by a mask would turn the infinities of an attention mask into NaN.
Definition define_trilu(Rewriter& rw, Node node) {
  const Value x = node.input(0), zero = scalar(rw, ElementType::Int64, 0);
  if (x.element_type() == ElementType::Undefined) return hindered_by(kUntyped);
  const auto count_along = [&](int64_t axis) {
    return rw.emit(Op::Range,
                   {zero, emit_squeeze(rw, emit_size_of(rw, x, axis), {0}), scalar(rw, ElementType::Int64, 1)});
  };
  const Value columns = count_along(-1);
  const Value diagonals = rw.emit(Op::Sub, {columns, emit_unsqueeze(rw, count_along(-2), {1})});
  const Value is_cut = rw.emit(node.int_attribute("upper", 1) != 0 ? Op::Less : Op::Greater,
                               {diagonals, node.input(1) ? node.input(1) : zero});
  if (x.element_type() == ElementType::Bool) return {{rw.emit(Op::And, {x, rw.emit(Op::Not, {is_cut})})}};
  return {{rw.emit(Op::Where, {is_cut, scalar(rw, x.element_type(), 0), x})}};
}

Outcome replace_by_definition(Rewriter& rw, Node node) {
  const Definition definition = emit_definition(rw, node);
  return definition.obstacle.empty() ? rw.replace(node, definition.outputs) : rw.decline(definition.obstacle);
}

// Needs: folding is on, and no result is above 256 MiB.
RULE(lower_to_constant, "a node whose results are known -> initializers, also beyond the limit on folding",
     .roots = OpSet::all(), .flags = kLowers);
Outcome lower_to_constant(Rewriter& rw, Node node) {
  const auto is_known = [](Value output) { return !output.is_used() || output.is_constant(); };
  if (!rw.options().fold_constants || !std::ranges::all_of(node.outputs(), is_known)) return kNoMatch;
  Values constants;
  for (const Value output : node.outputs()) {
    if (output.is_used() && output.constant().byte_size() > kLargestStoredResult)
      return rw.decline("its constant result is too large to store");
    constants.push_back(output.is_used() ? rw.constant(output.constant()) : Value());
  }
  return rw.replace(node, constants);
}

// Some converters assume another default than the specification's, or none.
RULE(lower_omitted_operand,
     "a node without an attribute, or a LayerNormalization without a bias -> the default, written out",
     .roots = OpSet::all(), .flags = kLowers);
Outcome lower_omitted_operand(Rewriter& rw, Node node) {
  if (rw.limit_broken_by(node) != Limit::Operand || !node.subgraphs().empty()) return kNoMatch;
  Attributes attributes = node->attributes;
  for (const Attribute& omitted : omitted_attributes(rw.target(), node))
    attributes = with_attribute(attributes, omitted);
  Values inputs = node.inputs();
  if (const Value scale = node.input(1); node.is(Op::LayerNormalization) && !node.input(2))
    inputs = {inputs[0], scale, rw.emit(Op::Expand, {rw.scalar(scale, 0), rw.emit(Op::Shape, {scale})})};
  if (inputs == node.inputs() && attributes.size() == node->attributes.size()) return kNoMatch;
  return rw.replace(node, rw.emit_like(node, inputs, attributes));
}

// The specification's bodies are full of copies and CastLikes.
RULE(lower_by_exact_definition, "Trilu, GreaterOrEqual, LessOrEqual, CastLike or a copy -> its definition",
     .roots = {Op::Trilu, Op::GreaterOrEqual, Op::LessOrEqual, Op::CastLike, Op::Cast, Op::Identity}, .flags = kLowers);
Outcome lower_by_exact_definition(Rewriter& rw, Node node) {
  const Value x = node.input(0);
  const ElementType type = node.output().element_type();
  if (node.is(Op::Identity)) return rw.replace(node, x);
  if (!node.is(Op::Cast) && !node.is(Op::CastLike)) return replace_by_definition(rw, node);
  if (type == ElementType::Undefined) return kNoMatch;
  if (type == x.element_type()) return rw.replace(node, x);
  if (node.is(Op::Cast)) return kNoMatch;
  return rw.replace(node, rw.emit(Op::Cast, {x}, with_attribute(node->attributes, {"to", static_cast<int64_t>(type)})));
}

RULE(lower_by_definition, "a normalization, Gelu, Attention, RotaryEmbedding or the like -> its definition",
     .roots = OpSet::all(), .flags = kLowers | kRounds);
Outcome lower_by_definition(Rewriter& rw, Node node) {
  const auto is_among = [&](const auto& names) { return std::ranges::count(names, node.op_type()) > 0; };
  const bool is_standard = !node.is(Op::Unknown) && node->domain.empty();
  if (!is_standard || !(is_among(kOperatorsWithOwnForms) || is_among(kOperatorsWithSoundBodies))) return kNoMatch;
  return replace_by_definition(rw, node);
}

}  // namespace

Value emit_size_of(Rewriter& rw, Value data, int64_t axis) {
  return rw.emit(Op::Gather, {rw.emit(Op::Shape, {data}), rw.ints({normalize_axis(axis, data.rank()).value_or(axis)})});
}

Values emit_channel_weights(Rewriter& rw, Node norm) {
  const Value groups = rw.ints({norm.int_attribute("num_groups", 1)});
  const Value grid = emit_concat(rw, {groups, rw.emit(Op::Div, {emit_size_of(rw, norm.input(0), 1), groups})}, 0);
  Values weights;
  for (const size_t slot : {1, 2}) {
    const Value repeated = rw.emit(Op::Expand, {emit_unsqueeze(rw, norm.input(slot), {1}), grid});
    weights.push_back(rw.emit(Op::Reshape, {repeated, rw.ints({-1})}));
  }
  return weights;
}

Definition emit_definition(Rewriter& rw, Node node) {
  const std::string_view name = node.op_type();
  if (name == "Gelu") return define_gelu(rw, node);
  if (name == "GroupNormalization") return define_group_norm(rw, node);
  if (name == "LayerNormalization" || name == "RMSNormalization") return define_layer_norm(rw, node);
  if (name == "MeanVarianceNormalization") return define_mean_variance_norm(rw, node);
  return name == "Trilu" ? define_trilu(rw, node) : define_by_body(rw, node);
}

std::span<const Rule> definition_lowerings() {
  return kRuleTable<lower_to_constant_rule, lower_omitted_operand_rule, lower_by_exact_definition_rule,
                    lower_by_definition_rule>;
}

}  // namespace onnxtrim
