#include "tensor/pieces.h"

#include <algorithm>

#include "base/checked.h"
#include "tensor/movement.h"

namespace onnxtrim {
namespace {

// An operand that is broadcast is fetched anew for every piece.
bool is_cheap(const Tensor& operand) {
  const int64_t work = operand.recipe() != nullptr ? operand.recipe()->work : operand.count();
  return byte_width(operand.type()) > 0 && (operand.in_memory() || work <= kPieceElements);
}

}  // namespace

bool comes_in_pieces(const Tensor& tensor) {
  return byte_width(tensor.type()) > 0 && (tensor.recipe() == nullptr || tensor.recipe()->make_piece);
}

Bytes load_piece(const Tensor& tensor, int64_t first, int64_t count) {
  if (count == tensor.count()) return tensor.load();
  if (const Recipe* recipe = tensor.recipe()) return recipe->make_piece(first, count);
  const int width = byte_width(tensor.type());
  Bytes piece(count * width);
  tensor.read(first * width, piece.fill());
  return piece;
}

void make_piecewise(Recipe& recipe, const ElementwiseKernel& kernel, const std::vector<Tensor>& operands,
                    ElementType type, const Ints& dims) {
  const int64_t total = checked_element_count(dims).value_or(0);
  const auto suits = [&](const Tensor& operand) {
    return operand && (operand.count() == total ? comes_in_pieces(operand) : is_cheap(operand));
  };
  if (total <= kPieceElements || !std::ranges::all_of(operands, suits) ||
      std::ranges::count(operands, total, &Tensor::count) == 0)
    return;

  recipe.make_piece = [=](int64_t first, int64_t count) {
    std::vector<Tensor> pieces;
    for (const Tensor& operand : operands) {
      if (operand.count() == 1) {
        pieces.push_back(operand.with_dims({}));
      } else {
        pieces.emplace_back(
            operand.type(), Ints{count},
            operand.count() == total ? load_piece(operand, first, count) : expand_piece(operand, dims, first, count));
      }
    }
    return kernel(pieces);
  };
  recipe.make = [make_piece = recipe.make_piece, total, width = byte_width(type)] {
    Bytes whole(total * width);
    for (int64_t first = 0; first < total; first += kPieceElements) {
      const Bytes piece = make_piece(first, std::min(kPieceElements, total - first));
      std::ranges::copy(piece.view(), whole.fill().subspan(first * width).begin());
    }
    return whole;
  };
}

}  // namespace onnxtrim
