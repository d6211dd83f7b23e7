#include "analysis/attention.h"

#include <algorithm>
#include <cmath>

#include "analysis/product_match.h"
#include "analysis/view.h"
#include "analysis/widening.h"
#include "ops/contents.h"
#include "ops/operands.h"
#include "ops/traits.h"

namespace onnxtrim {
namespace {

constexpr int kMostScoreNodes = 32;

// A Shape does not count, as the shape arithmetic is rebuilt without it.
bool is_read_once(Value value) {
  constexpr size_t kMostShapeReads = 8;
  if (!value || value->uses.size() > kMostShapeReads) return false;
  return std::ranges::count_if(value->uses, [](const Use& use) { return !use.node.is(Op::Shape); }) == 1;
}

// The x of a k * x that has one reader, with `scale` multiplied by k; else the value itself.
Value without_scale(Value value, double& scale) {
  if (!is_read_once(value)) return value;
  const Product product = product_of(value);
  if (product.factors.size() != 1 || !product.divisors.empty()) return value;
  scale *= product.coefficient;
  return product.factors[0];
}

// Whether the node reshapes a stack of matrices and keeps each one whole. Two of the three sizes settle the third.
bool restacks(Node node) {
  const Value from = node.input(0), to = node.output();
  if (!has_trait(node.op(), kReshapes) || from.rank() < 2 || to.rank() < 2) return false;
  const int kept_sizes = int{provably_equal(from.dim(-1), to.dim(-1))} + int{provably_equal(from.dim(-2), to.dim(-2))} +
                         int{provably_equal(product(stack_of(from)), product(stack_of(to)))};
  return kept_sizes >= 2;
}

// Walks from the last MatMul up to the first. Copies serve as the points to go back to, where an Add forks the way.
class ScoreWalk {
 public:
  explicit ScoreWalk(Node product) : block_{.value = product.input(1), .result = product.output()} {
    restack(block_.result);
  }

  std::optional<AttentionBlock> from_weights(Value weights) {
    Value value = past_casts_and_views(weights);
    if (const Node where = value.single_use_producer(Op::Where)) {
      value = where.input(2);
      const bool is_guard = where.input(0).single_use_producer(Op::IsNaN).input(0) == value &&
                            uniform_number(where.input(1)) == 0.0 && never_widens(where.input(1), value);
      if (!is_guard || value->uses.size() != 2) return std::nullopt;
      block_.zeroes_hidden_rows = true;
    } else if (!is_read_once(value)) {
      return std::nullopt;
    }
    const Node softmax = value.producer(Op::Softmax);
    if (!softmax || value.rank() < 2 || softmax_axes(softmax) != Ints{value.rank() - 1}) return std::nullopt;
    const ElementType type = block_.result.element_type();
    block_.has_float_softmax = value.element_type() != type;
    if (block_.has_float_softmax && value.element_type() != ElementType::Float) return std::nullopt;
    const Value scores = past_casts_and_views(softmax.input(0));
    int nodes_left = kMostScoreNodes;
    return scores.element_type() == type ? from_scores(scores, nodes_left) : std::nullopt;
  }

 private:
  void restack(Value matrices) {
    block_.stack = stack_of(matrices);
    if (block_.stack.size() == 2 && pair_.empty()) pair_ = block_.stack;
  }

  Value past_casts_and_views(Value value) {
    for (size_t step = 0; step < kLongestViewChain && is_read_once(value); ++step) {
      const Node node = value.producer();
      const bool casts_floats =
          node.is(Op::Cast) && suits_float_attributes(node.input(0).element_type()) &&
          (value.element_type() == ElementType::Float || value.element_type() == block_.result.element_type());
      if (!casts_floats && !restacks(node)) break;
      value = node.input(0);
      if (!casts_floats) restack(value);
    }
    return value;
  }

  std::optional<AttentionBlock> from_scores(Value scaled, int& nodes_left) {
    const Value value = without_scale(scaled, block_.scale);
    if (--nodes_left < 0 || !is_read_once(value) || value.rank() < 2) return std::nullopt;
    const Node node = value.producer();
    if (node.is(Op::MatMul)) return from_product(node);
    if (restacks(node)) {
      restack(node.input(0));
      return from_scores(node.input(0), nodes_left);
    }
    if (block_.softcap != 0 || block_.scale <= 0) return std::nullopt;
    if (node.is(Op::Tanh)) {
      block_.softcap = block_.scale;
      return from_scores(node.input(0), nodes_left);
    }
    for (size_t slot = 0; slot < 3; ++slot) {
      const auto step = mask_step(node, slot);
      if (!step) continue;
      ScoreWalk further = *this;
      further.block_.mask.insert(further.block_.mask.begin(), *step);
      if (auto block = further.from_scores(node.input(slot), nodes_left)) return block;
    }
    return std::nullopt;
  }

