// Rebuilding a formula with some of its symbols replaced.
#include <algorithm>

#include "symbolic/algebra.h"

namespace onnxtrim {
namespace {

template <class Replace>
Dim map_operands(const Atom& atom, const Replace& replace) {
  std::vector<Dim> operands(atom.operands.size());
  std::ranges::transform(atom.operands, operands.begin(), replace);
  return combine(atom.kind, operands);
}

// A formula that would outgrow the limits keeps its older form, which is just as true.
template <class Kind, class Rebuild>
Dim resolve_cached(const Kind& expression, const Rebuild& rebuild) {
  if (expression.resolved_epoch != expression.algebra->epoch()) {
    const Bounds bounds = bounds_of(expression);
    expression.cached_resolved = bounds.low == bounds.high ? Dim(bounds.low) : rebuild();
    expression.resolved_epoch = expression.algebra->epoch();
  }
  return expression.cached_resolved;
}

Dim resolve(const Atom& atom) {
  return resolve_cached(atom, [&] {
    if (atom.kind == AtomKind::Symbol) {
      // Shortening the chain of bindings keeps later lookups, and this recursion, shallow.
      if (atom.binding) atom.binding = atom.binding->resolved();
      return atom.binding ? *atom.binding : as_dim(atom);
    }
    const Dim rebuilt = map_operands(atom, [](Dim operand) { return operand.resolved(); });
    return rebuilt.is_known() ? rebuilt : as_dim(atom);
  });
}

void collect_symbols(Dim dim, std::vector<const Atom*>& symbols) {
  if (!dim.is_symbolic()) return;
  for (const Term& term : dim.terms()->terms) {
    for (const Atom* factor : factors_of(term)) {
      if (factor->kind == AtomKind::Symbol) symbols.push_back(factor);
      for (const Dim operand : factor->operands) collect_symbols(operand, symbols);
    }
  }
}

}  // namespace

Dim Dim::resolved() const {
  if (terms_ == nullptr) return *this;
  const auto rebuild = [&] {
    const Atom* atom = as_atom({terms_, 0});
    return atom != nullptr ? resolve(*atom) : map_atoms(*terms_, resolve);
  };
  const Dim rebuilt = resolve_cached(*terms_, rebuild) + offset_;
  return rebuilt.is_known() ? rebuilt : *this;
}

Dim substitute(Dim dim, Dim symbol, Dim replacement) {
  if (!dim.is_symbolic()) return dim;
  const Atom* target = as_atom(symbol);
  const auto replace = [&](const Atom& atom) {
    if (&atom == target) return replacement;
    if (atom.kind == AtomKind::Symbol) return as_dim(atom);
    return map_operands(atom, [&](Dim operand) { return substitute(operand, symbol, replacement); });
  };
  return map_atoms(*dim.terms(), replace) + dim.offset();
}

std::vector<Dim> symbols_of(Dim dim) {
  std::vector<const Atom*> symbols;
  collect_symbols(dim, symbols);
  std::ranges::sort(symbols, {}, &Atom::id);
  symbols.erase(std::ranges::unique(symbols).begin(), symbols.end());
  std::vector<Dim> dims(symbols.size());
  std::ranges::transform(symbols, dims.begin(), [](const Atom* atom) { return as_dim(*atom); });
  return dims;
}

}  // namespace onnxtrim
