// RNN, GRU and LSTM, written out step by step. The inputs of all steps are weighted by one product.
#include <algorithm>
#include <string>
#include <vector>

#include "analysis/recurrent_layer.h"
#include "rewrite/emit.h"
#include "rules/arithmetic/clamp.h"
#include "rules/families.h"
#include "rules/lowering/numbers.h"

namespace onnxtrim {
namespace {

// The activations of each direction in turn. The list is empty if one takes parameters.
std::vector<Op> activations_of(Node node, int64_t directions) {
  std::vector<Op> usual, all;
  if (!node.is(Op::RNN)) usual.push_back(Op::Sigmoid);
  usual.push_back(Op::Tanh);
  if (node.is(Op::LSTM)) usual.push_back(Op::Tanh);
  for (int64_t direction = 0; direction < directions; ++direction) all.insert(all.end(), usual.begin(), usual.end());
  const auto* names = node.attribute<std::vector<std::string>>("activations");
  if (names == nullptr) return all;
  if (names->size() < all.size()) return {};
  for (size_t index = 0; index < all.size(); ++index) {
    all[index] = find_op((*names)[index], node.opset());
    if (!OpSet({Op::Relu, Op::Sigmoid, Op::Tanh}).contains(all[index])) return {};
  }
  return all;
}

// One direction of a layer. Its states are [batch, hidden], and null stands for zeros.
class Cell {
 public:
  Cell(Rewriter& rw, Node node, int64_t direction, int64_t hidden, std::span<const Op> activations)
      : rw_(rw), node_(node), direction_(direction), hidden_(hidden), activations_(activations) {
    h_ = operand(kInitialH);
    c_ = operand(kInitialC);
    r_ = emit_transpose(rw, operand(kR), {1, 0});
    const int64_t width = node.input(kR).dim(1).constant().value_or(0);
    if (const Value both = operand(kBias)) {
      const Values biases = emit_split(rw, both, 0, {width, width});
      input_bias_ = resets_late() ? biases[0] : add(biases[0], biases[1]);
      if (resets_late()) state_bias_ = emit_unsqueeze(rw, biases[1], {0});
    }
    if (const Value all = operand(kPeepholes)) peepholes_ = emit_split(rw, all, 0, Ints(3, hidden));
    if (node.is(Op::GRU) && !resets_late()) {
      const Values parts = emit_split(rw, r_, 1, {2 * hidden, hidden});
      r_ = parts[0];
      candidate_r_ = parts[1];
    }
  }

  Value h() const { return h_; }
  Value c() const { return c_; }

  // Returns what the input adds to the gates at each step.
  Values weigh_inputs(int64_t steps) {
    const Value x = node_.input(kX), w = emit_transpose(rw_, operand(kW), {1, 0});
    if (const int64_t batch = x.dim(1).constant().value_or(0); batch > 0) {
      const Value rows = add(product(emit_reshape(rw_, x, {x.dim(0) * batch, x.dim(2)}), w), input_bias_);
      return steps == 1 ? Values{rows} : emit_split(rw_, rows, 0, Ints(steps, batch));
    }
    const Value all = add(product(x, w), input_bias_);
    Values each;
    for (int64_t step = 0; step < steps; ++step) each.push_back(entry(all, step));
    return each;
  }

  void step(Value input) {
    if (node_.is(Op::GRU)) {
      step_gru(input);
    } else if (node_.is(Op::LSTM)) {
      step_lstm(input);
    } else {
      h_ = activate(0, add(input, product(h_, r_)));
    }
  }

 private:
  void step_lstm(Value input) {
    const Values gates = split(add(input, product(h_, r_)), 4);
    const Value in = activate(0, add(gates[0], multiply(peepholes_[0], c_)));
    const Value forget = activate(0, add(gates[2], multiply(peepholes_[2], c_)));
    const Value kept = multiply(forget, c_), candidate = activate(1, gates[3]);
    c_ = add(kept, multiply(in, candidate));
    const Value out = activate(0, add(gates[1], multiply(peepholes_[1], c_)));
    h_ = multiply(out, rw_.emit(activations_[2], {c_}));
  }

  void step_gru(Value input) {
    const Values own = split(input, 3);
    const Values carried = split(add(product(h_, r_), state_bias_), resets_late() ? 3 : 2);
    const Value update = activate(0, add(own[0], carried[0])), reset = activate(0, add(own[1], carried[1]));
    const Value past = resets_late() ? multiply(reset, carried[2]) : product(multiply(reset, h_), candidate_r_);
    const Value candidate = activate(1, add(own[2], past));
    const Value fresh = multiply(emit_binary(rw_, Op::Sub, 1, update), candidate);
    h_ = add(fresh, multiply(update, h_));
  }