  // What the node does to scores that come in at this slot.
  std::optional<MaskStep> mask_step(Node node, size_t slot) const {
    using Kind = MaskStep::Kind;
    const Value scores = node.input(slot);
    if (!scores) return std::nullopt;
    const auto with_number = [&](Kind kind, Value operand, Value constant) -> std::optional<MaskStep> {
      const auto number = never_widens(constant, scores) ? uniform_number(constant) : std::nullopt;
      if (!number) return std::nullopt;
      return MaskStep{.kind = kind, .operand = operand, .number = *number * block_.scale, .stack = block_.stack};
    };
    if (node.is(Op::Where) && slot > 0)
      return with_number(slot == 1 ? Kind::FillFalse : Kind::FillTrue, node.input(0), node.input(3 - slot));
    if (node.is(Op::Max) && node.inputs().size() == 2) return with_number(Kind::Floor, {}, node.input(1 - slot));
    if (node.is(Op::Clip) && slot == 0 && node.input(1) && !node.input(2))
      return with_number(Kind::Floor, {}, node.input(1));
    if (!node.is(Op::Add) && (!node.is(Op::Sub) || slot != 0)) return std::nullopt;
    const double sign = node.is(Op::Sub) ? -1 : 1;
    return MaskStep{.operand = node.input(1 - slot), .factor = sign * block_.scale, .stack = block_.stack};
  }

  std::optional<AttentionBlock> from_product(Node scores) {
    block_.query = without_scale(scores.input(0), block_.scale);
    block_.key = without_scale(scores.input(1), block_.scale);
    const Node transpose = block_.key.producer(Op::Transpose);
    block_.key_is_transposed = !swaps_last_axes(transpose);
    if (!block_.key_is_transposed) block_.key = without_scale(transpose.input(0), block_.scale);
    const bool is_linear_layer = block_.key.is_constant() && block_.key.rank() == 2;
    if (is_linear_layer || block_.query.rank() < 2 || block_.key.rank() < 2) return std::nullopt;
    // Then nothing has widened the stack since it was first reshaped.
    if (!provably_equal(product(block_.stack), product(stack_of(block_.result)))) return std::nullopt;
    const Shape pair = batch_and_heads();
    block_.batch = pair[0];
    block_.heads = pair[1];
    return block_;
  }

  // Any two factors are right. Those that the graph had are the ones whose views cancel.
  Shape batch_and_heads() const {
    if (!pair_.empty()) return pair_;
    const Shape stack = stack_of(block_.result);
    const Dim count = product(stack);
    if (stack.size() > 2) return {product(std::span(stack).first(stack.size() - 1)), stack.back()};
    for (const Value operand : {block_.query, block_.value}) {
      const Value unfolded = operand.producer(Op::Reshape).input(0);
      if (unfolded.rank() == 4 && provably_equal(product(stack_of(unfolded)), count)) return stack_of(unfolded);
    }
    return count.is_constant() && block_.value.producer(Op::Transpose) ? Shape{1, count} : Shape{count, 1};
  }

