#include "check/sizes.h"

#include <algorithm>
#include <array>
#include <unordered_set>
#include <utility>

#include "infer/example_sizes.h"
#include "ir/op_set.h"

namespace onnxtrim {
namespace {

// Odd sizes show mistakes in rounding and padding. Multiples of 32 get through strides and their Concats.
constexpr auto kLadder = std::to_array<int64_t>(
    {1, 5, 7, 4, 6, 13, 11, 16, 9, 37, 64, 48, 32, 96, 128, 160, 224, 192, 256, 320, 512, 384, 640, 1024});
constexpr std::array<size_t, kSizeLevels + 1> kLevelStarts = {0, 1, 5, 9, 14, 19, 23, kLadder.size()};

constexpr int64_t kMostSizedElements = int64_t{1} << 27;
// Sizes that inference rejects, or that are tried for want of better ones, are not worth more memory than one large
// image.
constexpr int64_t kLargestLongShot = int64_t{1} << 20;
constexpr int kLastUsualLevel = 3;
constexpr int64_t kLeastRows = 3;
constexpr int64_t kRoundest = 64;
constexpr int kMostDoublings = 6;

bool is_huge(Value value) {
  const auto dims = value.static_dims();
  return dims && checked_element_count(*dims).value_or(kInt64Max) > kMostSizedElements;
}

// Its result's axes from the third on are rows and columns.
bool makes_map(Node node) { return OpSet({Op::Resize, Op::SpaceToDepth}, kConvolves | kPools).contains(node.op()); }

}  // namespace

SizeChooser::SizeChooser(Model symbolic, Model fixed, bool guesses, const ShouldCancel& should_cancel)
    : symbolic_model_(std::move(symbolic)),
      fixed_model_(std::move(fixed)),
      symbolic_(symbolic_model_, guesses, should_cancel),
      fixed_(fixed_model_, false, should_cancel),
      solver_(symbolic_.graph()) {
  if (guesses) {
    equate_masks();
    solver_ = SizeSolver(symbolic_.graph());
  }
  for (const Node node : fixed_.graph().nodes()) {
    std::ranges::copy_if(node.outputs(), std::back_inserter(modest_), [](Value output) { return !is_huge(output); });
  }
  std::ranges::copy_if(fixed_.graph()->inputs, std::back_inserter(modest_), std::not_fn(is_huge));
  if (!solver_.variables().empty()) collect_inner_dims();
}

void SizeChooser::equate_masks() {
  for (const auto& [symbol, partner] : find_mask_lengths(symbolic_.graph(), solver_))
    symbol.terms()->algebra->assume_equal(symbol, partner);
}

// Those dims that shrink to 1 in a small input, and grow with it without end.
void SizeChooser::collect_inner_dims() {
  constexpr int64_t kLarge = 1 << 14;
  const size_t count = solver_.variables().size();
  std::unordered_set<Dim, DimHash> seen;
  const std::vector<Node> nodes = nodes_within(symbolic_.graph()), copies = nodes_within(fixed_.graph());
  for (size_t index = 0; index < nodes.size(); ++index) {
    const Value result = nodes[index].output();
    for (int64_t axis = 0; axis < result.rank(); ++axis) {
      const Dim dim = result.dim(axis).resolved();
      if (!dim.is_symbolic()) continue;
      const bool is_row_count = makes_map(nodes[index]) && axis >= 2;
      if (is_row_count && !dim.depends_only_on_inputs())
        dims_without_formula_.push_back({copies[index].output(), axis});
      if (is_input_symbol(dim) || !seen.insert(dim).second) continue;
      const int64_t large = solver_.evaluate(dim, Ints(count, kLarge)).value_or(0);
      if (large >= kLeastRows && solver_.evaluate(dim, Ints(count, 4 * kLarge)) > 2 * large) inner_dims_.push_back(dim);
    }
  }
}

Ints SizeChooser::wished_values(const SizeWish& wish) const {
  Ints values;
  int64_t batches = 0;
  for (const auto& [symbol, input, axis] : solver_.variables()) {
    const bool is_last = axis + 1 == solver_.input_shapes()[input].size();
    const bool grows = wish.growth == Growth::All || (wish.growth == Growth::LastAxis ? is_last : axis > 0);
    const size_t offset = wish.variant + (wish.growth == Growth::InStep ? 0 : values.size());
    const size_t first = kLevelStarts[wish.level], steps = kLevelStarts[wish.level + 1] - first;
    const int64_t extra = wish.batches_differ && !grows ? batches++ % 3 : 0;
    const int64_t size = grows ? kLadder[first + (offset % steps)] : wish.batch + extra;
    const Bounds bounds = symbol.bounds();
    values.push_back(std::min(size < bounds.low ? bounds.low + size - 1 : size, bounds.high));
  }
  return values;
}

// Rows and columns differ in number, so that a mix-up of the two shows. The variant says which are more.
std::vector<SizeCondition> SizeChooser::room_for(const SizeWish& wish) const {
  std::vector<SizeCondition> conditions;
  for (const Dim dim : inner_dims_) {
    const auto& variables = solver_.variables();
    const auto last = std::ranges::find(variables, symbols_of(dim).back(), &SizeSolver::Variable::symbol);
    const bool is_longer = last != variables.end() && (last->axis + (wish.variant / 2)) % 2 == 1;
    conditions.push_back({dim, {.low = kLeastRows + (is_longer ? 1 : 0)}});
  }
  return conditions;
}

std::optional<Ints> SizeChooser::solve(const Ints& wished, std::vector<SizeCondition> conditions) const {
  for (const Shape& shape : solver_.input_shapes()) {
    for (const Dim formula : shape) {
      if (formula.is_symbolic() && !is_input_symbol(formula)) conditions.push_back({formula, {.low = 1}});
    }
  }
  return solver_.solve(wished, SizeSearch::UpThenDown, conditions);
}

template <class Change>
Ints SizeChooser::changed(Ints values, const Change& change) const {
  for (size_t index = 0; index < values.size(); ++index) {
    if (solver_.variables()[index].axis > 0) values[index] = change(values[index]);
  }
  return values;
}

bool SizeChooser::analyse(const InputSizes& sizes) {
  if (sizes != analysed_) {
    fits_ = !fixed_.analyse(sizes);
    analysed_ = sizes;
  }
  return fits_ && !is_too_large();
}

bool SizeChooser::is_too_large() const { return std::ranges::any_of(modest_, is_huge); }

// The solver's answer if inference confirms it. Where it does not, a condition has no formula, and rounder sizes are
// likelier to meet it.
std::optional<Ints> SizeChooser::confirmed(Ints wished, const std::vector<SizeCondition>& conditions, int64_t step) {
  for (; step <= kRoundest; step *= 2) {
    const auto values =
        solve(changed(wished, [&](int64_t size) { return (size + step - 1) / step * step; }), conditions);
    if (!values || analyse(solver_.sizes_for(*values))) return values;
    wished = *values;
  }
  return std::nullopt;
}

std::optional<Ints> SizeChooser::with_room(const SizeWish& wish) {
  const std::vector<SizeCondition> room = room_for(wish);
  Ints wished = wished_values(wish);
  std::optional<Ints> found;
  for (int doublings = 0; doublings <= kMostDoublings; ++doublings) {
    if (const auto least = solve(wished, room)) {
      // The least sizes with room all leave a remainder of 1 under the strides, so later runs go beyond them.
      const bool goes_beyond = wish.variant > 0 && *least != wished;
      wished = goes_beyond ? changed(*least, [&](int64_t size) { return size + (2 * wish.variant) + 1; }) : *least;
      const auto values = confirmed(wished, room, wish.step);
      if (!values) break;
      found = values;
      if (has_room(solver_.sizes_for(*values))) break;
    }
    wished = changed(wished, [](int64_t size) { return 2 * size; });
  }
  return found;
}

// The product of an input's open dims, for the input where it is largest.
int64_t SizeChooser::largest_growth(const InputSizes& sizes) const {
  int64_t largest = 1;
  for (size_t input = 0; input < sizes.size(); ++input) {
    int64_t growth = 1;
    for (size_t axis = 0; axis < sizes[input].size(); ++axis) {
      if (solver_.input_shapes()[input][axis].is_symbolic()) growth = saturating_mul(growth, sizes[input][axis]);
    }
    largest = std::max(largest, growth);
  }
  return largest;
}

std::optional<InputSizes> SizeChooser::choose(const SizeWish& wish) {
  std::optional<Ints> values = wish.wants_room ? with_room(wish) : std::nullopt;
  if (!values) values = confirmed(wished_values(wish), {}, wish.step);
  // The runtime has the last word: it takes a few inputs that the specification does not.
  InputSizes sizes = solver_.sizes_for(values.value_or(wished_values(wish)));
  const bool is_long_shot = !analyse(sizes) || wish.level > kLastUsualLevel;
  if (is_too_large() || (is_long_shot && largest_growth(sizes) > kLargestLongShot)) return std::nullopt;
  return sizes;
}

std::optional<InputSizes> SizeChooser::nearest(const InputSizes& sizes, const std::vector<SizeCondition>& conditions) {
  if (conditions.empty()) return sizes;
  const Ints wished = solver_.values_in(sizes);
  std::optional<Ints> values = solve(wished, conditions);
  // A size is 0 only where nothing else meets the conditions.
  for (size_t index = wished.size(); !values && index-- > 0;) {
    Ints emptied = wished;
    emptied[index] = 0;
    values = solver_.solve(emptied, SizeSearch::Up, conditions);
  }
  if (!values || !analyse(solver_.sizes_for(*values))) return std::nullopt;
  return solver_.sizes_for(*values);
}

Graph SizeChooser::graph_at(const InputSizes& sizes) {
  analyse(sizes);
  return fixed_.graph();
}

bool SizeChooser::has_room(const InputSizes& sizes) {
  analyse(sizes);
  const Ints values = solver_.values_in(sizes);
  const auto is_roomy = [](std::optional<int64_t> rows) { return rows.value_or(kLeastRows) >= kLeastRows; };
  return std::ranges::all_of(inner_dims_, [&](Dim dim) { return is_roomy(solver_.evaluate(dim, values)); }) &&
         std::ranges::all_of(dims_without_formula_,
                             [&](const Axis& at) { return is_roomy(at.value.dim(at.axis).constant()); });
}

}  // namespace onnxtrim
