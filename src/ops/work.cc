// Dims are only listed here, never combined: measuring a model leaves its algebra as it was.
#include "ops/work.h"

#include <array>
#include <map>

#include "ops/contents.h"
#include "ops/einsum.h"
#include "ops/operands.h"
#include "ops/operator.h"

namespace onnxtrim {
namespace {

using Products = std::vector<Shape>;

Shape dims_from(Value value, int64_t first_axis) {
  if (value.rank() < first_axis) return {Dim::unknown()};
  return {value.shape()->begin() + first_axis, value.shape()->end()};
}

Shape elements_times(Value value, Shape factors) {
  const Shape dims = dims_from(value, 0);
  factors.insert(factors.end(), dims.begin(), dims.end());
  return factors;
}

Products convolution(Node node, Value swept) { return {elements_times(swept, dims_from(weights_of(node), 1))}; }

Products matrix_product(Node node) {
  const bool is_transposed = node.int_attribute("transA", 0) != 0 && node.input(0).rank() > 1;
  return {elements_times(node.output(), {node.input(0).dim(is_transposed ? -2 : -1)})};
}

// Every element of the query meets each key, and every element of the result each value.
Products attention(Node node) {
  Products products;
  for (const Value keys : {node.input(1), node.input(4)}) {
    if (!keys) continue;
    for (const Value side : {node.input(0), node.output()}) products.push_back(elements_times(side, {keys.dim(-2)}));
  }
  return products;
}

// Each step of each sequence uses every weight once.
Products recurrence(Node node) {
  const Shape steps = {node.input(0).dim(0), node.input(0).dim(1)};
  return {elements_times(node.input(1), steps), elements_times(node.input(2), steps)};
}

// Operands are contracted in pairs from the left, as runtimes do.
Products einsum(Node node) {
  const auto equation = equation_of(node);
  if (!equation) return {{Dim::unknown()}};
  std::map<int64_t, size_t> last_needed;
  for (size_t input = 0; input < equation->inputs.size(); ++input) {
    for (const int64_t label : equation->inputs[input]) last_needed[label] = input;
  }
  for (const int64_t label : equation->output) last_needed[label] = equation->inputs.size();

  Products products;
  std::map<int64_t, Dim> sizes;
  for (size_t input = 0; input < equation->inputs.size(); ++input) {
    for (int64_t axis = 0; axis < std::ssize(equation->inputs[input]); ++axis) {
      const Dim dim = node.input(input).dim(axis);
      Dim& size = sizes.try_emplace(equation->inputs[input][axis], dim).first->second;
      if (size == 1 || (dim.is_constant() && dim != 1)) size = dim;
    }
    if (input == 0) continue;
    Shape& factors = products.emplace_back();
    for (const auto& [label, size] : sizes) factors.push_back(size);
    std::erase_if(sizes, [&](const auto& entry) { return last_needed[entry.first] <= input; });
  }
  return products;
}

Products foreign_operator(Node node) {
  constexpr auto kMatrixProducts = std::to_array<std::string_view>(
      {"DynamicQuantizeMatMul", "FusedMatMul", "MatMulIntegerToFloat", "MatMulNBits", "QGemm"});
  if (runtime_shape_rule(node) == nullptr || node.op_type().ends_with("Attention")) return {{Dim::unknown()}};
  if (node.op_type() == "DynamicQuantizeLSTM") return recurrence(node);
  return std::ranges::count(kMatrixProducts, node.op_type()) > 0 ? matrix_product(node) : Products();
}

}  // namespace

std::vector<Shape> multiply_accumulates(Node node) {
  switch (node.op()) {
    case Op::Conv:
    case Op::ConvInteger:
    case Op::QLinearConv: return convolution(node, node.output());
    case Op::ConvTranspose: return convolution(node, node.input(0));
    case Op::Gemm:
    case Op::MatMul:
    case Op::MatMulInteger:
    case Op::QLinearMatMul: return matrix_product(node);
    case Op::Attention: return attention(node);
    case Op::RNN:
    case Op::GRU:
    case Op::LSTM: return recurrence(node);
    case Op::Einsum: return einsum(node);
    case Op::Rare:
      if (node.op_type() == "DeformConv") return convolution(node, node.output());
      return node.op_type() == "Gemm" ? matrix_product(node) : Products();
    case Op::Unknown: return foreign_operator(node);
    default: return {};
  }
}

Dim trip_count(Node node) {
  if (node.is(Op::Loop)) return runs_every_trip(node) ? single_element(node.input(0)) : Dim::unknown();
  if (!node.is(Op::Scan)) return Dim::unknown();
  const Ints axes = node.ints_attribute("scan_input_axes");
  return node.input(node.inputs().size() - node.int_attribute("num_scan_inputs", 0)).dim(axes.empty() ? 0 : axes[0]);
}

}  // namespace onnxtrim