  AttentionBlock block_;
  Shape pair_;  // The last stack on the way that has two axes.
};

// The Concat that appends positions, if `reader` could make its result instead.
Node appending_concat(Value present, Node reader) {
  const Node concat = present.producer(Op::Concat);
  if (!concat || concat->graph != reader->graph) return {};
  if (present.rank() != 4 || concat.inputs().size() != 2 || axis_of(concat) != 2) return {};
  const auto comes_in_time = [&](const Use& use) {
    return use.node->graph == reader->graph && use.node->position >= reader->position;
  };
  return std::ranges::all_of(present->uses, comes_in_time) ? concat : Node();
}

bool repeats_each_index(Node gather) {
  const auto indices = gather.input(1).rank() == 1 ? constant_ints(gather.input(1)) : std::nullopt;
  const int64_t heads = gather.input(0).dim(1).constant().value_or(0);
  if (!indices || indices->empty() || heads < 1 || std::ssize(*indices) % heads != 0) return false;
  Ints repeated = first_axes(std::ssize(*indices));
  for (int64_t& index : repeated) index /= std::ssize(*indices) / heads;
  return *indices == repeated;
}

// Beside a score that is not hidden, one with this added has a weight of 0.
bool hides(double number, ElementType type) { return number <= -std::min(1e30, float_format(type).largest / 2); }

// The offset by which a comparison holds just where column <= row + offset, or fails just there; else unknown.
Dim diagonal_of(Value condition, bool holds) {
  const Node node = condition.producer();
  const bool is_strict = node.is(Op::Less) || node.is(Op::Greater);
  const bool is_less = node.is(Op::Less) || node.is(Op::LessOrEqual);
  if ((!is_strict && !is_less && !node.is(Op::GreaterOrEqual)) || condition.rank() < 2) return Dim::unknown();
  const size_t slot = is_less == holds ? 0 : 1;
  const auto low = broadcast_progression(node.input(slot), *condition.shape());
  const auto high = broadcast_progression(node.input(1 - slot), *condition.shape());
  if (!low || !high) return Dim::unknown();
  for (int64_t axis = 0; axis < condition.rank(); ++axis) {
    const int64_t back = condition.rank() - axis, stride = back == 2 ? 1 : -int64_t{back == 1};
    if (!provably_equal(high->strides[axis] - low->strides[axis], stride)) return Dim::unknown();
  }
  return high->base - low->base - int64_t{is_strict == holds};
}

bool is_causal_constant(Value mask) {
  const auto numbers = constant_numbers(mask);
  if (!numbers || numbers->empty()) return false;
  const int64_t side = mask.dim(-1).offset();
  const ElementType type = mask.element_type();
  for (int64_t index = 0; index < std::ssize(*numbers); ++index) {
    const double number = (*numbers)[index];
    const bool shows = index % side <= index / side % side;
    const bool fits_float = type != ElementType::Bool && (shows ? number == 0 : hides(number, type));
    if (type == ElementType::Bool ? shows != (number != 0) : !fits_float) return false;
  }
  return true;
}

}  // namespace

Shape stack_of(Value matrices) {
  const Shape& shape = *matrices.shape();
  return {shape.begin(), shape.end() - std::min<int64_t>(matrices.rank(), 2)};
}

std::optional<AttentionBlock> attention_block(Node product) {
  const Value weights = product.input(0);
  if (!product.is(Op::MatMul) || weights.rank() < 2 || product.input(1).rank() < 2) return std::nullopt;
  return product.output().rank() < 2 ? std::nullopt : ScoreWalk(product).from_weights(weights);
}

std::optional<KeyValueCache> cache_behind(Value key, Value value, Node reader) {
  const Node keys = appending_concat(key, reader), values = appending_concat(value, reader);
  if (!keys || !values || keys == values || !provably_equal(keys.input(1).dim(2), values.input(1).dim(2)))
    return std::nullopt;
  return KeyValueCache{keys.input(0), values.input(0), keys.input(1), values.input(1), key, value};
}

Value unrepeated_heads(Value repeated) {
  if (repeated.rank() != 4) return {};
  if (const Node gather = repeated.producer(Op::Gather))
    return gather.input(0).rank() == 4 && axis_of(gather) == 1 && repeats_each_index(gather) ? gather.input(0)
                                                                                             : Value();
  if (const Value head = repeated.producer(Op::Expand).input(0); head.rank() == 4) {
    const Shape single = {repeated.dim(0), 1, repeated.dim(2), repeated.dim(3)};
    return provably_positive(repeated.dim(1)) && provably_equal(single, *head.shape()) ? head : Value();
  }
  const Value copied = repeated.producer(Op::Reshape).input(0);
  const Value source = (copied.producer(Op::Tile) ? copied.producer() : copied.producer(Op::Expand)).input(0);
  if (source.rank() != 5 || copied.rank() != 5 || source.dim(2) != 1) return {};
  const Dim copies = copied.dim(2);
  Shape expanded = *source.shape();
  expanded[2] = copies;
  const Shape merged = {expanded[0], expanded[1] * copies, expanded[3], expanded[4]};
  const bool repeats = provably_positive(copies) && provably_equal(expanded, *copied.shape());
  return repeats && provably_equal(merged, *repeated.shape()) ? source : Value();
}

bool is_causal_mask(Value mask) {
  if (mask.rank() < 2 || !provably_equal(mask.dim(-1), mask.dim(-2))) return false;
  const Value unexpanded = mask.producer(Op::Expand).input(0);
  if (provably_equal(unexpanded.dim(-1), mask.dim(-1)) && provably_equal(unexpanded.dim(-2), mask.dim(-2)))
    mask = unexpanded;
  if (mask.is_constant()) return is_causal_constant(mask);
  if (mask.element_type() == ElementType::Bool) return provably_equal(diagonal_of(mask, true), 0);
  const Node node = mask.producer();
  const auto hides_all = [](Value fill) { return hides(uniform_number(fill).value_or(0), fill.element_type()); };
  if (node.is(Op::Trilu))
    return node.int_attribute("upper", 1) != 0 && single_int(node.input(1)) == 1 && hides_all(node.input(0));
  if (!node.is(Op::Where)) return false;
  const Value condition = node.input(0);
  const bool holds = uniform_number(node.input(1)) == 0.0;
  const bool shows_or_hides = uniform_number(node.input(holds ? 1 : 2)) == 0.0 && hides_all(node.input(holds ? 2 : 1));
  return shows_or_hides && has_result_shape(condition, node) && provably_equal(diagonal_of(condition, holds), 0);
}

}  // namespace onnxtrim
