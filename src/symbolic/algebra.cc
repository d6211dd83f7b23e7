// Interning: equal formulas are one object.
#include "symbolic/algebra.h"

#include <algorithm>
#include <numeric>

#include "base/hash.h"

namespace onnxtrim {
namespace {

// Beyond this a formula costs more to reason about than it can save.
constexpr int kHeaviest = 160;

void absorb(Expression& whole, const Expression& part) {
  whole.scope = std::max(whole.scope, part.scope);
  whole.vaguest = std::max(whole.vaguest, part.vaguest);
  whole.weight += part.weight;
}

size_t degree(const Monomial& monomial) { return std::ranges::find(monomial, nullptr) - monomial.begin(); }

// Adds up like terms and drops those that cancel. The result is false on overflow.
bool collect(std::vector<Term>& terms) {
  std::ranges::sort(terms, leads, &Term::factors);
  size_t kept = 0;
  for (const Term& term : terms) {
    if (kept > 0 && terms[kept - 1].factors == term.factors) {
      const auto total = checked_add(terms[kept - 1].coefficient, term.coefficient);
      if (!total) return false;
      terms[kept - 1].coefficient = *total;
    } else {
      terms[kept++] = term;
    }
  }
  terms.resize(kept);
  std::erase_if(terms, [](const Term& term) { return term.coefficient == 0; });
  return true;
}

}  // namespace

bool leads(const Monomial& a, const Monomial& b) {
  if (degree(a) != degree(b)) return degree(a) > degree(b);
  const auto [in_a, in_b] = std::ranges::mismatch(a, b);
  return in_a != a.end() && (*in_a)->id > (*in_b)->id;
}

const Polynomial* Algebra::add(Polynomial polynomial) {
  polynomial.algebra = this;
  polynomial.id = static_cast<uint32_t>(polynomials_.size() + 1);
  return &polynomials_.emplace_back(std::move(polynomial));
}

Dim Algebra::add(Atom atom) {
  if (atom.weight > kHeaviest) return Dim::unknown();
  Atom& added = atoms_.emplace_back(std::move(atom));
  added.algebra = this;
  added.id = static_cast<uint32_t>(atoms_.size());
  Polynomial alone;
  alone.weight = 0;
  absorb(alone, added);
  alone.terms = {{{&added}, 1}};
  added.alone = add(std::move(alone));
  return as_dim(added);
}

Dim Algebra::symbol(SymbolKind kind, int scope, std::string name, Bounds bounds) {
  Atom symbol;
  symbol.scope = scope;
  symbol.vaguest = kind;
  symbol.assumed = bounds;
  symbol.name = std::move(name);
  return add(std::move(symbol));
}

Dim Algebra::sum(std::vector<Term> terms, int64_t offset) {
  terms.push_back({{}, offset});
  if (!collect(terms)) return Dim::unknown();
  offset = 0;
  if (!terms.empty() && terms.back().factors[0] == nullptr) {
    offset = terms.back().coefficient;
    terms.pop_back();
  }
  if (terms.empty()) return offset;
  if (terms.size() == 1 && terms[0].coefficient == 1 && terms[0].lone_atom() != nullptr)
    return {terms[0].lone_atom()->alone, offset};

  Polynomial polynomial;
  polynomial.weight = 0;
  uint64_t hash = 0;
  for (const Term& term : terms) {
    if (term.coefficient == kInt64Min) return Dim::unknown();  // It could not be negated.
    hash = hash_mix(hash, term.coefficient);
    for (const Atom* factor : factors_of(term)) {
      hash = hash_mix(hash, factor->id);
      absorb(polynomial, *factor);
    }
  }
  if (polynomial.weight > kHeaviest) return Dim::unknown();
  const auto* found = polynomial_index_.find(hash, [&](const Polynomial* other) { return other->terms == terms; });
  if (found != nullptr) return {*found, offset};
  polynomial.terms = std::move(terms);
  const Polynomial* added = add(std::move(polynomial));
  polynomial_index_.add(hash, added);
  return {added, offset};
}

Dim Algebra::atom(AtomKind kind, std::vector<Dim> operands) {
  auto hash = static_cast<uint64_t>(kind);
  for (const Dim operand : operands) hash = hash_mix(hash, operand.hash());
  const auto is_it = [&](const Atom* other) { return other->kind == kind && other->operands == operands; };
  if (const auto* found = atom_index_.find(hash, is_it)) return as_dim(**found);
  Atom atom;
  atom.kind = kind;
  for (const Dim operand : operands) {
    if (operand.is_symbolic()) absorb(atom, *operand.terms());
  }
  atom.operands = std::move(operands);
  const Dim added = add(std::move(atom));
  if (added.is_known()) atom_index_.add(hash, as_atom(added));
  return added;
}

std::span<const Atom* const> factors_of(const Term& term) {
  return std::span(term.factors).first(degree(term.factors));
}

Dim as_dim(const Term& term) {
  return term.factors[0] == nullptr ? Dim(term.coefficient) : term.factors[0]->algebra->sum({term}, 0);
}

const Atom* as_atom(Dim dim) {
  if (!dim.is_symbolic() || dim.offset() != 0 || dim.terms()->terms.size() != 1) return nullptr;
  const Term& term = dim.terms()->terms[0];
  return term.coefficient == 1 ? term.lone_atom() : nullptr;
}

int64_t content_of(const Polynomial& polynomial) {
  int64_t content = 0;
  for (const Term& term : polynomial.terms) content = std::gcd(content, term.coefficient);
  return content;
}

uint64_t Dim::hash() const { return hash_mix(terms_ != nullptr ? terms_->id : 0, offset_); }
int Dim::scope() const { return terms_ != nullptr ? terms_->scope : 0; }
bool Dim::depends_only_on_inputs() const {
  return known_ && (terms_ == nullptr || terms_->vaguest == SymbolKind::InputDim);
}

std::optional<std::vector<int64_t>> constants_of(std::span<const Dim> dims) {
  if (!std::ranges::all_of(dims, &Dim::is_constant)) return std::nullopt;
  std::vector<int64_t> numbers(dims.size());
  std::ranges::transform(dims, numbers.begin(), &Dim::offset);
  return numbers;
}

}  // namespace onnxtrim
