// Interval bounds, and the proofs that rest on them.
#include <algorithm>

#include "symbolic/algebra.h"

namespace onnxtrim {
namespace {

// How many atoms deep a proof may look. Each level can branch over an atom's operands.
constexpr int kProofDepth = 4;

bool is_infinite(int64_t end) { return end == kInt64Min || end == kInt64Max; }

// An end that overflows moves outwards, also when it overflows towards the other side.
Bounds widen(int64_t low, int64_t high) {
  return {low == kInt64Max ? kInt64Max - 1 : low, high == kInt64Min ? kInt64Min + 1 : high};
}

Bounds operator+(Bounds a, Bounds b) {
  return widen(a.low == kInt64Min || b.low == kInt64Min ? kInt64Min : saturating_add(a.low, b.low),
               a.high == kInt64Max || b.high == kInt64Max ? kInt64Max : saturating_add(a.high, b.high));
}

int64_t multiply_ends(int64_t a, int64_t b) {
  if (a == 0 || b == 0) return 0;
  if (is_infinite(a) || is_infinite(b)) return (a < 0) == (b < 0) ? kInt64Max : kInt64Min;
  return saturating_mul(a, b);
}

Bounds operator*(Bounds a, Bounds b) {
  const auto [low, high] = std::minmax({multiply_ends(a.low, b.low), multiply_ends(a.low, b.high),
                                        multiply_ends(a.high, b.low), multiply_ends(a.high, b.high)});
  return widen(low, high);
}

Bounds intersect(Bounds a, Bounds b) { return {std::max(a.low, b.low), std::min(a.high, b.high)}; }

Bounds quotient_bounds(Bounds dividend, Bounds divisor) {
  divisor = {std::max<int64_t>(divisor.low, 1), std::max<int64_t>(divisor.high, 1)};
  const auto divide = [](int64_t end, int64_t by) { return is_infinite(end) ? end : floor_quotient(end, by); };
  return {divide(dividend.low, dividend.low < 0 ? divisor.low : divisor.high),
          divide(dividend.high, dividend.high < 0 ? divisor.high : divisor.low)};
}

Bounds derived_bounds(const Atom& atom) {
  if (atom.kind == AtomKind::Symbol) return atom.binding ? atom.binding->bounds() : Bounds{};
  Bounds result = atom.operands[0].bounds();
  for (const Dim operand : std::span(atom.operands).subspan(1)) {
    const Bounds other = operand.bounds();
    const auto [lower, higher] = std::minmax({result.low, other.low});
    switch (atom.kind) {
      case AtomKind::FloorDiv: result = quotient_bounds(result, other); break;
      case AtomKind::Min: result = {lower, std::min(result.high, other.high)}; break;
      case AtomKind::Max: result = {higher, std::max(result.high, other.high)}; break;
      default: result = {lower > 0 ? higher : lower, std::max(result.high, other.high)};
    }
  }
  return result;
}

// a - k * floor(a / k) lies in [0, k), which term-by-term intervals cannot see.
Bounds remainder_bounds(const Polynomial& polynomial) {
  for (const Term& term : polynomial.terms) {
    const Atom* atom = term.lone_atom();
    if (atom == nullptr || atom->kind != AtomKind::FloorDiv || !atom->operands[1].is_constant()) continue;
    const int64_t divisor = atom->operands[1].offset();
    if (term.coefficient % divisor != 0) continue;
    const int64_t scale = term.coefficient / divisor;
    const Dim rest = Dim(&polynomial, 0) - as_dim(term) + atom->operands[0] * scale;
    return rest.bounds() + Bounds{1 - divisor, 0} * Bounds{scale, scale};
  }
  return {};
}

Bounds derived_bounds(const Polynomial& polynomial) {
  Bounds total{0, 0};
  for (const Term& term : polynomial.terms) {
    Bounds part{term.coefficient, term.coefficient};
    for (const Atom* factor : factors_of(term)) part = part * bounds_of(*factor);
    total = total + part;
  }
  return polynomial.terms.size() > 1 ? intersect(total, remainder_bounds(polynomial)) : total;
}

template <class Kind>
Bounds cached_bounds(const Kind& expression) {
  if (expression.bounds_epoch != expression.algebra->epoch()) {
    expression.cached_bounds = intersect(derived_bounds(expression), expression.assumed);
    expression.bounds_epoch = expression.algebra->epoch();
  }
  return expression.cached_bounds;
}

bool is_nonnegative(Dim dim, int depth);

// Whether coefficient * atom + rest >= 0, by looking into the atom.
bool holds_by_cases(int64_t coefficient, const Atom& atom, Dim rest, int depth) {
  if (atom.kind == AtomKind::FloorDiv) {
    const Dim dividend = atom.operands[0], divisor = atom.operands[1];
    if (!divisor.is_constant()) {
      return coefficient < 0 && dividend.bounds().low >= 0 && is_nonnegative(rest + dividend * coefficient, depth);
    }
    // Both sides are multiplied by k, and p - k < k * floor(p / k) <= p. A multiple of k above -k is not negative.
    const Dim worst = coefficient > 0 ? dividend - divisor + 1 : dividend;
    return is_nonnegative(rest * divisor + worst * coefficient + divisor - 1, depth);
  }
  const auto holds_for = [&](Dim operand) { return is_nonnegative(rest + operand * coefficient, depth); };
  const bool is_largest = atom.kind == AtomKind::Max || (atom.kind == AtomKind::Broadcast && bounds_of(atom).low > 0);
  const bool one_suffices = coefficient > 0 ? is_largest : atom.kind == AtomKind::Min;
  return one_suffices ? std::ranges::any_of(atom.operands, holds_for) : std::ranges::all_of(atom.operands, holds_for);
}

// x * p + c >= 0 when x, p and c are, as in batch * seq - seq for a batch of at least 1.
bool holds_by_factoring(Dim dim, int depth) {
  const std::vector<Term>& terms = dim.terms()->terms;
  if (dim.offset() < 0 || terms.size() < 2 || terms[0].lone_atom() != nullptr) return false;
  for (const Atom* factor : factors_of(terms.back())) {
    const auto rest = bounds_of(*factor).low >= 0 ? exact_div({dim.terms(), 0}, as_dim(*factor)) : std::nullopt;
    if (rest) return is_nonnegative(*rest, depth);
  }
  return false;
}

bool is_nonnegative(Dim dim, int depth) {
  const Bounds bounds = dim.bounds();
  if (bounds.low >= 0) return true;
  if (bounds.high < 0 || depth == 0 || !dim.is_symbolic()) return false;
  if (holds_by_factoring(dim, depth - 1)) return true;
  // The newest atom is the outermost one.
  for (const Term& term : dim.terms()->terms) {
    const Atom* atom = term.lone_atom();
    if (atom != nullptr && atom->kind != AtomKind::Symbol) {
      return holds_by_cases(term.coefficient, *atom, dim - as_dim(term), depth - 1);
    }
  }
  return false;
}

}  // namespace

Bounds bounds_of(const Atom& atom) { return cached_bounds(atom); }
Bounds bounds_of(const Polynomial& polynomial) { return cached_bounds(polynomial); }

Bounds Dim::bounds() const {
  if (!known_) return {};
  const Bounds number{offset_, offset_};
  return terms_ != nullptr ? cached_bounds(*terms_) + number : number;
}

bool provably_at_least(Dim a, Dim b) {
  if (!a.is_known() || !b.is_known()) return false;
  if (a.terms() == b.terms()) return a.offset() >= b.offset();
  // Comparing the ends first also serves INT64_MAX, which cannot be subtracted.
  const Bounds left = a.bounds(), right = b.bounds();
  const bool has_floor = a.is_constant() || left.low > kInt64Min;
  const bool has_ceiling = b.is_constant() || right.high < kInt64Max;
  if (has_floor && has_ceiling && left.low >= right.high) return true;
  return left.high >= right.low && is_nonnegative(a - b, kProofDepth);
}

bool provably_equal(Dim a, Dim b) {
  if (!a.is_known() || !b.is_known()) return false;
  if (a.terms() == b.terms()) return a.offset() == b.offset();
  return (a - b).bounds().within(0, 0);
}

bool provably_equal(std::span<const Dim> a, std::span<const Dim> b) {
  return std::ranges::equal(a, b, [](Dim x, Dim y) { return provably_equal(x, y); });
}

bool provably_different(Dim a, Dim b) {
  if (a.is_known() && b.is_known() && a.terms() == b.terms()) return a.offset() != b.offset();
  // This is asked of every operand of a broadcast, and a symbol's bounds are all that is known about it.
  if (const Atom* atom = as_atom(a); atom != nullptr && atom->kind == AtomKind::Symbol && b == 1)
    return a.bounds().low > 1 || a.bounds().high < 1;
  const Dim gap = a - b;
  if (gap.is_symbolic() && gap.offset() % content_of(*gap.terms()) != 0) return true;  // 2 * n is never 1.
  return provably_positive(gap) || provably_positive(-gap);
}

}  // namespace onnxtrim
