// Forms that are valid ONNX, but that ONNX Runtime 1.32 optimises wrongly. Their parts are common, so that any rule
// which removes a node between them could break a model that ran.
#include "rewrite/runtime_faults.h"

#include <algorithm>
#include <array>
#include <optional>
#include <span>
#include <utility>

#include "analysis/view.h"
#include "ops/contents.h"
#include "ops/equivalent_operands.h"
#include "ops/operands.h"
#include "ops/traits.h"

namespace onnxtrim {
namespace {

constexpr size_t kMostFusedReaders = 8, kMostRedirections = 256;
constexpr int kMostStepsToTarget = 4;

// The optimiser merges a Reshape that changes nothing into the Transpose before it.
Node producer_behind_idle_reshape(Value value) {
  const Value source = value.producer(Op::Reshape).input(0);
  if (source.shape() == nullptr || value.shape() == nullptr) return value.producer();
  const auto may_be_equal = [](Dim a, Dim b) { return !provably_different(a, b); };
  return (std::ranges::equal(*source.shape(), *value.shape(), may_be_equal) ? source : value).producer();
}

// Whether it is a Transpose that only moves the first axis to one of the last two places.
bool moves_batch(Node node) {
  auto perm = node.is(Op::Transpose) ? permutation_of(node) : std::nullopt;
  if (!perm || perm->size() < 3 || (perm->back() != 0 && (*perm)[perm->size() - 2] != 0)) return false;
  std::erase(*perm, 0);
  return std::ranges::is_sorted(*perm);
}

bool is_filter(const Use& use) { return use.node.is(Op::Conv) && use.slot == 1; }

// Whether this use completes x / Sqrt(ReduceMean(Pow(x, p)) + epsilon) with another p than 2.
bool completes_false_norm(const Use& use, Value value) {
  constexpr std::array kChain = {Op::Pow, Op::ReduceMean, Op::Add, Op::Sqrt, Op::Div};
  const size_t link = std::ranges::find(kChain, use.node.op()) - kChain.begin();
  if (link == 0 || link == kChain.size()) return false;
  Node first = value.producer(kChain[link - 1]), last = use.node;
  for (size_t at = link - 1; first && at > 0; --at) {
    const Node left = first.input(0).producer(kChain[at - 1]);
    first = left ? left : first.input(1).producer(kChain[at - 1]);
  }
  if (!first || single_number(first.input(1)) == 2.0) return false;
  for (size_t at = link + 1; at < kChain.size(); ++at) {
    last = last.output().single_reader();
    if (!last.is(kChain[at])) return false;
  }
  return true;
}

// The fault that shows if this use reads this value.
std::string_view fault_of(const Use& use, Value value) {
  const bool meets_vector = use.node.is(Op::MatMul) && use.slot == 0 && use.node.input(1).rank() == 1;
  if (meets_vector && swaps_last_axes(producer_behind_idle_reshape(value)))
    return "ONNX Runtime multiplies a transposed matrix by a vector wrongly";
  if (use.node.is(Op::MatMul) && value.element_type() == ElementType::Float16 && moves_batch(value.producer()))
    return "ONNX Runtime crashes on a float16 product whose batch a Transpose has moved";
  if (is_filter(use) && value.producer(Op::Pad) && !value.is_constant())
    return "ONNX Runtime takes a Pad of the weights for one of the data";
  if (use.node.is(Op::Mul) && is_integer_reciprocal(value.producer()))
    return "ONNX Runtime turns b * (1 / a) into b / a for integers too";
  if (completes_false_norm(use, value)) return "ONNX Runtime takes any power in a normalization for a square";
  return {};
}

std::string_view fault_at(Node node) {
  for (const uint32_t slot : {0U, 1U}) {
    if (const std::string_view fault = fault_of({node, slot}, node.input(slot)); !fault.empty()) return fault;
  }
  return {};
}

using Redirections = std::span<const std::pair<Use, Value>>;

Value input_after(Redirections redirected, Node node, uint32_t slot) {
  const auto is_it = [&](const auto& pair) { return pair.first.node == node && pair.first.slot == slot; };
  const auto found = std::ranges::find_if(redirected, is_it);
  return found != redirected.end() ? found->second : node.input(slot);
}

// The optimiser folds what follows from stored constants, but knows no single dim of a dynamic shape.
bool is_folded_by_optimiser(Value constant, Redirections redirected, int steps_left = kMostStepsToTarget) {
  if (!constant || is_stored_constant(constant)) return true;
  const Node node = constant.producer();
  if (reads_only_shape(node)) return node.input(0).static_dims().has_value();
  if (!constant.is_constant() || steps_left == 0 || node.inputs().size() > kMostFusedReaders) return false;
  for (uint32_t slot = 0; slot < node.inputs().size(); ++slot) {
    if (!is_folded_by_optimiser(input_after(redirected, node, slot), redirected, steps_left - 1)) return false;
  }
  return true;
}

// Whether the optimiser would put a -1 into the target that an empty tensor cannot resolve.
bool loses_computed_entry(Node reshape, Redirections redirected) {
  const Node concat = input_after(redirected, reshape, 1).producer(Op::Concat);
  if (!concat || concat.inputs().size() > kMostFusedReaders || reshape.int_attribute("allowzero", 0) != 0) return false;
  Shape target;
  for (uint32_t slot = 0; slot < concat.inputs().size(); ++slot) {
    const Value part = input_after(redirected, concat, slot);
    const auto elements = known_elements(part);
    if (!elements || (part.is_constant() && !is_folded_by_optimiser(part, redirected))) return false;
    target.insert(target.end(), elements->begin(), elements->end());
  }
  const Shape* result = reshape.output().shape();
  return result != nullptr && result->size() == target.size() && fails_when_optimised(target, *result);
}

bool comes_to_lose_computed_entry(const Use& use, Redirections redirected) {
  Node node = use.node;
  for (int step = 0; step < kMostStepsToTarget && node.output().is_constant(); ++step)
    node = node.output().single_reader();
  if (node.is(Op::Concat)) node = node.output().single_reader();
  return node.is(Op::Reshape) && loses_computed_entry(node, redirected) && !loses_computed_entry(node, {});
}

}  // namespace

bool moves_batch_into_product(Node transpose) {
  const auto is_product = [](const Use& use) { return use.node.is(Op::MatMul); };
  return moves_batch(transpose) && std::ranges::any_of(transpose.output()->uses, is_product);
}

std::string_view runtime_fault_after(const Rewiring& rewiring) {
  // Each look at a target searches the list. Rebuilding the shape arithmetic has a long one, and avoids the form
  // itself.
  const bool redirects_few = rewiring.redirected.size() <= kMostRedirections;
  for (const auto& [use, value] : rewiring.redirected) {
    const std::string_view fault = fault_of(use, value);
    if (!fault.empty() && fault_at(use.node).empty()) return fault;
    if (redirects_few && comes_to_lose_computed_entry(use, rewiring.redirected))
      return "ONNX Runtime would fail to reshape an empty tensor";
  }
  std::string_view fault;
  for (const Node node : rewiring.new_nodes) {
    if (node->erased) continue;
    if (fault.empty()) fault = fault_at(node);
    // Some rules connect the readers themselves.
    for (const Use& use : node.output() ? std::span<const Use>(node.output()->uses) : std::span<const Use>()) {
      if (fault.empty()) fault = fault_of(use, node.output());
    }
  }
  const auto has_it = [&](Node node) { return fault_at(node) == fault; };
  return fault.empty() || std::ranges::any_of(rewiring.dying_nodes(), has_it) ? "" : fault;
}

bool needs_bias_to_load(Node gemm) {
  if (!gemm.is(Op::Gemm) || gemm.output()->uses.size() > kMostFusedReaders) return false;
  const auto is_read_by = [&](Op op) {
    return std::ranges::any_of(gemm.output()->uses, [&](const Use& use) { return use.node.is(op); });
  };
  // The fault also takes a Transpose in front, but the optimiser may move one there itself.
  return is_read_by(Op::Transpose) && is_read_by(Op::Boundary);
}

bool is_integer_reciprocal(Node node) {
  if (!node.is(Op::Div)) return false;
  const ElementType type = node.output().element_type();
  return (type == ElementType::Int32 || type == ElementType::Int64) && single_number(node.input(0)) == 1;
}

bool pads_weights(Node pad) { return pad.output().has_single_use() && is_filter(pad.output()->uses[0]); }

}  // namespace onnxtrim
