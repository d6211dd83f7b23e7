// Sums, products and quotients in normal form.
#include <algorithm>
#include <numeric>

#include "symbolic/algebra.h"

namespace onnxtrim {
namespace {

std::vector<Term> terms_of(Dim dim) {
  std::vector<Term> terms;
  if (dim.is_symbolic()) terms = dim.terms()->terms;
  if (dim.offset() != 0) terms.push_back({{}, dim.offset()});
  return terms;
}

Algebra& algebra_of(Dim a, Dim b) { return *(a.is_symbolic() ? a : b).terms()->algebra; }

bool is_newer(const Atom* a, const Atom* b) { return a->id > b->id; }

std::optional<Term> multiply(const Term& a, const Term& b) {
  const auto coefficient = checked_mul(a.coefficient, b.coefficient);
  if (!coefficient || factors_of(a).size() + factors_of(b).size() > a.factors.size()) return std::nullopt;
  Term result{{}, *coefficient};
  std::ranges::merge(factors_of(a), factors_of(b), result.factors.begin(), is_newer);
  return result;
}

std::optional<Term> divide(const Term& a, const Term& b) {
  if (a.coefficient == kInt64Min || a.coefficient % b.coefficient != 0) return std::nullopt;
  if (!std::ranges::includes(factors_of(a), factors_of(b), is_newer)) return std::nullopt;
  Term result{{}, a.coefficient / b.coefficient};
  std::ranges::set_difference(factors_of(a), factors_of(b), result.factors.begin(), is_newer);
  return result;
}

// floor(rest / divisor), where every coefficient of `rest`, and its constant, lies in [0, divisor).
Dim floor_of_remainder(Dim rest, int64_t divisor) {
  if (!rest.is_symbolic()) return rest.is_known() ? Dim(0) : rest;
  const Bounds bounds = rest.bounds();
  if (bounds.low > kInt64Min && bounds.high < kInt64Max &&
      floor_quotient(bounds.low, divisor) == floor_quotient(bounds.high, divisor)) {
    return floor_quotient(bounds.low, divisor);
  }
  // floor((g*p + c) / (g*k)) = floor((p + floor(c/g)) / k)
  if (const int64_t common = std::gcd(content_of(*rest.terms()), divisor); common > 1) {
    return floor_div(floor_div(rest, common), divisor / common);
  }
  // floor((floor(p/m) + q) / k) = floor((p + m*q) / (m*k))
  for (const Term& term : rest.terms()->terms) {
    const Atom* inner = term.lone_atom();
    if (term.coefficient != 1 || inner == nullptr || inner->kind != AtomKind::FloorDiv) continue;
    const Dim inner_divisor = inner->operands[1];
    if (!inner_divisor.is_constant()) continue;
    return floor_div(inner->operands[0] + inner_divisor * (rest - as_dim(term)), inner_divisor * divisor);
  }
  return rest.terms()->algebra->atom(AtomKind::FloorDiv, {rest, divisor});
}

// floor((k*q + r) / k) = q + floor(r / k)
Dim floor_by_constant(Dim dividend, int64_t divisor) {
  if (dividend.is_constant()) return floor_quotient(dividend.offset(), divisor);
  std::vector<Term> whole = terms_of(dividend), rest = whole;
  for (size_t i = 0; i < whole.size(); ++i) {
    whole[i].coefficient = floor_quotient(whole[i].coefficient, divisor);
    rest[i].coefficient %= divisor;
    if (rest[i].coefficient < 0) rest[i].coefficient += divisor;
  }
  Algebra& algebra = *dividend.terms()->algebra;
  return algebra.sum(std::move(whole), 0) + floor_of_remainder(algebra.sum(std::move(rest), 0), divisor);
}

}  // namespace

Dim operator+(Dim a, Dim b) {
  const auto offset = checked_add(a.offset(), b.offset());
  if (!a.is_known() || !b.is_known() || !offset) return Dim::unknown();
  if (a.is_constant() || b.is_constant()) return {a.is_constant() ? b.terms() : a.terms(), *offset};
  std::vector<Term> terms = a.terms()->terms;
  terms.insert(terms.end(), b.terms()->terms.begin(), b.terms()->terms.end());
  return algebra_of(a, b).sum(std::move(terms), *offset);
}

Dim sum_of(std::span<const Dim> dims) {
  if (dims.size() == 1) return dims[0];
  Dim offset = 0;
  std::vector<Term> terms;
  for (const Dim dim : dims) {
    offset = offset + (dim.is_known() ? Dim(dim.offset()) : dim);
    if (dim.is_symbolic()) terms.insert(terms.end(), dim.terms()->terms.begin(), dim.terms()->terms.end());
  }
  if (terms.empty() || !offset.is_known()) return offset;
  Algebra& algebra = *terms[0].factors[0]->algebra;
  return algebra.sum(std::move(terms), offset.offset());
}

Dim operator*(Dim a, Dim b) {
  if (!a.is_known() || !b.is_known()) return Dim::unknown();
  if (a.is_constant() && b.is_constant()) {
    const auto result = checked_mul(a.offset(), b.offset());
    return result ? Dim(*result) : Dim::unknown();
  }
  if (a == 1 || b == 1) return a == 1 ? b : a;
  const std::vector<Term> left = terms_of(a), right = terms_of(b);
  std::vector<Term> terms;
  terms.reserve((left.size() * right.size()) + 1);
  for (const Term& x : left) {
    for (const Term& y : right) {
      const auto term = multiply(x, y);
      if (!term) return Dim::unknown();
      terms.push_back(*term);
    }
  }
  return algebra_of(a, b).sum(std::move(terms), 0);
}

Dim operator-(Dim a) {
  if (!a.is_symbolic() || a.offset() == kInt64Min) return a * -1;
  if (a.terms()->negated == nullptr) a.terms()->negated = (Dim(a.terms(), 0) * -1).terms();
  return {a.terms()->negated, -a.offset()};
}

Dim operator-(Dim a, Dim b) {
  if (a.is_known() && a.terms() == b.terms() && b.is_known()) return Dim(a.offset()) + -Dim(b.offset());
  return a + -b;
}

Dim product(std::span<const Dim> dims) {
  Dim numbers = 1, symbols = 1;
  for (const Dim dim : dims) {
    if (dim == 0) return 0;
    Dim& part = dim.is_constant() ? numbers : symbols;
    part = part * dim;
  }
  return numbers * symbols;
}

std::optional<Dim> exact_div(Dim a, Dim b) {
  if (!a.is_known() || !b.is_known() || b == 0) return std::nullopt;
  if (a == b) return 1;
  if (a.is_constant() && b.is_constant()) {
    if (a.offset() == kInt64Min || a.offset() % b.offset() != 0) return std::nullopt;
    return a.offset() / b.offset();
  }
  const Term leading = terms_of(b)[0];
  Dim quotient = 0;
  // Each step removes the leading term, so few are needed; the cap only bounds pathological input.
  for (int step = 0; step < 64 && a.is_known() && quotient.is_known(); ++step) {
    if (a == 0) return quotient;
    const auto part = divide(terms_of(a)[0], leading);
    if (!part) break;
    quotient = quotient + as_dim(*part);
    a = a - as_dim(*part) * b;
  }
  return std::nullopt;
}

Dim floor_div(Dim a, Dim b) {
  if (!a.is_known() || !b.is_known() || b == 0) return Dim::unknown();
  if (b.is_constant()) return b.offset() > 0 ? floor_by_constant(a, b.offset()) : floor_div(-a, -b);
  if (!provably_positive(b)) return Dim::unknown();
  if (const auto exact = exact_div(a, b)) return *exact;
  if (provably_at_least(a, 0) && provably_at_least(b, a + 1)) return 0;
  // (b*q) / (k*b) = q / k
  const int64_t content = std::gcd(content_of(*b.terms()), b.offset());
  if (const auto reduced = exact_div(a, floor_div(b, content))) return floor_div(*reduced, content);
  return algebra_of(a, b).atom(AtomKind::FloorDiv, {a, b});
}

Dim ceil_div(Dim a, Dim b) {
  if (b.is_constant() && b.offset() < 0) return ceil_div(-a, -b);
  if (a.is_constant() && b.is_constant()) return -floor_div(-a, b);  // a + b could overflow.
  return floor_div(a + b - 1, b);
}

Dim floor_mod(Dim a, Dim b) { return a - b * floor_div(a, b); }

Dim truncating_div(Dim a, Dim b) {
  if (b.is_constant() && b.offset() < 0) return -truncating_div(a, -b);
  if (provably_at_least(a, 0)) return floor_div(a, b);
  if (provably_at_least(0, a)) return -floor_div(-a, b);
  if (const auto exact = may_be_zero(b) ? std::nullopt : exact_div(a, b)) return *exact;
  // Between -b and 0 the quotient is 0, as in (n - 1) / 2 for n = 0.
  return provably_positive(a + b) ? floor_div(max(a, 0), b) : Dim::unknown();
}

}  // namespace onnxtrim
