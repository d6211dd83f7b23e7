#include "infer/size_solver.h"

#include <algorithm>
#include <set>
#include <unordered_set>

namespace onnxtrim {
namespace {

// How far above the wish a size is looked for.
constexpr int64_t kReach = 4096;
// Conditions evaluated in one search, beyond the first look at each.
constexpr int64_t kMostConditions = 200'000;

}  // namespace

// Gives the variables their values in order. When one has none that fits, the search goes back to the latest variable
// that shares the blame, and skips those between.
class SizeSolver::Search {
 public:
  Search(const SizeSolver& solver, const Ints& wish, SizeSearch direction)
      : solver_(solver), wish_(wish), direction_(direction), values_(wish), levels_(wish.size()) {}

  // Returns false if no sizes can meet the condition.
  bool add(const SizeCondition& condition) {
    const Bounds possible = condition.dim.bounds();
    if (possible.low > condition.bounds.high || possible.high < condition.bounds.low) return false;
    std::vector<size_t> indices;
    if (!solver_.collect_variables(condition.dim, indices)) return true;
    if (!solver_.collect_variables(condition.partner.value_or(0), indices)) return true;
    if (indices.empty()) return solver_.holds(condition, values_);
    if (std::ranges::any_of(indices, [&](size_t index) { return wish_[index] < 0; })) return true;
    levels_[std::ranges::max(indices)].checks.push_back({&condition, std::move(indices)});
    ++steps_left_;
    return true;
  }

  std::optional<Ints> run() {
    for (size_t index = 0; index < levels_.size();) {
      if (advance(index)) {
        if (++index < levels_.size()) levels_[index].restart();
        continue;
      }
      std::set<size_t>& blamed = levels_[index].blamed;
      blamed.erase(index);
      if (blamed.empty() || steps_left_ < 0) return std::nullopt;
      index = *blamed.rbegin();
      levels_[index].blamed.merge(blamed);
    }
    return values_;
  }

 private:
  struct Check {
    const SizeCondition* condition;
    std::vector<size_t> variables;
  };
  struct Level {
    std::vector<Check> checks;  // Those whose last variable this is.
    int64_t tried = 0;
    std::set<size_t> blamed;
    void restart() {
      tried = 0;
      blamed.clear();
    }
  };

  std::optional<int64_t> candidate(size_t index, int64_t turn) const {
    const int64_t wish = wish_[index];
    if (turn == 0) return wish;
    const Bounds bounds = solver_.variables_[index].symbol.bounds();
    const int64_t ups = direction_ == SizeSearch::Down || wish >= bounds.high ? 0 : kReach;
    if (turn <= ups) return std::max(wish, bounds.low - 1) + turn;
    const int64_t lower = std::min(wish, saturating_add(bounds.high, 1)) - (turn - ups);
    return direction_ != SizeSearch::Up && lower > 0 ? std::optional(lower) : std::nullopt;
  }

  // Moves on to the variable's next value that fits.
  bool advance(size_t index) {
    Level& level = levels_[index];
    while (const auto value = steps_left_ >= 0 ? candidate(index, level.tried++) : std::nullopt) {
      values_[index] = *value;
      const auto broken = std::ranges::find_if(level.checks, [&](const Check& check) {
        --steps_left_;
        return !solver_.holds(*check.condition, values_);
      });
      if (broken == level.checks.end()) return true;
      level.blamed.insert(broken->variables.begin(), broken->variables.end());
      // What refused this size is likely to refuse the next.
      std::iter_swap(level.checks.begin(), broken);
    }
    return false;
  }

  const SizeSolver& solver_;
  const Ints& wish_;
  SizeSearch direction_;
  Ints values_;
  std::vector<Level> levels_;
  int64_t steps_left_ = kMostConditions;
};

SizeSolver::SizeSolver(Graph main) {
  for (const Value input : main->inputs) {
    Shape& shape = input_shapes_.emplace_back(input.shape() != nullptr ? *input.shape() : Shape());
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      shape[axis] = shape[axis].resolved();
      for (const Dim symbol : symbols_of(shape[axis])) {
        if (index_of_.emplace(as_atom(symbol), variables_.size()).second)
          variables_.push_back({symbol, input_shapes_.size() - 1, axis});
      }
    }
  }
  if (variables_.empty()) return;
  for (const auto& [dim, bounds] : variables_[0].symbol.terms()->algebra->assumed_bounds())
    conditions_.push_back({dim, bounds});
  collect_broadcasts(main);
}

