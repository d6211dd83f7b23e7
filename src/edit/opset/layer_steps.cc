// Layers and control flow whose modes, defaults or demands changed.
#include <algorithm>
#include <array>

#include "edit/opset/steps.h"
#include "rewrite/emit.h"

namespace onnxtrim {
namespace {

void require_same_shapes(OpsetAdapter& at) {
  const Shape* first = at.node.input(0).shape();
  const auto is_alike = [&](Value input) {
    return first != nullptr && input.shape() != nullptr && provably_equal(*first, *input.shape());
  };
  OpsetAdapter::require(std::ranges::all_of(std::span(at.node.inputs()).subspan(1), is_alike), "it may broadcast");
}

void refuse_batched_scan(OpsetAdapter& /*at*/) {
  OpsetAdapter::refuse("Scan has a batch axis in opset 8 and none in opset 9");
}

void require_like_branches(OpsetAdapter& at) {
  const std::vector<Graph> branches = at.node.subgraphs();
  const auto is_alike = [](Value a, Value b) {
    return a.shape() != nullptr && b.shape() != nullptr && provably_equal(*a.shape(), *b.shape());
  };
  OpsetAdapter::require(std::ranges::equal(branches[0].outputs(), branches[1].outputs(), is_alike),
                        "its branches may give different shapes");
}

// Its type changed in opset 10, and what it holds outside training is defined only since opset 12.
void drop_mask(OpsetAdapter& at) {
  OpsetAdapter::require(!at.node.output(1).is_used(), "its mask is read");
  at.node->outputs.resize(1);
}

void raise_dropout(OpsetAdapter& at) {
  drop_mask(at);
  if (const auto* ratio = at.node.attribute<float>("ratio")) at.set_input(1, at.scalar(ElementType::Float, *ratio));
  at.drop_attribute("ratio");
}

void lower_dropout(OpsetAdapter& at) {
  OpsetAdapter::require(is_inference_mode(at.node), "it may be in training mode");
  drop_mask(at);
  at.replace({at.node.input(0)});
}

// Before opset 14, further outputs are what asks for training, and they are other ones.
void require_inference_mode(OpsetAdapter& at) {
  while (!at.node.outputs().back()) at.node->outputs.pop_back();
  OpsetAdapter::require(is_inference_mode(at.node), "it is in training mode");
}

void lower_recurrent_layout(OpsetAdapter& at) {
  const Node node = at.node;
  if (node.int_attribute("layout", 0) == 0) return;
  const Ints swap = {1, 0, 2};
  Values inputs = node.inputs();
  // The sequence and the initial states.
  for (const size_t slot : {0, 5, 6}) {
    if (node.input(slot)) inputs[slot] = emit_transpose(at.rw, inputs[slot], swap);
  }
  Values outputs =
      at.rw.emit_outputs(node.op(), inputs, without_attribute(node->attributes, "layout"), node.outputs().size());
  for (size_t index = 0; index < outputs.size(); ++index)
    outputs[index] = emit_transpose(at.rw, outputs[index], index == 0 ? Ints{2, 0, 1, 3} : swap);
  at.replace(outputs);
}

void add_gemm_bias(OpsetAdapter& at) {
  if (at.node.input(2)) return;
  at.set_input(2, at.scalar(at.element_type(), 0));
  at.drop_attribute("beta");
}

void lower_batched_gemm(OpsetAdapter& at) {
  if (at.node.float_attribute("beta", 1) == 0) at.omit_input(2);
  if (at.node.input(0).rank() != 2) at.expand();
}

// Since opset 24, a mask that is shorter than the keys is padded instead of broadcast.
bool mask_spans_keys(Node attention) {
  const Value mask = attention.input(3), past = attention.input(4);
  return !mask || provably_equal(mask.dim(-1), attention.input(1).dim(-2) + (past ? past.dim(-2) : 0));
}

void raise_attention_mask(OpsetAdapter& at) {
  const Node node = at.node;
  if (mask_spans_keys(node)) return;
  Value length = at.size_of(node.input(1), -2);
  if (node.input(4)) length = at.emit(Op::Add, {length, at.size_of(node.input(4), -2)});
  at.set_input(3, at.emit(Op::Expand, {node.input(3), length}));
}

void lower_attention_mask(OpsetAdapter& at) {
  if (!mask_spans_keys(at.node)) at.expand();
}

// The coefficients that were fixed before opset 29 are not its defaults.
void raise_hamming_window(OpsetAdapter& at) {
  at.set_attribute({"alpha", 25.0F / 46});
  at.set_attribute({"beta", 21.0F / 46});
}

void lower_hamming_window(OpsetAdapter& at) { at.expand(); }

constexpr auto kLayerSteps = std::to_array<OpsetStep>({
    {"Max Mean Min Sum", 8, nullptr, require_same_shapes},
    {"Scan", 9, refuse_batched_scan, refuse_batched_scan},
    {"Dropout", 10, drop_mask, drop_mask},
    {"Gemm", 11, nullptr, add_gemm_bias},
    {"If", 11, nullptr, require_like_branches},
    {"Dropout", 12, raise_dropout, lower_dropout},
    {"BatchNormalization", 14, require_inference_mode, require_inference_mode},
    {"GRU LSTM RNN", 14, nullptr, lower_recurrent_layout},
    {"Attention", 24, raise_attention_mask, lower_attention_mask},
    {"Gemm", 29, nullptr, lower_batched_gemm},
    {"HammingWindow", 29, raise_hamming_window, lower_hamming_window},
});

}  // namespace

std::span<const OpsetStep> layer_steps() { return kLayerSteps; }

}  // namespace onnxtrim
