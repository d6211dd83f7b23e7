#include "edit/resize/stale_constants.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "analysis/repetition.h"
#include "ir/op_set.h"
#include "ops/contents.h"
#include "ops/operands.h"

namespace onnxtrim {
namespace {

// A longer constant is a weight, unless its elements are all the same. Boxes are scaled by four numbers.
constexpr int64_t kLongestListOfScalars = 8;
// Activations are written with numbers up to this one, so it takes a closer tie to blame them on a size.
constexpr double kLargestOrdinaryNumber = 6;
constexpr int kFarthestSum = 4;
constexpr OpSet kSumsOverAxes = {Op::ReduceSum, Op::ReduceSumSquare, Op::ReduceL1, Op::ReduceL2, Op::CumSum};

// A constant, with the precision of its type. A number and its reciprocal count as the same.
struct Scalar {
  Scalar(double number, ElementType type)
      : written(number),
        magnitude(std::max(std::abs(number), 1 / std::abs(number))),
        tolerance(type == ElementType::BFloat16  ? 8e-3
                  : type == ElementType::Float16 ? 1e-3
                                                 : 1e-5) {}
  bool is(double number) const { return std::abs(magnitude - number) <= tolerance * number; }

  double written, magnitude, tolerance;
};

// Whether it is what one computes from a size: a centre, a last index or a root.
bool follows_from(const Scalar& scalar, double size) {
  // Pixels are scaled by these at any size.
  if (scalar.is(255) || scalar.is(127.5)) return false;
  const std::array forms = {size - 1, size / 2, std::floor(size / 2), (size - 1) / 2, std::sqrt(size)};
  return std::ranges::any_of(forms, [&](double form) { return form > 2 && scalar.is(form); });
}

class StaleConstants {
 public:
  StaleConstants(const AxisHistory& history, const std::unordered_set<uint32_t>& fitted)
      : history_(history), fitted_(fitted) {}

  void visit(Node node) {
    if (has_trait(node.op(), kBroadcasts) || node.is(Op::Clip)) refuse_scalars(node);
    if (node.is(Op::Gemm) && history_.is_affected(node.output()))
      refuse_scalar(node, node.output(), {node.float_attribute("alpha", 1), ElementType::Float});
    if (node.is(Op::Gather) || node.is(Op::GatherElements)) refuse_table(node);
    if (node.is(Op::OneHot)) refuse_depth(node);
    if (node.is(Op::Trilu)) refuse_diagonal(node);
    if (node.is(Op::GridSample)) refuse_grid(node);
    if (has_trait(node.op(), kRecurs)) refuse_lengths(node);
    if (node.is(Op::Concat)) refuse_filler(node);
    if (node.is(Op::Expand) || node.is(Op::Tile) || node.is(Op::ConstantOfShape)) refuse_unmatched_stretch(node);
  }

  void visit_output(Value value, const std::string& name) const {
    if (!value.is_constant() || history_.is_affected(value)) return;
    for (const int64_t size : value.constant().dims()) {
      if (size > 2 && history_.old_sizes().contains(size))
        throw ExtentRefusal(fmt::format("output '{}' is a constant for the old size", name));
    }
  }

 private:
  // Arithmetic on a measured size is the model's own word.
  bool is_data(Value value) const {
    const bool is_measured = history_.was_constant(value) && !history_.is_resized(value);
    return history_.is_affected(value) && !is_measured;
  }

  void refuse_scalars(Node node) const {
    const auto data = std::ranges::find_if(node.inputs(), [&](Value input) { return is_data(input); });
    if (data == node.inputs().end()) return;
    for (const Value operand : node.inputs()) {
      if (!operand || history_.is_affected(operand)) continue;
      std::vector<double> numbers = constant_numbers(operand, kLongestListOfScalars).value_or(std::vector<double>());
      if (const auto uniform = uniform_number(operand)) numbers = {*uniform};
      for (const double number : numbers) refuse_scalar(node, *data, {number, operand.element_type()});
    }
  }

  void refuse_scalar(Node node, Value data, const Scalar& scalar) const {
    if (!std::isfinite(scalar.magnitude) || scalar.magnitude == 1) return;
    const bool scales = node.is(Op::Mul) || node.is(Op::Div) || node.is(Op::Gemm);
    if (scales && may_average(data, scalar))
      refuse_extent(node, fmt::format("scales a sum over the changed size by {:g}, as a mean would", scalar.written));
    if (node.is(Op::Clip) && scalar.written == kLargestOrdinaryNumber) return;
    if (scales && is_attention_scale(node, data, scalar)) return;
    if (const auto size = size_behind(scalar, data)) {
      refuse_extent(node, fmt::format("uses the number {:g}, which may have been worked out from the old size {}",
                                      scalar.written, *size));
    }
    if (scales && is_aspect_ratio(scalar))
      refuse_extent(node, fmt::format("scales by {:g}, which is the ratio of two old sizes", scalar.written));
  }

