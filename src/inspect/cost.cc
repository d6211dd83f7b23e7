#include "inspect/cost.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/hash.h"
#include "infer/declarations.h"
#include "infer/example_sizes.h"

namespace onnxtrim {
namespace {

constexpr size_t kMostTermsOfAProduct = 256;
constexpr size_t kMostCandidates = 64;
constexpr size_t kLongestMaximum = size_t{1} << 18;
// No real tensor comes near this, and sums of such stay finite.
constexpr double kLargestProduct = 1e30;

void add_term(Formula& formula, uint32_t monomial, double coefficient) {
  const auto term = formula.terms.try_emplace(monomial).first;
  term->second += coefficient;
  if (term->second == 0) formula.terms.erase(term);
}

bool is_symbol(Dim dim) { return as_atom(dim) != nullptr && as_atom(dim)->kind == AtomKind::Symbol; }

double common_divisor(double a, double b) {
  while (b != 0) a = std::exchange(b, std::fmod(a, b));
  return std::abs(a);
}

}  // namespace

void Formula::add(const Formula& other, double scale) {
  constant += other.constant * scale;
  for (const auto& [monomial, coefficient] : other.terms) add_term(*this, monomial, coefficient * scale);
}

size_t Formulas::ShapeHash::operator()(const Shape& dims) const {
  uint64_t hash = 0;
  for (const Dim dim : dims) hash = hash_mix(hash, dim.hash());
  return hash;
}

Formulas::Formulas(Graph main, Sizes examples) : examples_(std::move(examples)) {
  Algebra untrusting;
  const std::vector<Type> theirs = input_types(main, untrusting, false), ours = input_types(main, algebra_, true);
  InputSizes chosen;
  for (size_t input = 0; input < ours.size(); ++input) {
    for (size_t axis = 0; ours[input].shape && axis < ours[input].shape->size(); ++axis) {
      const Dim own = (*ours[input].shape)[axis];
      if (!own.is_symbolic()) continue;
      const std::string& name = as_atom(own)->name;
      symbols_.try_emplace(as_atom((*theirs[input].shape)[axis])->name, own);
      symbols_.try_emplace(name, own);
      if (examples_.contains(name)) continue;
      if (chosen.empty()) chosen = choose_example_sizes(main, ours);
      examples_.emplace(name, axis < chosen[input].size() ? std::max<int64_t>(chosen[input][axis], 1) : 1);
    }
  }
}

Dim Formulas::translate(const Atom& atom) {
  if (atom.kind == AtomKind::Symbol) return symbols_.at(atom.name);
  Shape operands;
  for (const Dim operand : atom.operands) operands.push_back(translate(operand));
  // A divisor is positive wherever the model runs.
  if (atom.kind == AtomKind::FloorDiv) operands[1] = max(operands[1], 1);
  if (atom.kind != AtomKind::Broadcast) return combine(atom.kind, operands);
  // A broadcast and a max differ only for an empty tensor, and everyone can evaluate a max.
  if (!std::ranges::all_of(operands, is_symbol)) return combine(AtomKind::Max, operands);
  // No symbol of ours is known to exceed another, so many of them need not be compared.
  const Dim distinct = combine(AtomKind::Broadcast, operands);
  if (!distinct.is_known() || is_symbol(distinct)) return distinct;
  return algebra_.atom(AtomKind::Max, as_atom(distinct)->operands);
}

Dim Formulas::translate(Dim dim) {
  if (!dim.is_symbolic()) return dim;
  if (!dim.depends_only_on_inputs()) return Dim::unknown();
  auto known = translated_.find(dim.terms());
  if (known == translated_.end()) {
    const Dim own = map_atoms(*dim.terms(), [&](const Atom& atom) { return translate(atom); });
    known = translated_.emplace(dim.terms(), own).first;
  }
  return dim.offset() == 0 ? known->second : known->second + dim.offset();
}

Multiple Formulas::product(std::span<const Dim> dims, double scale) {
  scratch_.clear();
  for (const Dim dim : dims) {
    if (dim.is_constant()) {
      scale *= static_cast<double>(dim.offset());
    } else {
      scratch_.push_back(translate(dim));
    }
  }
  return multiple(scratch_, scale);
}

Multiple Formulas::of(Dim own) { return multiple({own}, 1); }

Multiple Formulas::multiple(const Shape& own, double scale) {
  if (!(scale >= 0 && scale < kLargestProduct)) return {};
  if (own.empty() || scale == 0) return {&one_, scale};
  const auto [entry, is_new] = units_.try_emplace(own);
  std::optional<Formula>& unit = entry->second;
  if (is_new) {
    unit = one_;
    for (const Dim dim : own) {
      if (dim.is_known()) unit = times(*unit, expand(dim));
      if (!dim.is_known() || unit->terms.size() > kMostTermsOfAProduct || !(example(*unit) < kLargestProduct)) {
        unit.reset();
        break;
      }
    }
  }
  return {unit ? &*unit : nullptr, scale};
}

Formula Formulas::expand(Dim own) {
  Formula formula{static_cast<double>(own.offset())};
  if (!own.is_symbolic()) return formula;
  for (const Term& term : own.terms()->terms) {
    FactorIds factors;
    for (const Atom* atom : factors_of(term)) factors.push_back(factor_of(*atom));
    add_term(formula, monomial(std::move(factors)), static_cast<double>(term.coefficient));
  }
  return formula;
}

uint32_t Formulas::factor_of(const Atom& atom) {
  if (const auto known = atom_factors_.find(&atom); known != atom_factors_.end()) return known->second;
  std::vector<double> operands;
  for (const Dim operand : atom.operands) operands.push_back(example(expand(operand)));
  Factor factor{.text = as_dim(atom).to_string(), .may_be_negative = bounds_of(atom).low < 0};
  switch (atom.kind) {
    case AtomKind::Symbol: factor.example = static_cast<double>(examples_.at(atom.name)); break;
    case AtomKind::FloorDiv:
      factor.example = std::floor(operands[0] / operands[1]);
      factor.text = fmt::format("({})", factor.text);
      break;
    case AtomKind::Min: factor.example = std::ranges::min(operands); break;
    default: factor.example = std::ranges::max(operands);
  }
  factors_.push_back(std::move(factor));
  return atom_factors_[&atom] = factors_.size() - 1;
}

uint32_t Formulas::monomial(FactorIds factors) {
  std::ranges::sort(factors);
  const auto [entry, is_new] = monomial_ids_.try_emplace(factors, monomials_.size());
  if (is_new) {
    Product& product = monomials_.emplace_back(Product{std::move(factors)});
    for (const uint32_t factor : product.factors) {
      product.example *= factors_[factor].example;
      product.may_be_negative |= factors_[factor].may_be_negative;
    }
  }
  return entry->second;
}

Formula Formulas::times(const Formula& a, const Formula& b) {
  Formula result;
  result.add(b, a.constant);
  for (const auto& [left, left_coefficient] : a.terms) {
    add_term(result, left, left_coefficient * b.constant);
    for (const auto& [right, right_coefficient] : b.terms) {
      FactorIds factors = monomials_[left].factors;
      std::ranges::copy(monomials_[right].factors, std::back_inserter(factors));
      add_term(result, monomial(std::move(factors)), left_coefficient * right_coefficient);
    }
  }
  return result;
}

// Whether a >= b at all sizes, term by term.
bool Formulas::covers(const Formula& a, const Formula& b) const {
  if (a.constant < b.constant) return false;
  auto left = a.terms.begin(), right = b.terms.begin();
  while (left != a.terms.end() || right != b.terms.end()) {
    const uint32_t next =
        std::min(left != a.terms.end() ? left->first : UINT32_MAX, right != b.terms.end() ? right->first : UINT32_MAX);
    double excess = 0;
    if (left != a.terms.end() && left->first == next) excess += (left++)->second;
    if (right != b.terms.end() && right->first == next) excess -= (right++)->second;
    if (excess < 0 || (excess > 0 && monomials_[next].may_be_negative)) return false;
  }
  return true;
}

void Formulas::keep_if_largest(std::vector<Formula>& candidates, const Formula& candidate) const {
  // The latest ones are the most alike.
  if (std::any_of(candidates.rbegin(), candidates.rend(), [&](const Formula& kept) { return covers(kept, candidate); }))
    return;
  std::erase_if(candidates, [&](const Formula& kept) { return covers(candidate, kept); });
  candidates.push_back(candidate);
  if (candidates.size() > kMostCandidates)
    candidates.erase(std::ranges::min_element(candidates, {}, [&](const Formula& kept) { return example(kept); }));
}

Formula Formulas::maximum(std::vector<Formula> candidates) {
  if (candidates.size() <= 1) return candidates.empty() ? Formula() : candidates[0];
  Formula largest = std::ranges::max(candidates, {}, [&](const Formula& one) { return example(one); });
  std::vector<std::string> texts;
  for (const Formula& candidate : candidates) texts.push_back(text(candidate));
  Factor factor{fmt::format("max({})", fmt::join(texts, ", ")), example(largest)};
  if (factor.text.size() > kLongestMaximum) return largest;
  factors_.push_back(std::move(factor));
  return {.terms = {{monomial({static_cast<uint32_t>(factors_.size() - 1)}), 1.0}}};
}

double Formulas::example(const Formula& formula) const {
  double total = formula.constant;
  for (const auto& [id, coefficient] : formula.terms) total += coefficient * monomials_[id].example;
  return total;
}

Sizes Formulas::used_examples() const {
  Sizes used;
  for (const auto& [atom, factor] : atom_factors_) {
    if (atom->kind == AtomKind::Symbol) used[atom->name] = examples_.at(atom->name);
  }
  return used;
}

// The product 1 has an empty text.
std::string Formulas::product_text(double coefficient, const FactorIds& factors) const {
  std::string text = coefficient == 1 ? "" : fmt::format("{:.0f}", coefficient);
  for (auto factor = factors.begin(); factor != factors.end();) {
    const auto next = std::upper_bound(factor, factors.end(), *factor);
    if (!text.empty()) text += '*';
    text += factors_[*factor].text;
    if (next - factor > 1) text += fmt::format("**{}", next - factor);
    factor = next;
  }
  return text;
}

std::string Formulas::text(const Formula& formula) const {
  if (formula.terms.empty()) return fmt::format("{:.0f}", formula.constant);
  std::vector<std::pair<FactorIds, double>> terms;
  for (const auto& [id, coefficient] : formula.terms) terms.emplace_back(monomials_[id].factors, coefficient);
  if (formula.constant != 0) terms.emplace_back(FactorIds(), formula.constant);
  std::ranges::stable_sort(terms, std::greater(),
                           [](const auto& term) { return std::pair(term.second > 0, term.first.size()); });

  FactorIds shared = terms[0].first;
  double divisor = 0;
  for (const auto& [factors, coefficient] : terms) {
    FactorIds both;
    std::ranges::set_intersection(shared, factors, std::back_inserter(both));
    shared = std::move(both);
    divisor = common_divisor(divisor, coefficient);
  }
  if (terms.size() == 1) return product_text(terms[0].second, shared);
  if (shared.empty()) divisor = 1;

  std::string sum;
  for (const auto& [factors, coefficient] : terms) {
    FactorIds own;
    std::ranges::set_difference(factors, shared, std::back_inserter(own));
    const std::string term = product_text(std::abs(coefficient) / divisor, own);
    if (coefficient < 0) sum += sum.empty() ? "-" : " - ";
    if (coefficient > 0 && !sum.empty()) sum += " + ";
    sum += term.empty() ? "1" : term;
  }
  return shared.empty() ? sum : fmt::format("{}*({})", product_text(divisor, shared), sum);
}

}  // namespace onnxtrim