  bool resets_late() const { return node_.int_attribute("linear_before_reset", 0) != 0; }
  Value entry(Value list, int64_t index) { return rw_.emit(Op::Gather, {list, emit_scalar_dim(rw_, index)}); }
  Value operand(RecurrentSlot slot) { return node_.input(slot) ? entry(node_.input(slot), direction_) : Value(); }
  Value activate(size_t index, Value x) {
    const auto* bound = node_.attribute<float>("clip");
    return rw_.emit(activations_[index], {bound != nullptr && x ? emit_clip(rw_, {x, -*bound, *bound}) : x});
  }
  Values split(Value x, size_t count) { return x ? emit_split(rw_, x, 1, Ints(count, hidden_)) : Values(count); }
  Value multiply(Value a, Value b) { return a && b ? rw_.emit(Op::Mul, {a, b}) : Value(); }
  Value product(Value a, Value b) { return a && b ? rw_.emit(Op::MatMul, {a, b}) : Value(); }
  Value add(Value a, Value b) {
    if (!a || !b) return a ? a : b;
    return rw_.emit(Op::Add, {a, b});
  }

  Rewriter& rw_;
  Node node_;
  int64_t direction_, hidden_;
  std::span<const Op> activations_;
  Value h_, c_;
  Value r_, candidate_r_;  // These are transposed.
  Value input_bias_, state_bias_;
  Values peepholes_ = Values(3);  // Of the input, output and forget gates.
};

// Needs: a fixed length that all sequences have, and plain activations, and gates that are not coupled.
RULE(lower_recurrent_layer, "RNN, GRU or LSTM of a fixed length -> MatMul and activations for each step",
     .roots = OpSet::with_trait(kRecurs), .flags = kLowers | kRounds);
Outcome lower_recurrent_layer(Rewriter& rw, Node node) {
  constexpr int64_t kMostSteps = 2048;
  const Value x = node.input(kX);
  if (node.int_attribute("layout", 0) != 0) return rw.decline("its batch comes first");
  const int64_t steps = x.dim(0).constant().value_or(0), hidden = node.int_attribute("hidden_size", 0);
  if (x.rank() != 3 || steps == 0) return rw.decline("its sequence length is not fixed");
  if (steps > kMostSteps) return rw.decline("it has more than 2048 steps");
  if (node.input(kSequenceLens)) return rw.decline("its sequences may differ in length");
  if (hidden < 1 || hidden > kLargestDim || !node.input(kR).static_dims()) return rw.decline("its size is not fixed");
  if (node.int_attribute("input_forget", 0) != 0) return rw.decline("it has coupled gates");
  if (!(node.float_attribute("clip", 1) > 0)) return rw.decline("its clip is not positive");
  const std::string_view way = node.string_attribute("direction", "forward");
  const int64_t directions = way == "bidirectional" ? 2 : 1;
  const std::vector<Op> activations = activations_of(node, directions);
  if (activations.empty()) return rw.decline("it has an activation other than Sigmoid, Tanh and Relu");

  const size_t each = activations.size() / directions;
  Values sequences, last_h, last_c;
  for (int64_t direction = 0; direction < directions; ++direction) {
    Cell cell(rw, node, direction, hidden, std::span(activations).subspan(direction * each, each));
    Values states = cell.weigh_inputs(steps);
    for (int64_t count = 0; count < steps; ++count) {
      Value& state = states[direction == 1 || way == "reverse" ? steps - 1 - count : count];
      cell.step(state);
      state = cell.h();
    }
    sequences.push_back(emit_reshape(rw, emit_concat(rw, states, 0), {steps, 1, x.dim(1), hidden}));
    last_h.push_back(emit_unsqueeze(rw, cell.h(), {0}));
    if (cell.c()) last_c.push_back(emit_unsqueeze(rw, cell.c(), {0}));
  }
  return rw.replace(node, {emit_concat(rw, sequences, 1), emit_concat(rw, last_h, 0),
                           last_c.empty() ? Value() : emit_concat(rw, last_c, 0)});
}

}  // namespace

std::span<const Rule> recurrence_lowerings() { return kRuleTable<lower_recurrent_layer_rule>; }

}  // namespace onnxtrim
