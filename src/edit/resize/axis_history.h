#pragma once

#include <array>
#include <map>
#include <set>
#include <stdexcept>
#include <string>
#include <unordered_map>

#include "edit/interface/interface.h"
#include "edit/resize/factors.h"
#include "infer/analysis.h"
#include "ops/axes.h"
#include "ops/tied_axes.h"

namespace onnxtrim {

// Why a fixed dim cannot change. It never leaves change_extents().
struct ExtentRefusal : std::runtime_error {
  using std::runtime_error::runtime_error;
};

[[noreturn]] void refuse_extent(Node node, std::string_view fault);

// Where each axis comes from, and what it was at the old sizes, while a graph is inferred again at new ones.
class AxisHistory {
 public:
  // Gives the inputs' types their new sizes.
  AxisHistory(const std::vector<DimChange>& changes, Analysis& analysis);

  // Takes a value's shape and contents away, so that it can be inferred again, and keeps them as the old ones.
  void retire(Value value);
  // Says that a mended list replaces the one that the node had.
  void replace_list(Value old_list, Value new_list);
  // Says that an operand was given this size along an axis on which it repeats.
  void replace_partner(Value old_operand, Value new_operand, int64_t axis, const Factor& size);
  // Notes the axes of a node that was inferred again. `known` has the factors of each output's axes, where the caller
  // has worked them out.
  void follow(Node node, std::vector<std::vector<Factors>> known);

  // Whether a changed input reaches the value at all.
  bool is_affected(Value value) const { return value && earlier_.contains(value->id); }
  bool is_resized(Value value, int64_t axis) const { return size_of(value, axis).is_changed(); }
  bool is_resized(Value value) const;
  bool was_constant(Value value) const {
    return is_affected(value) ? earlier_.at(value->id).was_constant : value.is_constant();
  }
  int64_t old_rank(Value value) const;
  Factor size_of(Value value, int64_t axis) const { return product(factors_of(value, axis)); }
  Factors factors_of(Value value, int64_t axis) const;
  Factors factors_between(Value value, int64_t first, int64_t end) const;
  // The entry of a list, if it is the same number at both sizes.
  std::optional<int64_t> baked_entry(Value list, size_t index) const;

  // The old sizes of the axes that changed so far, and the old areas of the values that have them.
  const std::set<int64_t>& old_sizes() const { return old_sizes_; }
  const std::set<int64_t>& old_input_sizes() const { return old_input_sizes_; }
  // What became of this size at this axis of the values so far. With `sources`, only axes that share one count.
  Shape new_sizes_of(int64_t rank, int64_t axis, int64_t old_size, uint64_t sources = 0) const;
  // The first axis of this dynamic size that the node may measure.
  std::optional<OperandAxis> axis_of_size(Dim size, Node reader) const;

 private:
  struct Earlier {
    std::optional<Shape> shape, elements;
    std::vector<Factors> factors;  // An axis has none where its two sizes say it all.
    bool was_constant = false;
  };

  Factor plain_size(Value value, int64_t axis) const;
  Factors inherited(Node node, Value output, int64_t axis, const AxisLabels* labels) const;
  Factors likeliest(const std::vector<OperandAxis>& candidates, const Factor& size) const;
  Factors reshaped(Value data, Factor size) const;
  void note_sizes(Value value);

  std::unordered_map<uint32_t, Earlier> earlier_;
  std::set<int64_t> old_sizes_, old_input_sizes_;
  // The new sizes and their sources, by rank, axis and old size.
  std::map<std::array<int64_t, 3>, std::vector<std::pair<Dim, uint64_t>>> new_sizes_;
  std::unordered_map<Dim, std::vector<OperandAxis>, DimHash> dynamic_axes_;
};

}  // namespace onnxtrim
