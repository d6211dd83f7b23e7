#pragma once

#include <array>
#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "base/hash_index.h"
#include "symbolic/dim.h"

namespace onnxtrim {

class Algebra;

enum class AtomKind : uint8_t { Symbol, FloorDiv, Min, Max, Broadcast };

// What a symbol stands for, from the most to the least telling.
enum class SymbolKind : uint8_t {
  InputDim,  // A dim of one of the model's inputs.
  Size,      // Another size: NonZero's count, or one that we cannot infer.
  Number,    // An element of an integer tensor.
};

// What atoms and polynomials have in common.
struct Expression {
  Algebra* algebra = nullptr;
  uint32_t id = 0;
  int scope = 0;                              // The scope of its innermost symbol.
  int weight = 1;                             // Atoms in it, counted as in a tree.
  SymbolKind vaguest = SymbolKind::InputDim;  // The least telling kind among its symbols.
  mutable Bounds assumed;

  // The cached results are valid while the algebra has learned nothing since.
  mutable uint64_t bounds_epoch = 0, resolved_epoch = 0;
  mutable Bounds cached_bounds;
  mutable Dim cached_resolved;
};

// A factor that the polynomials do not look into.
struct Atom : Expression {
  AtomKind kind = AtomKind::Symbol;
  std::vector<Dim> operands;
  std::string name;
  mutable std::optional<Dim> binding;  // What a symbol was found to equal.
  const Polynomial* alone = nullptr;   // The polynomial that is nothing but this atom.
};

// A product of atoms, newest first, padded with null.
using Monomial = std::array<const Atom*, 6>;

struct Term {
  Monomial factors{};
  int64_t coefficient = 0;
  const Atom* lone_atom() const { return factors[1] == nullptr ? factors[0] : nullptr; }
  friend bool operator==(const Term&, const Term&) = default;
};

// A sum of terms, none of them constant, the leading one first.
struct Polynomial : Expression {
  std::vector<Term> terms;
  mutable const Polynomial* negated = nullptr;  // Every comparison subtracts, so this is kept once it is known.
};

// Owns the symbols of one run, interns what is built from them, and keeps what is learned about them.
class Algebra {
 public:
  Algebra() = default;
  Algebra(const Algebra&) = delete;
  Algebra& operator=(const Algebra&) = delete;

  // `scope` is the nesting depth of the graph in which the symbol has a meaning.
  Dim symbol(SymbolKind kind, int scope = 0, std::string name = {}, Bounds bounds = {0, kLargestDim});

  // A fact holds only where its source runs, so one from `scope` never constrains an outer symbol.
  // A fact that cannot be kept, or is plainly false, is dropped.
  void assume_equal(Dim a, Dim b, int scope = 0);
  void assume_at_least(Dim a, Dim b, int scope = 0);
  // Grows with every fact learned.
  uint64_t epoch() const { return epoch_; }
  // The formulas that have been assumed to lie within bounds. The other facts are the symbols' bindings.
  std::vector<std::pair<Dim, Bounds>> assumed_bounds() const;

  // Interning, for the arithmetic. Terms may come in any order and include constants.
  Dim sum(std::vector<Term> terms, int64_t offset);
  Dim atom(AtomKind kind, std::vector<Dim> operands);

 private:
  Dim add(Atom atom);
  const Polynomial* add(Polynomial polynomial);
  void assume_nonnegative(Dim dim, int scope);
  void assume_atom_within(const Atom& atom, Bounds bounds, int scope);
  bool bind_a_symbol(Dim zero, int scope);
  void tighten(const Expression& expression, Bounds bounds);

  std::deque<Atom> atoms_;
  std::deque<Polynomial> polynomials_;
  HashIndex<const Atom*> atom_index_;
  HashIndex<const Polynomial*> polynomial_index_;  // It lacks those that are one atom.
  uint64_t epoch_ = 1;
};

std::span<const Atom* const> factors_of(const Term& term);
inline Dim as_dim(const Atom& atom) { return {atom.alone, 0}; }
Dim as_dim(const Term& term);
// The atom, when the dim is nothing else.
const Atom* as_atom(Dim dim);
// The sum, in one step. Adding many dims one by one would intern every partial sum.
Dim sum_of(std::span<const Dim> dims);
// The polynomial with each atom replaced by what `replace` gives for it.
template <class Replace>
Dim map_atoms(const Polynomial& polynomial, const Replace& replace) {
  Shape parts;
  for (const Term& term : polynomial.terms) {
    Dim& part = parts.emplace_back(term.coefficient);
    for (const Atom* factor : factors_of(term)) part = part * replace(*factor);
  }
  return sum_of(parts);
}
// An atom of this kind over other operands, normalised.
Dim combine(AtomKind kind, std::span<const Dim> operands);
Bounds bounds_of(const Atom& atom);
Bounds bounds_of(const Polynomial& polynomial);
// Graded order: a higher degree leads, then newer atoms.
bool leads(const Monomial& a, const Monomial& b);
// The greatest common divisor of the coefficients.
int64_t content_of(const Polynomial& polynomial);

}  // namespace onnxtrim