  // Activations scale by halves and whole numbers at any size.
  bool is_aspect_ratio(const Scalar& scalar) const {
    const std::set<int64_t>& sizes = history_.old_input_sizes();
    if (scalar.is(std::round(2 * scalar.magnitude) / 2)) return false;
    return std::ranges::any_of(sizes, [&](int64_t size) {
      const double other = std::round(static_cast<double>(size) / scalar.magnitude);
      return sizes.contains(static_cast<int64_t>(other)) && scalar.is(static_cast<double>(size) / other);
    });
  }

  std::optional<int64_t> size_behind(const Scalar& scalar, Value data) const {
    for (const int64_t size : history_.old_sizes()) {
      const auto number = static_cast<double>(size);
      const bool is_close = scalar.magnitude > kLargestOrdinaryNumber || history_.old_input_sizes().contains(size);
      const bool is_own = size > 2 && has_resized_axis_of(data, size);
      if (scalar.is(number) && (is_close || is_own)) return size;
      if (is_close && follows_from(scalar, number)) return size;
      if (size > 3 && scalar.is(number / (number - 1))) return size;
    }
    return std::nullopt;
  }

  bool has_resized_axis_of(Value value, int64_t old_size) const {
    const Factors factors = history_.factors_between(value, 0, value.rank());
    return std::ranges::any_of(factors, [&](const Factor& size) { return size.is_changed() && size.from == old_size; });
  }

  // Any factor on a sum may hide its count. Behind a MatMul, where factors are common, only a multiple of it does.
  bool may_average(Value value, const Scalar& scalar) const {
    Node node = value.producer();
    for (int step = 0; step < kFarthestSum && has_trait(node.op(), kPointwise | kReshapes); ++step)
      node = node.input(0).producer();
    if (kSumsOverAxes.contains(node.op())) {
      const auto axes = node.is(Op::CumSum) ? first_axes(node.input(0).rank()) : reduced_axes(node);
      return !axes ||
             std::ranges::any_of(*axes, [&](int64_t axis) { return history_.is_resized(node.input(0), axis); });
    }
    if (!node.is(Op::MatMul) && !node.is(Op::Gemm) && !node.is(Op::Einsum)) return false;
    return std::ranges::any_of(tied_axes(node), [&](const AxisTie& tie) {
      const Factor size = history_.size_of(tie.data.value, tie.data.axis);
      const auto count = static_cast<double>(size.from.constant().value_or(0));
      return size.is_changed() && count > 0 && scalar.is(count * std::round(scalar.magnitude / count));
    });
  }

  // Attention divides by the root of its head size, or its two operands by the root of that.
  bool is_attention_scale(Node node, Value data, const Scalar& scalar) const {
    Node reader = node.output().single_reader();
    while (reader.is(Op::Transpose) || reader.is(Op::Reshape)) reader = reader.output().single_reader();
    const auto has_such_heads = [&](const AxisTie& tie) {
      const Factor head = history_.size_of(tie.data.value, tie.data.axis);
      const double root = std::sqrt(static_cast<double>(head.from.constant().value_or(0)));
      return !head.is_changed() && (scalar.is(root) || scalar.is(std::sqrt(root)));
    };
    return std::ranges::any_of(std::array{data.producer(), reader}, [&](Node product) {
      const bool multiplies = product.is(Op::MatMul) || product.is(Op::Einsum);
      const auto is_affected = [&](Value input) { return history_.is_affected(input); };
      return multiplies && std::ranges::all_of(product.inputs(), is_affected) &&
             std::ranges::any_of(tied_axes(product), has_such_heads);
    });
  }

  // Whether the data decides these indices inside the model, as the best of a changed axis do.
  bool are_found_indices(Value indices) const {
    return history_.is_affected(indices) && indices.producer() && !history_.was_constant(indices);
  }

  void refuse_table(Node node) const {
    const auto axis = axis_of(node);
    if (!axis || !are_found_indices(node.input(1))) return;
    const Factor rows = history_.size_of(node.input(0), *axis);
    if (!rows.is_changed() && history_.old_sizes().contains(rows.from.constant().value_or(-1)))
      refuse_extent(node, fmt::format("reads '{}', which holds values for the old size", node.input(0)->name));
  }

