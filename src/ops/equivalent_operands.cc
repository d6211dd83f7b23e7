#include "ops/equivalent_operands.h"

#include <algorithm>

#include "ops/contents.h"
#include "ops/operands.h"
#include "ops/reshape.h"

namespace onnxtrim {
namespace {

// There is no target if an entry could be 0 and would then copy another size.
std::optional<Shape> reshape_target(const Shape* input, const Shape& result, std::optional<size_t> rest, bool copies) {
  Shape target = result;
  for (size_t index = 0; index < result.size(); ++index) {
    const Dim facing = input != nullptr && index < input->size() ? (*input)[index] : Dim::unknown();
    if (index == rest) {
      target[index] = -1;
    } else if (copies && result[index].is_symbolic() && provably_equal(result[index], facing)) {
      target[index] = 0;
    } else if (!rest && !zero_implies_zero(result[index], facing)) {
      return std::nullopt;
    }
  }
  return target;
}

std::vector<Shape> expand_targets(Node node, Shape target) {
  const Value data = node.input(0);
  if (data.rank() < 0 || node.output().rank() < 0) return {};
  for (int64_t back = 1; back <= std::ssize(target); ++back) {
    Dim& entry = target[target.size() - back];
    if (entry.is_symbolic() && provably_equal(node.output().dim(-back), data.dim(-back))) entry = 1;
  }
  return {*node.output().shape(), target};
}

std::vector<Shape> slice_indices(Node node, Shape indices, bool are_ends) {
  const auto ranges = slice_ranges(node);
  if (!ranges) return {};
  for (size_t i = 0; i < indices.size(); ++i) {
    const SliceRange& range = (*ranges)[i];
    const Dim size = node.input(0).dim(range.axis);
    if (indices[i].is_constant() || !provably_at_least(indices[i], 0)) continue;
    const auto from_end = (indices[i] - size).constant();
    if (provably_at_least(indices[i], size) && (range.step > 0 || !are_ends)) {
      indices[i] = integer_range(node.input(1).element_type()).highest;
    } else if (from_end && *from_end < 0) {
      indices[i] = *from_end;
    }
  }
  return {indices};
}

}  // namespace

bool fails_when_optimised(const Shape& target, const Shape& result) {
  if (std::ranges::count_if(target, &Dim::is_symbolic) != 1 || std::ranges::count(target, Dim(-1)) > 0) return false;
  for (size_t index = 0; index < target.size(); ++index) {
    if (target[index] == 0 && may_be_zero(result[index])) return true;
  }
  return false;
}

std::vector<Shape> reshape_targets(const Shape* input, const Shape& result, std::optional<size_t> rest) {
  std::vector<Shape> targets;
  const auto add = [&](std::optional<size_t> at, bool copies) {
    auto target = reshape_target(input, result, at, copies);
    if (target && !fails_when_optimised(*target, result)) targets.push_back(std::move(*target));
  };
  add({}, false);
  const auto zeros = std::ranges::count_if(result, may_be_zero);
  for (const bool copies : {false, true}) {
    if (copies) add({}, true);
    for (size_t index = 0; index < result.size(); ++index) {
      const bool others_are_positive = zeros == (may_be_zero(result[index]) ? 1 : 0);
      if (index == rest || (others_are_positive && (result[index].is_symbolic() || result[index] == 0)))
        add(index, copies);
    }
  }
  return targets;
}

std::optional<size_t> rest_index(Node reshape) {
  const auto target = reshape.is(Op::Reshape) ? known_elements(reshape.input(1)) : std::nullopt;
  if (!target) return std::nullopt;
  const auto rest = std::ranges::find(*target, Dim(-1));
  return rest != target->end() ? std::optional<size_t>(rest - target->begin()) : std::nullopt;
}

std::vector<Shape> equivalent_operands(Node node, size_t slot) {
  const auto present = known_elements(node.input(slot));
  if (!present) return {};
  std::vector<Shape> operands;
  if (node.is(Op::Reshape) && slot == 1 && node.output().shape() != nullptr) {
    const Shape& result = *node.output().shape();
    operands = reshape_targets(node.input(0).shape(), result, rest_index(node));
    if (node.int_attribute("allowzero", 0) != 0) {
      std::erase_if(operands, [](const Shape& target) { return std::ranges::count(target, Dim(0)) > 0; });
      operands.push_back(result);
    }
  } else if (node.is(Op::Expand) && slot == 1) {
    operands = expand_targets(node, *present);
  } else if (node.is(Op::Slice) && (slot == 1 || slot == 2)) {
    operands = slice_indices(node, *present, slot == 2);
  }
  operands.push_back(*present);
  return operands;
}

std::optional<Ints> first_constant(const std::vector<Shape>& operands) {
  for (const Shape& operand : operands) {
    if (auto numbers = constants_of(operand)) return numbers;
  }
  return std::nullopt;
}

}  // namespace onnxtrim