// The algebra cannot keep "equal, or one of them is 1".
void SizeSolver::collect_broadcasts(Graph main) {
  std::unordered_map<Dim, std::unordered_set<Dim, DimHash>, DimHash> seen;
  for (const Node node : main.nodes()) {
    if (!has_trait(node.op(), kBroadcasts) && !node.is(Op::Expand)) continue;
    for (const Value input : std::span(node.inputs()).first(node.is(Op::Expand) ? 1 : node.inputs().size())) {
      for (int64_t axis = -1; axis >= -input.rank(); --axis) {
        const Dim dim = input.dim(axis), result = node.output().dim(axis);
        if (dim != result && dim != 1 && seen[dim].insert(result).second) conditions_.push_back({dim, {}, result});
      }
    }
  }
}

// Returns false if the dim also depends on something else, such as the data.
bool SizeSolver::collect_variables(Dim dim, std::vector<size_t>& indices) const {
  return dim.is_known() && std::ranges::all_of(symbols_of(dim), [&](Dim symbol) {
           const Atom* atom = as_atom(symbol);
           const auto found = index_of_.find(atom);
           if (found == index_of_.end()) return atom->binding && collect_variables(*atom->binding, indices);
           indices.push_back(found->second);
           return true;
         });
}

std::optional<int64_t> SizeSolver::evaluate(const Atom& atom, const Ints& values) const {
  if (atom.kind == AtomKind::Symbol) {
    const auto found = index_of_.find(&atom);
    if (found == index_of_.end()) return atom.binding ? evaluate(*atom.binding, values) : std::nullopt;
    return values[found->second] >= 0 ? std::optional(values[found->second]) : std::nullopt;
  }
  Shape operands;
  for (const Dim operand : atom.operands) {
    const auto number = evaluate(operand, values);
    if (!number) return std::nullopt;
    operands.emplace_back(*number);
  }
  return combine(atom.kind, operands).constant();
}

// Substituting would use the learned facts, and so take for granted what is to be tested.
std::optional<int64_t> SizeSolver::evaluate(Dim dim, const Ints& values) const {
  if (!dim.is_symbolic()) return dim.constant();
  int64_t total = dim.offset();
  for (const Term& term : dim.terms()->terms) {
    int64_t part = term.coefficient;
    for (const Atom* factor : factors_of(term)) {
      const auto number = evaluate(*factor, values);
      if (!number) return std::nullopt;
      part = saturating_mul(part, *number);
    }
    total = saturating_add(total, part);
  }
  return total;
}

bool SizeSolver::holds(const SizeCondition& condition, const Ints& values) const {
  const auto number = evaluate(condition.dim, values);
  if (!number) return false;
  if (condition.partner) return number == 1 || number == evaluate(*condition.partner, values);
  return condition.bounds.low <= *number && *number <= condition.bounds.high;
}

std::optional<Ints> SizeSolver::solve(const Ints& wish, SizeSearch search,
                                      const std::vector<SizeCondition>& extra) const {
  Search state(*this, wish, search);
  for (const SizeCondition& condition : conditions_) state.add(condition);
  const bool is_possible = std::ranges::all_of(extra, [&](const SizeCondition& wanted) { return state.add(wanted); });
  return is_possible ? state.run() : std::nullopt;
}

InputSizes SizeSolver::sizes_for(const Ints& values) const {
  InputSizes sizes;
  for (const Shape& shape : input_shapes_) {
    Ints& dims = sizes.emplace_back();
    for (const Dim formula : shape) dims.push_back(evaluate(formula, values).value_or(-1));
  }
  return sizes;
}

Ints SizeSolver::values_in(const InputSizes& sizes) const {
  Ints values(variables_.size(), -1);
  for (size_t input = 0; input < sizes.size(); ++input) {
    for (size_t axis = 0; axis < std::min(sizes[input].size(), input_shapes_[input].size()); ++axis) {
      const auto found = index_of_.find(as_atom(input_shapes_[input][axis]));
      if (found != index_of_.end() && values[found->second] < 0) values[found->second] = sizes[input][axis];
    }
  }
  return values;
}

}  // namespace onnxtrim
