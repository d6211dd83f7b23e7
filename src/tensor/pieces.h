#pragma once

#include <algorithm>
#include <functional>
#include <span>
#include <vector>

#include "tensor/tensor.h"

// Working on a large tensor in pieces that stay in the cache, so that it is never in memory whole.
namespace onnxtrim {

constexpr int64_t kPieceElements = int64_t{1} << 16;

// Whether a piece costs less than the whole.
bool comes_in_pieces(const Tensor& tensor);
// Unless it comes in pieces, that must be all of it.
Bytes load_piece(const Tensor& tensor, int64_t first, int64_t count);

// Visits (first, count) of each piece, or of the whole where it has none.
template <class Visit>
void for_each_piece(const Tensor& tensor, const Visit& visit) {
  const int64_t step = comes_in_pieces(tensor) ? kPieceElements : tensor.count();
  for (int64_t first = 0; first < tensor.count(); first += step) visit(first, std::min(step, tensor.count() - first));
}

using ElementwiseKernel = std::function<Bytes(std::span<const Tensor>)>;
// Lets the recipe run piece by piece, if its operands allow. They broadcast to `dims`.
void make_piecewise(Recipe& recipe, const ElementwiseKernel& kernel, const std::vector<Tensor>& operands,
                    ElementType type, const Ints& dims);

}  // namespace onnxtrim
