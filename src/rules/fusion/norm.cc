// Normalizations that exporters write out in parts. A rule finds the bare normalization and gives it a scale of 1
// and a bias of 0; the Mul, Add and Casts around it are then taken in one by one.
#include <algorithm>

#include "analysis/product_match.h"
#include "analysis/value_range.h"
#include "analysis/widening.h"
#include "ops/contents.h"
#include "ops/equivalent_operands.h"
#include "rewrite/emit.h"
#include "rules/families.h"
#include "rules/matching.h"

namespace onnxtrim {
namespace {

constexpr OpSet kBinaryArithmetic = {Op::Add, Op::Sub, Op::Mul, Op::Div};
constexpr OpSet kPerChannel = {Op::InstanceNormalization, Op::GroupNormalization};
constexpr OpSet kOverLastAxes = {Op::LayerNormalization, Op::RMSNormalization};
constexpr int64_t kLargestParameter = int64_t{1} << 20;

Value filled(Rewriter& rw, Value like, double number, const Ints& dims) {
  return rw.emit(Op::Expand, {rw.scalar(like, number), rw.ints(dims)});
}

// Some converters need LayerNormalization's bias, although it is optional.
Value emit_norm(Rewriter& rw, Op op, Value x, const Ints& parameter_dims, Attributes attributes, double scale = 1,
                double bias = 0) {
  const Value scales = filled(rw, x, scale, parameter_dims);
  const Value biases = op == Op::RMSNormalization ? Value() : filled(rw, x, bias, parameter_dims);
  return rw.emit(op, {x, scales, biases}, std::move(attributes));
}

// The x and the axes of x - mean(x).
KeptReduction centring_of(Value value) {
  const Node difference = value.producer(Op::Sub);
  const KeptReduction mean = kept_reduction(difference.input(1), Op::ReduceMean);
  return mean.data == difference.input(0) ? mean : KeptReduction();
}

// sqrt(mean(d ^ 2) + epsilon), where d is x itself or x - mean(x).
struct Deviation {
  KeptReduction of;
  bool is_centred = false;
  double epsilon = 0;
};

// Looks through the clamps that keep a variance from falling below 0 by rounding, or from overflowing.
Value unclamped(Value variance) {
  for (int count = 0; count < 2; ++count) {
    const Clamp clamp = clamp_of(sole_producer(variance));
    if (!is_float(clamp.data.element_type())) break;
    if (clamp.low > 0 || clamp.high < float_format(clamp.data.element_type()).largest) break;
    variance = clamp.data;
  }
  return variance;
}

// The d and the axes of mean(d ^ 2), which tf2onnx writes as ReduceSumSquare(d) / n.
KeptReduction mean_square_of(Value value) {
  if (const KeptReduction mean = kept_reduction(value, Op::ReduceMean); mean.data)
    return {squared_operand(mean.data), mean.axes};
  const Product scaled = product_of(value);
  if (scaled.factors.size() != 1 || !scaled.divisors.empty()) return {};
  const KeptReduction sum = kept_reduction(scaled.factors[0], Op::ReduceSumSquare);
  double weight = scaled.coefficient;
  for (const int64_t axis : sum.axes) weight *= static_cast<double>(sum.data.dim(axis).constant().value_or(0));
  return is_about(weight, 1, value.element_type()) ? sum : KeptReduction();
}

Deviation deviation_under_root(Value radicand) {
  const Shifted sum = shifted_operand(unclamped(radicand));
  const Value variance = unclamped(sum.data ? sum.data : radicand);
  if (!variance.has_single_use() || sum.number < 0) return {};
  if (const KeptReduction squares = mean_square_of(variance); squares.data) {
    const KeptReduction centring = centring_of(squares.data);
    const bool is_centred = centring.axes == squares.axes;
    return {is_centred ? centring : squares, is_centred, sum.number};
  }
  // mean(x ^ 2) - mean(x) ^ 2
  const Node difference = variance.single_use_producer(Op::Sub);
  const KeptReduction squares = mean_square_of(difference.input(0));
  const KeptReduction mean = kept_reduction(squared_operand(difference.input(1)), Op::ReduceMean);
  if (mean != squares) return {};
  return {.of = mean, .is_centred = true, .epsilon = sum.number};
}

// Takes a division by a deviation out of the product.
Deviation take_deviation(Product& product) {
  for (const bool divides : {true, false}) {
    Values& list = divides ? product.divisors : product.factors;
    for (auto item = list.begin(); item != list.end(); ++item) {
      const Node root = item->producer();
      const bool is_root =
          root.is(Op::Pow) ? number_operand(root, 1) == (divides ? 0.5 : -0.5) : divides && root.is(Op::Sqrt);
      const Deviation deviation =
          is_root && root.input(0).has_single_use() ? deviation_under_root(root.input(0)) : Deviation();
      if (!deviation.of.data) continue;
      list.erase(item);
      return deviation;
    }
  }
  return {};
}

// The normalized x, or null if no operator normalizes over these axes.
Value emit_normalized(Rewriter& rw, const Deviation& deviation) {
  const auto& [x, axes] = deviation.of;
  const int64_t count = std::ssize(axes), first = x.rank() - count;
  if (!suits_float_attributes(x.element_type()) || axes[0] != first) return {};
  const Attribute epsilon = {"epsilon", static_cast<float>(deviation.epsilon)};
  const auto channels = x.dim(1).constant();
  // A last axis of constant size is LayerNormalization's, which converters match even where the opset lacks it.
  const bool is_spatial = first == 2 && (count > 1 || !x.dim(-1).is_constant());
  if (deviation.is_centred && is_spatial && channels > 0 && channels <= kLargestParameter) {
    // ONNX Runtime's float16 kernel crashes on an empty image.
    const bool may_crash =
        x.element_type() == ElementType::Float16 && std::ranges::any_of(std::span(*x.shape()).last(count), may_be_zero);
    return may_crash ? Value() : emit_norm(rw, Op::InstanceNormalization, x, {*channels}, {epsilon});
  }
  const std::span<const Dim> normalized = std::span(*x.shape()).last(count);
  const auto dims = constants_of(normalized);
  if (!dims || !product(normalized).bounds().within(1, kLargestParameter)) return {};
  const Op op = deviation.is_centred ? Op::LayerNormalization : Op::RMSNormalization;
  return rw.can_emit(op, x.element_type()) ? emit_norm(rw, op, x, *dims, {{"axis", -count}, epsilon}) : Value();
}

// The normalized x times what is left of the product.
Value emit_scaled_norm(Rewriter& rw, const Deviation& deviation, const Product& rest) {
  const double coefficient = std::fabs(rest.coefficient);
  const FloatFormat format = float_format(deviation.of.data.element_type());
  if (!rest.divisors.empty() || coefficient < format.smallest_normal || !(coefficient <= format.largest)) return {};
  Value result = emit_normalized(rw, deviation);
  if (rest.coefficient != 1 && result) result = rw.emit(Op::Mul, {result, rw.scalar(result, rest.coefficient)});
  for (const Value factor : rest.factors) result = rw.emit(Op::Mul, {result, factor});
  return result;
}

constexpr std::string_view kNoOperator = "no normalization of this opset runs on these axes and this type";

// `norm` is LayerNormalization, which subtracts the mean, or RMSNormalization.
Outcome fuse_quotient(Rewriter& rw, Node node, Op norm) {
  const bool is_centred = norm == Op::LayerNormalization;
  Product product = product_of(node.output());
  const Deviation deviation = take_deviation(product);
  if (!deviation.of.data || deviation.is_centred != is_centred) return kNoMatch;
  const auto numerator = std::ranges::find_if(product.factors, [&](Value factor) {
    return is_centred ? centring_of(factor) == deviation.of : factor == deviation.of.data;
  });
  if (numerator == product.factors.end()) return kNoMatch;
  product.factors.erase(numerator);
  const Value result = emit_scaled_norm(rw, deviation, product);
  return result ? rw.replace(node, result) : rw.decline(kNoOperator);
}

// TensorFlow writes x * k + (bias - mean(x) * k), with k = scale / deviation.
Outcome fuse_distributed_form(Rewriter& rw, Node sum, size_t slot) {
  const Node scaled = sum.input(slot).single_use_producer(Op::Mul),
             shift = sum.input(1 - slot).single_use_producer(Op::Sub);
  const Node scaled_mean = (sum.is(Op::Sub) ? sum.input(1) : shift.input(1)).single_use_producer(Op::Mul);
  if (!scaled || !scaled_mean) return kNoMatch;
  for (size_t side = 0; side < 2; ++side) {
    const Value k = scaled.input(side), mean = scaled_mean.input(scaled_mean.input(0) == k ? 1 : 0);
    if (scaled_mean.input(0) != k && scaled_mean.input(1) != k) continue;
    Product product = product_of(k);
    const Deviation deviation = take_deviation(product);
    if (!deviation.is_centred || deviation.of.data != scaled.input(1 - side) || !deviation.of.data ||
        kept_reduction(mean, Op::ReduceMean) != deviation.of)
      continue;
    const Value result = emit_scaled_norm(rw, deviation, product);
    if (!result) return rw.decline(kNoOperator);
    return rw.replace(sum, sum.is(Op::Sub) ? result : rw.emit(Op::Add, {result, shift.input(0)}));
  }
  return kNoMatch;
}

bool reduces_all_but_channels(Node reduction, Value x) {
  Ints others = first_axes(x.rank());
  std::erase(others, 1);
  return reduction.input(0).rank() == x.rank() && reduced_axes(reduction) == others;
}

// Whether a BatchNormalization reads the mean and the variance of its own input.
bool reads_own_statistics(Node norm) {
  const auto unviewed = [](Value value) {
    const Value source = reshaped_input(value.producer());
    return source ? source : value;
  };
  const Value x = norm.input(0), mean = unviewed(norm.input(3));
  if (mean.producer(Op::ReduceMean).input(0) != x || !reduces_all_but_channels(mean.producer(), x)) return false;
  const Product variance = product_of(norm.input(4));
  if (variance.factors.size() != 1 || !variance.divisors.empty()) return false;
  const Node squares = unviewed(variance.factors[0]).producer(Op::ReduceSumSquare);
  const Node difference = squares.input(0).producer(Op::Sub);
  const bool is_centred = difference.input(0) == x && difference.input(1) == mean && mean.rank() == x.rank();
  const auto count = product(std::span(*x.shape()).subspan(2)).constant();
  return is_centred && reduces_all_but_channels(squares, x) && count &&
         is_about(variance.coefficient * static_cast<double>(*count), 1, x.element_type());
}

// Keras makes each row a channel of one image, and has a BatchNormalization in training mode normalize that.
Outcome fuse_batch_norm_form(Rewriter& rw, Node norm) {
  const Value image = norm.input(0);
  if (image.rank() < 3 || image.dim(0) != 1 || !is_inference_mode(norm) || !reads_own_statistics(norm)) return kNoMatch;
  if (uniform_number(norm.input(1)) != 1 || uniform_number(norm.input(2)) != 0)
    return rw.decline("its scale or bias differs between rows");
  const Node reshape = image.producer(Op::Reshape);
  const Value x = reshape.input(0);
  const Dim width = product(std::span(*image.shape()).subspan(2));
  Ints axes;
  for (int64_t first = x.rank() - 1; first >= 0; --first) {
    axes.insert(axes.begin(), first);
    if (product(std::span(*x.shape()).subspan(first)) != width) continue;
    const Value result = emit_normalized(rw, {{x, axes}, true, norm.float_attribute("epsilon", 1e-5F)});
    if (!result) break;
    return rw.replace(norm, rw.emit(Op::Reshape, {result, reshape.input(1)}, reshape->attributes));
  }
  return rw.decline(kNoOperator);
}

// A mean over pixels or time gives InstanceNormalization.
RULE(fuse_layer_norm, "(x - mean) / sqrt(variance + epsilon) -> LayerNormalization or InstanceNormalization",
     .roots = {Op::Add, Op::Sub, Op::Mul, Op::Div, Op::BatchNormalization}, .flags = kRounds | kFusesOp,
     .onnxsim_names = "fuse_layer_norm");
Outcome fuse_layer_norm(Rewriter& rw, Node node) {
  if (node.is(Op::BatchNormalization)) return fuse_batch_norm_form(rw, node);
  if (node.is(Op::Mul) || node.is(Op::Div)) return fuse_quotient(rw, node, Op::LayerNormalization);
  const bool is_swapped = node.is(Op::Add) && node.input(0).producer(Op::Sub);
  return fuse_distributed_form(rw, node, is_swapped ? 1 : 0);
}

RULE(fuse_rms_norm, "x / sqrt(mean(x ^ 2) + epsilon) -> RMSNormalization", .roots = {Op::Mul, Op::Div},
     .flags = kRounds | kFusesOp, .onnxsim_names = "fuse_rms_norm");
Outcome fuse_rms_norm(Rewriter& rw, Node node) {
  return rw.opset() >= first_opset(Op::RMSNormalization) ? fuse_quotient(rw, node, Op::RMSNormalization) : kNoMatch;
}

// Reshape(InstanceNormalization(Reshape(x, [N, groups, -1])), x's shape), with one scale and bias for all groups.
struct GroupedInstanceNorm {
  Value x;
  int64_t channels = 0, groups = 0;
  double scale = 1, bias = 0;
  Attribute epsilon;
  bool has_elements = false;  // x is not empty whenever the original runs.
};

GroupedInstanceNorm grouping_of(Node back) {
  const Node norm = back.input(0).single_use_producer(Op::InstanceNormalization);
  const Node split = norm.input(0).producer(Op::Reshape);
  const Value x = split.input(0), grouped = norm.input(0);
  if (x.rank() < 3 || !have_same_shape(x, back.output())) return {};
  const int64_t channels = x.dim(1).constant().value_or(0), groups = grouped.dim(1).constant().value_or(0);
  const auto scale = uniform_number(norm.input(1)), bias = uniform_number(norm.input(2));
  if (!scale || !bias || !suits_float_attributes(x.element_type())) return {};
  const bool divides_channels = groups > 0 && channels > 0 && channels % groups == 0;
  if (!divides_channels || channels > kLargestParameter || !provably_equal(x.dim(0), grouped.dim(0))) return {};
  // A -1 after an empty batch is an error.
  const bool has_batch = provably_positive(x.dim(0)) || rest_index(split) > 0;
  const bool has_elements = has_batch && std::ranges::all_of(std::span(*x.shape()).subspan(2), provably_positive);
  return {x, channels, groups, *scale, *bias, {"epsilon", norm.float_attribute("epsilon", 1e-5F)}, has_elements};
}

constexpr std::string_view kMayBeEmpty = "the input may be empty, which ONNX Runtime's fused operator refuses";

Outcome replace_grouping(Rewriter& rw, Node back, const GroupedInstanceNorm& found, Op op, Attributes attributes) {
  return rw.replace(back, emit_norm(rw, op, found.x, {found.channels}, std::move(attributes), found.scale, found.bias));
}

RULE(drop_reshapes_around_instance_norm,
     "Reshape, InstanceNormalization with a group for each channel, Reshape -> InstanceNormalization",
     .roots = {Op::Reshape}, .flags = kRounds | kFusesOp);
Outcome drop_reshapes_around_instance_norm(Rewriter& rw, Node back) {
  const GroupedInstanceNorm found = grouping_of(back);
  if (!found.x || found.groups != found.channels) return kNoMatch;
  return replace_grouping(rw, back, found, Op::InstanceNormalization, {found.epsilon});
}

// The operator is defined by mean(x ^ 2) - mean(x) ^ 2, and ONNX Runtime computes it so. That cancels, down to NaN,
// where the mean is large beside the spread. So the rule is only for converters that need the operator.
RULE(fuse_group_norm, "Reshape, InstanceNormalization, Reshape -> GroupNormalization", .roots = {Op::Reshape},
     .flags = kRounds | kFusesOp | kByName);
Outcome fuse_group_norm(Rewriter& rw, Node back) {
  const GroupedInstanceNorm found = grouping_of(back);
  if (!found.x || found.groups == found.channels) return kNoMatch;
  if (!found.has_elements) return rw.decline(kMayBeEmpty);
  return replace_grouping(rw, back, found, Op::GroupNormalization, {found.epsilon, {"num_groups", found.groups}});
}

// The scale and the bias stay per channel, so the runtime has to broadcast them.
RULE(fuse_one_group_norm, "Reshape, InstanceNormalization of one group, Reshape -> LayerNormalization",
     .roots = {Op::Reshape}, .flags = kRounds | kFusesOp | kAggressive);
Outcome fuse_one_group_norm(Rewriter& rw, Node back) {
  const GroupedInstanceNorm found = grouping_of(back);
  if (found.groups != 1) return kNoMatch;
  if (!found.has_elements) return rw.decline(kMayBeEmpty);
  Ints dims(found.x.rank() - 1, 1);
  dims[0] = found.channels;
  const Attributes attributes = {{"axis", int64_t{1}}, found.epsilon};
  return rw.replace(back, emit_norm(rw, Op::LayerNormalization, found.x, dims, attributes, found.scale, found.bias));
}

// The normalization that makes this value for one reader, and nothing else.
Node sole_norm(Value value) {
  const Node norm = value.producer();
  const bool is_norm = kPerChannel.contains(norm.op()) || kOverLastAxes.contains(norm.op());
  const bool is_sole = is_norm && value.has_single_use() && norm.outputs().size() == 1;
  return is_sole && norm.input(0).element_type() == norm.input(1).element_type() ? norm : Node();
}

// The operand in a form that broadcasts into the normalization's scale, or null if it varies along other axes.
Value as_parameter(Rewriter& rw, Node norm, Value operand) {
  const Value x = norm.input(0), scale = norm.input(1);
  auto dims = operand.static_dims();
  const auto wanted = scale.static_dims();
  if (!dims || !wanted || !never_widens(operand, x)) return {};
  if (kPerChannel.contains(norm.op())) {
    const int64_t count = operand.constant().count();
    const bool is_per_channel = count == 1 || operand.dim(1 - x.rank()) == count;
    return operand.is_constant() && is_per_channel ? rw.fold(Op::Reshape, {operand, rw.ints({count})}) : Value();
  }
  if (dims == wanted) return operand;
  while (dims->size() > wanted->size() && dims->front() == 1) dims->erase(dims->begin());
  if (!operand.is_constant()) return {};
  const Value parameter = rw.constant(operand.constant().with_dims(*dims));
  return never_widens(parameter, scale) ? parameter : Value();
}

// op(parameter, operand), where a missing parameter is 0. The result is null unless it takes no node and is finite.
Value updated_parameter(Rewriter& rw, Op op, Value parameter, Value operand, Value scale) {
  const bool has_full_size = operand.static_dims() == scale.static_dims();
  const std::optional<double> uniform = parameter ? uniform_number(parameter) : 0;
  const bool is_neutral = (op == Op::Mul && uniform == 1) || (op == Op::Add && uniform == 0);
  if (has_full_size && is_neutral) return operand;
  if (!parameter) parameter = filled(rw, scale, 0, scale.static_dims().value_or(Ints()));
  if (!parameter.is_constant() || !operand.is_constant()) return {};
  const Value result = rw.fold(op, {parameter, operand});
  return range_of(result, kLargestParameter).is_finite() ? result : Value();
}

RULE(fuse_affine_into_norm, "a normalization, then Mul or Add -> its scale and bias", .roots = kBinaryArithmetic,
     .flags = kRounds);
Outcome fuse_affine_into_norm(Rewriter& rw, Node node) {
  const size_t slot = has_trait(node.op(), kCommutes) && !sole_norm(node.input(0)) ? 1 : 0;
  const Node norm = sole_norm(node.input(slot));
  const bool scales = node.is(Op::Mul) || node.is(Op::Div);
  if (!norm || (!scales && norm.is(Op::RMSNormalization))) return kNoMatch;
  const Value operand = as_parameter(rw, norm, node.input(1 - slot));
  if (!operand) return rw.decline("the operand varies along other axes than the scale");
  if (!operand.is_constant() && !rw.options().aggressive) return rw.decline("ncnn takes only constant parameters");
  Values inputs = {norm.input(0), norm.input(1), norm.input(2)};
  for (size_t index = scales ? 1 : 2; index <= 2; ++index) {
    if (scales && index == 2 && (!inputs[2] || uniform_number(inputs[2]) == 0)) continue;
    inputs[index] = updated_parameter(rw, node.op(), inputs[index], operand, norm.input(1));
    if (!inputs[index]) return rw.decline("the new parameter is not a finite constant");
  }
  return rw.replace(node, rw.emit(norm.op(), inputs, norm->attributes));
}

// A normalization of float16 computes in float anyway, by its `stash_type`.
// Needs: float16 holds the scale and the bias.
RULE(fuse_casts_into_norm, "Cast to float, a normalization, Cast back -> the normalization", .roots = {Op::Cast},
     .flags = kRounds);
Outcome fuse_casts_into_norm(Rewriter& rw, Node cast) {
  const Node norm = sole_norm(cast.input(0));
  const bool narrows =
      cast.input(0).element_type() == ElementType::Float && cast.output().element_type() == ElementType::Float16;
  if (!kOverLastAxes.contains(norm.op()) || !narrows) return kNoMatch;
  if (norm.int_attribute("stash_type", 1) != 1) return rw.decline("the normalization's stash_type is not float");
  Values inputs;
  for (const Value wide : norm.inputs()) {
    Value narrow = wide.producer(Op::Cast).input(0);
    if (wide.is_constant()) {
      narrow = emit_cast(rw, wide, ElementType::Float16);
      if (emit_cast(rw, narrow, ElementType::Float).constant() != wide.constant()) narrow = {};
    }
    if (wide && narrow.element_type() != ElementType::Float16)
      return rw.decline("an input is more precise than float16");
    inputs.push_back(narrow);
  }
  return rw.replace(cast, rw.emit(norm.op(), inputs, norm->attributes));
}

}  // namespace

std::span<const Rule> norm_rules() {
  return kRuleTable<fuse_layer_norm_rule, fuse_rms_norm_rule, drop_reshapes_around_instance_norm_rule,
                    fuse_group_norm_rule, fuse_one_group_norm_rule, fuse_affine_into_norm_rule,
                    fuse_casts_into_norm_rule>;
}

}  // namespace onnxtrim
