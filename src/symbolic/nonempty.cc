#include "symbolic/nonempty.h"

#include <algorithm>

#include "symbolic/algebra.h"

namespace onnxtrim {
namespace {

bool is_positive_factor(const Atom* atom) {
  if (bounds_of(*atom).low > 0) return true;
  switch (atom->kind) {
    case AtomKind::Symbol: return atom->vaguest == SymbolKind::InputDim;
    case AtomKind::Max: return std::ranges::any_of(atom->operands, positive_if_inputs_are);
    case AtomKind::FloorDiv: return false;
    default: return std::ranges::all_of(atom->operands, positive_if_inputs_are);
  }
}

}  // namespace

bool positive_if_inputs_are(Dim dim) {
  if (provably_positive(dim)) return true;
  dim = dim.resolved();
  if (!dim.is_symbolic()) return false;
  return std::ranges::any_of(dim.terms()->terms, [&](const Term& term) {
    return term.coefficient > 0 && std::ranges::all_of(factors_of(term), is_positive_factor) &&
           provably_at_least(dim - as_dim(term), 1 - term.coefficient);
  });
}

}  // namespace onnxtrim
