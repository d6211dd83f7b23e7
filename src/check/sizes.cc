#include "check/sizes.h"

#include <algorithm>
#include <array>
#include <unordered_set>
#include <utility>

namespace onnxtrim {
namespace {

// Odd sizes show mistakes in rounding and padding. Multiples of 32 get through strides and their Concats.
constexpr auto kLadder = std::to_array<int64_t>(
    {1, 5, 7, 4, 6, 13, 11, 16, 9, 37, 64, 48, 32, 96, 128, 160, 224, 192, 256, 320, 512, 384, 640, 1024});
constexpr std::array<size_t, kSizeLevels + 1> kLevelStarts = {0, 1, 5, 9, 14, 19, 23, kLadder.size()};

constexpr int64_t kMostElements = int64_t{1} << 28;
constexpr int kMostAnalyses = 96;
constexpr size_t kMostSummedSymbols = 16;

bool is_huge(Value value) {
  const auto dims = value.static_dims();
  return dims && checked_element_count(*dims).value_or(kInt64Max) > kMostElements;
}

bool is_input_symbol(Dim dim) {
  const Atom* atom = as_atom(dim);
  return atom != nullptr && atom->kind == AtomKind::Symbol && dim.depends_only_on_inputs();
}

// Pairs of sizes that are broadcast against each other, and those of `mask[:, :past + seq]`.
void collect_partners(Dim dim, std::unordered_set<const Polynomial*>& seen, std::vector<std::pair<Dim, Dim>>& pairs) {
  if (!dim.is_symbolic() || !seen.insert(dim.terms()).second) return;
  for (const Term& term : dim.terms()->terms) {
    for (const Atom* atom : factors_of(term)) {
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

}  // namespace

SizedModel::SizedModel(Model model, bool trust_dim_names, const ShouldCancel& should_cancel)
    : model_(std::move(model)),
      schemas_(model_),
      options_{.trust_dim_names = trust_dim_names, .should_cancel = should_cancel} {
  analysis_.emplace(model_, schemas_, options_);
  for (const Node node : graph().nodes()) {
    std::ranges::copy_if(node.outputs(), std::back_inserter(shaped_),
                         [](Value output) { return output.shape() != nullptr && !is_huge(output); });
  }
}

bool SizedModel::analyse(const InputSizes& sizes) {
  analysis_.reset();
  for (size_t index = 0; index < sizes.size(); ++index) {
    for (size_t axis = 0; axis < sizes[index].size(); ++axis)
      (*graph()->inputs[index]->declared->dims)[axis].size = sizes[index][axis];
  }
  analysis_.emplace(model_, schemas_, options_);
  // Inference takes the shape away from the outputs of a node that it rejects.
  return std::ranges::none_of(shaped_, [](Value value) { return value.shape() == nullptr || is_huge(value); }) &&
         std::ranges::none_of(graph()->inputs, is_huge);
}

SizeChooser::SizeChooser(Model symbolic, Model probe, bool guesses, const ShouldCancel& should_cancel)
    : symbolic_(std::move(symbolic), guesses, should_cancel), probe_(std::move(probe), false, should_cancel) {
  collect_symbols();
  if (!guesses) return;
  equate_masks();
  collect_symbols();
}

void SizeChooser::collect_symbols() {
  formulas_.clear();
  symbols_.clear();
  std::unordered_set<Dim, DimHash> seen;
  for (const Value input : symbolic_.graph()->inputs) {
    Shape& shape = formulas_.emplace_back(input.shape() != nullptr ? *input.shape() : Shape());
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      shape[axis] = shape[axis].resolved();
      for (const Dim symbol : symbols_of(shape[axis])) {
        if (seen.insert(symbol).second) symbols_.push_back({symbol, axis == 0, axis + 1 == shape.size()});
      }
    }
  }
}

// A mask need only broadcast against `past + seq`, or be at least as long. In use it is exactly as long.
void SizeChooser::equate_masks() {
  std::vector<std::pair<Dim, Dim>> pairs;
  std::unordered_set<const Polynomial*> seen;
  for (const Node node : nodes_within(symbolic_.graph())) {
    for (const Value output : node.outputs()) {
      if (output.shape() == nullptr) continue;
      for (const Dim dim : *output.shape()) collect_partners(dim, seen, pairs);
    }
  }
  const size_t count = std::min(symbols_.size(), kMostSummedSymbols);
  for (size_t total = 0; total < count; ++total) {
    for (size_t a = 0; a < count; ++a) {
      for (size_t b = 0; b < a; ++b) {
        const Dim sum = symbols_[a].dim + symbols_[b].dim;
        if (total != a && total != b && provably_at_least(symbols_[total].dim, sum))
          pairs.emplace_back(symbols_[total].dim, sum);
      }
    }
  }
  for (const auto& [symbol, partner] : pairs) symbol.terms()->algebra->assume_equal(symbol, partner);
}

// The wished size first, then larger ones, then smaller ones, all moved inside the symbol's bounds.
Ints SizeChooser::candidates(size_t index, const SizeWish& wish) const {
  const Symbol& symbol = symbols_[index];
  const bool grows =
      wish.growth == Growth::All || (wish.growth == Growth::LastAxis ? symbol.is_last : !symbol.is_batch);
  const size_t level = grows ? wish.level : 0;
  const size_t offset = wish.variant + (wish.growth == Growth::InStep ? 0 : index);
  const size_t start = kLevelStarts[level] + (offset % (kLevelStarts[level + 1] - kLevelStarts[level]));
  Ints wished = {grows ? kLadder[start] : wish.batch};
  wished.insert(wished.end(), kLadder.begin() + start, kLadder.end());
  wished.insert(wished.end(), kLadder.rend() - start, kLadder.rend());

  const Bounds bounds = symbol.dim.bounds();
  Ints sizes;
  for (const int64_t size : wished) {
    const int64_t allowed = std::min(size < bounds.low ? bounds.low + size - 1 : size, bounds.high);
    if (std::ranges::count(sizes, allowed) == 0) sizes.push_back(allowed);
  }
  return sizes;
}

// `values` are those of the first symbols. Nothing when a dim that follows from them would be empty or negative.
std::optional<InputSizes> SizeChooser::sizes_for(const Ints& values) const {
  std::unordered_map<Dim, int64_t, DimHash> value_of;
  for (size_t index = 0; index < values.size(); ++index) value_of.emplace(symbols_[index].dim, values[index]);
  InputSizes sizes;
  for (const Shape& shape : formulas_) {
    Ints& dims = sizes.emplace_back();
    for (const Dim formula : shape) {
      Dim dim = formula;
      for (const Dim symbol : symbols_of(formula)) {
        if (const auto found = value_of.find(symbol); found != value_of.end())
          dim = substitute(dim, symbol, found->second);
      }
      if (formula.is_symbolic() && dim.is_constant() && dim.offset() < 1) return std::nullopt;
      dims.push_back(dim.constant().value_or(-1));
    }
  }
  return sizes;
}

bool SizeChooser::accepts(const Ints& values) {
  const std::optional<InputSizes> sizes = sizes_for(values);
  return sizes && (--analyses_left_ < 0 || probe_.analyse(*sizes));
}

Graph SizeChooser::choose(const SizeWish& wish) {
  analyses_left_ = kMostAnalyses;
  Ints values;
  for (size_t index = 0; index < symbols_.size(); ++index) values.push_back(candidates(index, wish).front());
  if (accepts(values)) return probe_.graph();

  values.clear();
  for (size_t index = 0; index < symbols_.size(); ++index) {
    const Ints sizes = candidates(index, wish);
    values.emplace_back();
    const bool found = std::ranges::any_of(sizes, [&](int64_t size) {
      values.back() = size;
      return accepts(values);
    });
    // The runtime has the last word: it takes a few inputs that the specification does not.
    if (!found) values.back() = sizes.front();
  }
  if (const std::optional<InputSizes> sizes = sizes_for(values)) probe_.analyse(*sizes);
  return probe_.graph();
}

}  // namespace onnxtrim
