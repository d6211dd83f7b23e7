#include "infer/example_sizes.h"

#include <algorithm>
#include <string_view>
#include <unordered_map>
#include <unordered_set>

namespace onnxtrim {
namespace {

constexpr size_t kMostSummedSymbols = 16, kMostPartners = 8;

// Pairs of sizes that are broadcast against each other, and those of `mask[:, :past + seq]`.
void collect_partners(Dim dim, std::unordered_set<const Polynomial*>& seen, std::vector<std::pair<Dim, Dim>>& pairs) {
  if (!dim.is_symbolic() || !seen.insert(dim.terms()).second) return;
  for (const Term& term : dim.terms()->terms) {
    for (const Atom* atom : factors_of(term)) {
      if (atom->operands.size() > kMostPartners) continue;
      for (const Dim operand : atom->operands) {
        collect_partners(operand, seen, pairs);
        for (const Dim other : atom->operands) {
          if (!is_input_symbol(operand) || !other.is_symbolic() || !other.depends_only_on_inputs()) continue;
          if (atom->kind == AtomKind::Broadcast || (atom->kind == AtomKind::Min && other.terms()->terms.size() > 1))
            pairs.emplace_back(operand, other);
        }
      }
    }
  }
}

bool is_tied_to_others(Dim symbol) {
  return std::ranges::any_of(symbol.terms()->algebra->assumed_bounds(), [&](const auto& fact) {
    const auto symbols = symbols_of(fact.first.resolved());
    return symbols.size() > 1 && std::ranges::count(symbols, symbol) > 0;
  });
}

int64_t usual_size(std::string_view name, size_t axis, Bounds bounds) {
  constexpr int64_t kUsualSize = 256;
  int64_t size = axis == 0 || name.find("batch") != std::string_view::npos ? 1 : kUsualSize;
  while (size < std::min(bounds.low, kLargestDim)) size *= 2;
  return std::min(size, bounds.high);
}

// The length of a cache once the new positions are appended, if the model has one.
Dim grown_cache_length(Graph main) {
  for (Node node = main->first; node; node = node->next) {
    if (!node.is(Op::Concat) || node.output().rank() < 3) continue;
    const int64_t axis = node.int_attribute("axis", 0);
    const Dim past = node.input(0).dim(axis), length = node.output().dim(axis);
    if (is_input_symbol(past) && length != past && length.depends_only_on_inputs()) return length;
  }
  return Dim::unknown();
}

class ExampleChooser {
 public:
  ExampleChooser(Graph main, const std::vector<Type>& named) : main_(main), named_(named), solver_(main) {}

  InputSizes choose() {
    const auto& variables = solver_.variables();
    std::unordered_map<Dim, size_t, DimHash> first_of_name;
    std::vector<SizeCondition> equal_names;
    for (const SizeSolver::Variable& variable : variables) {
      const Dim name = name_at(variable.input, variable.axis);
      const size_t first = groups_.emplace_back(first_of_name.try_emplace(name, groups_.size()).first->second);
      const std::string_view text = as_atom(name) != nullptr ? as_atom(name)->name : std::string_view();
      const bool is_first = first == wish_.size();
      wish_.push_back(is_first ? usual_size(text, variable.axis, variable.symbol.bounds()) : wish_[first]);
      if (!is_first) equal_names.push_back({variable.symbol - variables[first].symbol, {0, 0}});
    }
    if (variables.size() > 1) lengthen_masks();
    return solver_.sizes_for(solver_.solve(wish_, SizeSearch::UpThenDown, equal_names).value_or(wish_));
  }

 private:
  Dim name_at(size_t input, size_t axis) const {
    const std::optional<Shape>& shape = named_[input].shape;
    return shape && axis < shape->size() ? (*shape)[axis] : Dim::unknown();
  }

  // A mask that is only indexed tells inference nothing, so there the input's name has to.
  bool is_only_of_masks(size_t group) const {
    const SizeSolver::Variable& variable = solver_.variables()[group];
    const auto is_mask = [&](size_t input) { return main_->inputs[input]->name.find("mask") != std::string::npos; };
    if (!is_mask(variable.input)) return false;
    const Dim name = name_at(variable.input, variable.axis);
    for (size_t input = 0; input < named_.size(); ++input) {
      const std::optional<Shape>& shape = named_[input].shape;
      if (!shape || std::ranges::count(*shape, name) == 0) continue;
      if (!is_mask(input) || shape->size() < 2 || shape->front() == name || shape->back() != name) return false;
    }
    return true;
  }

  void lengthen(size_t group, Dim length) {
    const std::optional<int64_t> size = solver_.evaluate(length, wish_);
    Ints without = wish_;
    for (size_t index = 0; index < groups_.size(); ++index) {
      if (groups_[index] == group) without[index] = -1;
    }
    if (!size || *size < 1 || !solver_.evaluate(length, without)) return;
    std::ranges::replace(without, -1, *size);
    wish_ = std::move(without);
  }

  void lengthen_masks() {
    const auto& variables = solver_.variables();
    const Dim cache = grown_cache_length(main_);
    for (size_t index = 0; cache.is_known() && index < variables.size(); ++index) {
      if (groups_[index] == index && is_only_of_masks(index)) lengthen(index, cache);
    }
    for (const auto& [symbol, length] : find_mask_lengths(main_, solver_)) {
      if (length.terms()->terms.size() < 2) continue;
      const auto variable = std::ranges::find(variables, symbol, &SizeSolver::Variable::symbol);
      if (variable != variables.end()) lengthen(groups_[variable - variables.begin()], length);
    }
  }

  Graph main_;
  const std::vector<Type>& named_;
  SizeSolver solver_;
  std::vector<size_t> groups_;  // For each variable, the first one of its name.
  Ints wish_;
};

}  // namespace

bool is_input_symbol(Dim dim) {
  const Atom* atom = as_atom(dim);
  return atom != nullptr && atom->kind == AtomKind::Symbol && dim.depends_only_on_inputs();
}

std::vector<std::pair<Dim, Dim>> find_mask_lengths(Graph main, const SizeSolver& solver) {
  std::vector<std::pair<Dim, Dim>> pairs;
  std::unordered_set<const Polynomial*> seen;
  for (const Node node : nodes_within(main)) {
    for (const Value output : node.outputs()) {
      if (output.shape() == nullptr) continue;
      for (const Dim dim : *output.shape()) collect_partners(dim, seen, pairs);
    }
  }
  const auto& variables = solver.variables();
  const size_t count = std::min(variables.size(), kMostSummedSymbols);
  for (size_t total = 0; total < count; ++total) {
    if (!is_tied_to_others(variables[total].symbol)) continue;
    for (size_t a = 0; a < count; ++a) {
      for (size_t b = 0; b < a; ++b) {
        const Dim sum = variables[a].symbol + variables[b].symbol;
        if (total != a && total != b && provably_at_least(variables[total].symbol, sum))
          pairs.emplace_back(variables[total].symbol, sum);
      }
    }
  }
  return pairs;
}

InputSizes choose_example_sizes(Graph main, const std::vector<Type>& named) {
  return ExampleChooser(main, named).choose();
}

}  // namespace onnxtrim
