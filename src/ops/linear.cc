// Matrix products.
#include <array>
#include <map>
#include <set>

#include "ops/einsum.h"
#include "ops/operands.h"
#include "ops/operator.h"
#include "ops/ranks.h"
#include "tensor/arithmetic.h"

namespace onnxtrim {
namespace {

void infer_matmul(Inference& in) {
  const bool is_quantized = in.node.is(Op::QLinearMatMul);
  const auto shape = matmul_shape(in, in.shape(0), in.shape(is_quantized ? 3 : 1));
  in.set(shape,
         in.node.is(Op::MatMulInteger) ? ElementType::Int32 : in.node.input(is_quantized ? 7 : 0).element_type());
}

Computation matmul_kernel(Node node, size_t /*output*/, const Ints& dims) {
  const Tensor a = node.input(0).constant(), b = node.input(1).constant();
  const bool are_alike_floats = is_float(a.type()) && a.type() == b.type();
  if (!are_alike_floats || a.count() == 0 || b.rank() < 2) return {};
  const auto batch_of = [](const Ints& of) { return Ints(of.begin(), of.end() - 2); };
  if (b.rank() > 2 && (a.rank() < 2 || batch_of(a.dims()) != batch_of(b.dims()))) return {};
  return {.run = [](std::span<const Tensor> inputs) { return multiply_matrices(inputs[0], inputs[1]); },
          .approximate = true,
          .extra_work = saturating_mul(checked_element_count(dims).value_or(0), a.dims().back()) / 4};
}

void infer_gemm(Inference& in) {
  const int64_t rows = in.node.int_attribute("transA", 0) != 0 ? 1 : 0;
  const int64_t columns = in.node.int_attribute("transB", 0) != 0 ? 0 : 1;
  const std::array left = {takes_vector_for_row(in.node) ? 1 : in.dim(0, 0), in.dim(0, -1)};
  in.require_equal(left[1 - rows], in.dim(1, 1 - columns));
  in.set(Shape{left[rows], in.dim(1, columns)});
}

void infer_einsum(Inference& in) {
  const auto equation = equation_of(in.node);
  if (!equation) return in.set_rank(-1);
  // Runtimes broadcast a dim of 1 under any label, so equal labels prove no equal sizes.
  std::map<int64_t, Dim> sizes;
  for (size_t input = 0; input < equation->inputs.size(); ++input) {
    for (int64_t axis = 0; axis < std::ssize(equation->inputs[input]); ++axis) {
      Dim& size = sizes.try_emplace(equation->inputs[input][axis], 1).first->second;
      size = in.broadcast(size, in.dim(input, axis));
    }
  }
  Shape shape;
  for (const int64_t label : equation->output) shape.push_back(sizes[label]);
  in.set(shape);
}

AxisMap matmul_axes(Node node) {
  constexpr int64_t kRow = 0, kColumn = 1;
  const size_t right_slot = node.is(Op::QLinearMatMul) ? 3 : 1;
  const int64_t left = node.input(0).rank(), right = node.input(right_slot).rank();
  const auto stacked = [](int64_t rank, const Ints& last) {
    Ints labels = labels_from_end(std::max<int64_t>(rank - 2, 0));
    labels.insert(labels.end(), last.begin(), last.end());
    return labels;
  };
  // A scale or zero point for each row or column would have to follow it.
  for (size_t slot = 1; slot < node.inputs().size(); ++slot) {
    const Value parameter = node.input(slot);
    const bool is_per_column = slot > right_slot + (node.is(Op::MatMulInteger) ? 1 : 0) && parameter.rank() == 1 &&
                               node.input(right_slot).is_constant();
    const bool is_list = slot != right_slot && parameter && product(*parameter.shape()) != 1;
    if (is_list && !is_per_column) return std::nullopt;
  }
  AxisLabels labels{std::vector<Ints>(right_slot + 1), {}, kAllInputs};
  Ints last;
  if (left > 1) labels.inputs[0] = stacked(left, {last.emplace_back(kRow), kNoLabel});
  if (right > 1) labels.inputs[right_slot] = stacked(right, {kNoLabel, last.emplace_back(kColumn)});
  labels.outputs = {stacked(std::max(left, right), last)};
  return labels;
}

AxisMap gemm_axes(Node node) {
  constexpr int64_t kRow = -2, kColumn = -1;
  const auto oriented = [&](std::string_view transposed, int64_t first, int64_t second) {
    return node.int_attribute(transposed, 0) != 0 ? Ints{second, first} : Ints{first, second};
  };
  const Ints left = oriented("transA", kRow, kNoLabel), right = oriented("transB", kNoLabel, kColumn);
  return AxisLabels{.inputs = {left, right, labels_from_end(node.input(2).rank())},
                    .outputs = {{kRow, kColumn}},
                    .broadcast_inputs = inputs_at(2)};
}

AxisMap einsum_axes(Node node) {
  const auto equation = equation_of(node);
  if (!equation) return std::nullopt;
  AxisLabels labels{equation->inputs, {equation->output}, kAllInputs};
  for (Ints& list : labels.inputs) {
    if (std::set(list.begin(), list.end()).size() != list.size()) return std::nullopt;
    std::ranges::replace_if(list, [&](int64_t label) { return !labels.output_axis(0, label); }, kNoLabel);
  }
  return labels;
}

constexpr auto kLinearOperators = std::to_array<Operator>({
    {{Op::MatMul}, infer_matmul, matmul_axes, matmul_kernel},
    {{Op::MatMulInteger, Op::QLinearMatMul}, infer_matmul, matmul_axes},
    {{Op::Gemm}, infer_gemm, gemm_axes},
    {{Op::Einsum}, infer_einsum, einsum_axes},
});

}  // namespace

std::optional<Shape> matmul_shape(Inference& in, const Shape* a, const Shape* b) {
  if (a == nullptr || b == nullptr || a->empty() || b->empty()) return std::nullopt;
  const auto batch_of = [](const Shape& shape) {
    return Shape(shape.begin(), shape.end() - (shape.size() > 1 ? 2 : 1));
  };
  in.require_equal(a->back(), (*b)[b->size() > 1 ? b->size() - 2 : 0]);
  Shape shape = in.broadcast(batch_of(*a), batch_of(*b));
  if (a->size() > 1) shape.push_back((*a)[a->size() - 2]);
  if (b->size() > 1) shape.push_back(b->back());
  return shape;
}

std::span<const Operator> linear_operators() { return kLinearOperators; }

}  // namespace onnxtrim
