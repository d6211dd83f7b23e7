// Matrix products.
#include <array>
#include <map>

#include "ops/einsum.h"
#include "ops/operator.h"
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
  if (!a || !b || !is_float(a.type()) || a.type() != b.type() || a.count() == 0 || b.rank() < 2) return {};
  const auto batch_of = [](const Ints& of) { return Ints(of.begin(), of.end() - 2); };
  if (b.rank() > 2 && (a.rank() < 2 || batch_of(a.dims()) != batch_of(b.dims()))) return {};
  return {.run = [](std::span<const Tensor> inputs) { return multiply_matrices(inputs[0], inputs[1]); },
          .approximate = true,
          .extra_work = saturating_mul(checked_element_count(dims).value_or(0), a.dims().back()) / 4};
}

void infer_gemm(Inference& in) {
  const int64_t rows = in.node.int_attribute("transA", 0) != 0 ? 1 : 0;
  const int64_t columns = in.node.int_attribute("transB", 0) != 0 ? 0 : 1;
  in.require_equal(in.dim(0, 1 - rows), in.dim(1, 1 - columns));
  in.set(Shape{in.dim(0, rows), in.dim(1, columns)});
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

constexpr auto kOperators = std::to_array<Operator>({
    {{Op::MatMul}, infer_matmul, matmul_kernel},
    {{Op::MatMulInteger, Op::QLinearMatMul}, infer_matmul},
    {{Op::Gemm}, infer_gemm},
    {{Op::Einsum}, infer_einsum},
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

std::span<const Operator> linear_operators() { return kOperators; }

}  // namespace onnxtrim