  void refuse_depth(Node node) const {
    const auto depth = are_found_indices(node.input(0)) ? history_.baked_entry(node.input(1), 0) : std::nullopt;
    if (depth && history_.old_sizes().contains(*depth)) refuse_extent(node, "has a depth for the old size");
  }

  // A causal mask that ends in the last corner has its diagonal at the difference of the two sizes, or next to it.
  void refuse_diagonal(Node node) const {
    const Value data = node.input(0);
    const auto diagonal = data.rank() >= 2 ? history_.baked_entry(node.input(1), 0) : std::nullopt;
    if (!diagonal || (-1 <= *diagonal && *diagonal <= 1)) return;
    const Factor rows = history_.size_of(data, data.rank() - 2), columns = history_.size_of(data, data.rank() - 1);
    const Dim gap = columns.from - rows.from;
    if (gap != columns.to - rows.to && (gap - *diagonal).bounds().within(-1, 1))
      refuse_extent(node, fmt::format("has its diagonal at {}, which may follow from the old size", *diagonal));
  }

  void refuse_grid(Node node) const {
    const Value image = node.input(0), grid = node.input(1);
    for (int64_t axis = 2; axis < image.rank() && !history_.is_affected(grid); ++axis) {
      const Factor size = history_.size_of(image, axis);
      if (size.is_changed() && grid.dim(axis - 1) == size.from) refuse_extent(node, "has indices for the old size");
    }
  }

  void refuse_lengths(Node node) const {
    const Value lengths = node.input(4), steps = node.input(0);
    const int64_t axis = node.int_attribute("layout", 0) != 0 ? 1 : 0;
    if (!lengths || steps.rank() != 3 || !history_.is_resized(steps, axis)) return;
    const auto length = uniform_number(lengths);
    const bool is_stored = lengths.is_constant() && !history_.is_affected(lengths);
    const bool is_old = length && history_.size_of(steps, axis).from == static_cast<int64_t>(*length);
    if (is_stored || is_old) refuse_extent(node, "has sequence lengths for the old size");
  }

  // A run of equal elements may fill the axis up to a length. A single one only shifts it.
  void refuse_filler(Node node) const {
    const auto axis = axis_of(node);
    if (!axis || !history_.is_resized(node.output(), *axis) || !history_.is_affected(node.output())) return;
    for (const Value part : node.inputs()) {
      const bool is_fixed_run = !history_.is_affected(part) && provably_at_least(part.dim(*axis), 2);
      if (is_fixed_run && repeats_along(part, *axis))
        refuse_extent(node, fmt::format("pads with '{}', whose length may follow from the old size", part->name));
    }
  }

  // An axis that was stretched to an old size is only re-derived where it meets a changed one.
  void refuse_unmatched_stretch(Node node) {
    const Value result = node.output(), data = node.is(Op::ConstantOfShape) ? Value() : node.input(0);
    for (int64_t axis = 0; axis < result.rank(); ++axis) {
      const Factor size = history_.size_of(result, axis);
      const int64_t length = size.from.constant().value_or(0);
      if (size.is_changed() || length < 2 || data.dim(axis - result.rank()) == length) continue;
      const Shape others = history_.new_sizes_of(result.rank(), axis, length);
      if (std::ssize(others) > std::ranges::count(others, Dim(length)) && reaches_an_output(result, length))
        refuse_extent(node, fmt::format("stretches to {}, which may or may not follow from the old size", length));
    }
  }

  // Whether some path takes the value to an output without fitting it to a changed axis.
  bool reaches_an_output(Value start, int64_t length) {
    std::vector<Value> pending = {start};
    while (!pending.empty()) {
      const Value value = pending.back();
      pending.pop_back();
      if (!value || !explored_.emplace(value->id, length).second) continue;
      for (const Use& use : value->uses) {
        if (use.node.is(Op::Boundary)) return true;
        if (!fitted_.contains(use.node->id)) std::ranges::copy(use.node.outputs(), std::back_inserter(pending));
      }
    }
    return false;
  }

  const AxisHistory& history_;
  const std::unordered_set<uint32_t>& fitted_;
  std::set<std::pair<uint32_t, int64_t>> explored_;  // Values that lead to no output, each with the length asked for.
};

}  // namespace

void refuse_stale_constants(Graph graph, const AxisHistory& history, const std::unordered_set<uint32_t>& fitted) {
  StaleConstants constants(history, fitted);
  for (const Node node : nodes_within(graph)) constants.visit(node);
  for (size_t slot = 0; slot < graph.outputs().size(); ++slot)
    constants.visit_output(graph.outputs()[slot], graph->output_info[slot].name);
}

}  // namespace onnxtrim
