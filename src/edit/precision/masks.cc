#include "edit/precision/masks.h"

#include <algorithm>
#include <cmath>
#include <iterator>
#include <string_view>
#include <utility>

#include "analysis/value_range.h"
#include "edit/precision/magnitudes.h"
#include "ir/op_set.h"
#include "ops/contents.h"
#include "ops/traits.h"
#include "tensor/chunks.h"
#include "tensor/numbers.h"

namespace onnxtrim {
namespace {

// The masks that are added together share this. At this size float16 rounds usual scores away, as float32 does at its
// own limit, so a row that is masked throughout still gets equal weights.
constexpr double kAllMasks = 49152;
constexpr double kMostLayers = 4;
constexpr double kLeastMaskFactor = 1.0 / 16;
constexpr int kLongestWayOfSwitch = 8;

double number_of(Value value) {
  const Tensor data = weight_of(value);
  return data.count() == 1 && is_float(data.type()) ? numbers_of(data)->front() : NAN;
}

bool is_complement(Node node) { return node.is(Op::Sub) && number_of(node.input(0)) == 1; }

// Whether its numbers are taken to be 0 and 1.
bool is_switch(Value value) {
  if (const ValueRange range = range_of(value); range.low >= -1 && range.high <= 1) return true;
  bool is_complemented = false;
  for (int step = 0; step < kLongestWayOfSwitch; ++step) {
    const Node node = value.producer();
    if (node.is(Op::Cast) && !is_float(node.input(0).element_type())) return true;
    if (!is_complement(node) && !only_moves_first_input(node) && !node.is(Op::Cast)) break;
    is_complemented |= is_complement(node);
    value = node.input(is_complement(node) ? 1 : 0);
  }
  return is_complemented && value->origin == Origin::Input;
}

bool only_switches_masks(Value value, int steps_left) {
  return steps_left > 0 && std::ranges::all_of(value->uses, [&](const Use& use) {
           const Node node = use.node;
           if (is_complement(node) || only_moves_first_input(node))
             return only_switches_masks(node.output(), steps_left - 1);
           if (node.is(Op::Mul) || node.is(Op::Where))
             return std::ranges::any_of(node.inputs(),
                                        [](Value other) { return is_huge(std::fabs(number_of(other))); });
           return reads_only_shape(node) || (node.is(Op::Cast) && node.output().element_type() == ElementType::Bool);
         });
}

// A table that is a mask has one huge number, which is negative.
bool has_one_huge_number(const Tensor& table, double peak) {
  bool fits = true;
  for_each_chunk(table, [&](int64_t first, int64_t count) {
    if (!fits) return;
    const Bytes chunk = load_chunk(table, first, count);
    fits = std::ranges::all_of(chunk.view<float>(), [&](float number) {
      return !is_huge(std::fabs(number)) || number == -peak || std::isinf(number);
    });
  });
  return fits;
}

bool is_attention_bias(const Use& use) {
  if (use.node.is(Op::Attention)) return use.slot == 3;
  if (use.node->domain != "com.microsoft") return false;
  const std::string_view name = use.node.op_type();
  return name == "GroupQueryAttention" ? use.slot == 10
                                       : (name == "Attention" || name == "MultiHeadAttention") && use.slot == 5;
}

// A caller may pass a mask as an input. The other term of the sum has been computed.
bool is_read_as_mask(const Use& use) {
  if (is_attention_bias(use) || reads_only_shape(use.node)) return true;
  return use.node.is(Op::Add) && use.node.output().single_reader().is(Op::Softmax) &&
         use.node.input(1 - use.slot).producer() && value_of(use).rank() > 2;
}

}  // namespace

bool is_distant_bound(const Use& use) {
  const bool is_lower = use.node.is(Op::Max) || (use.node.is(Op::Clip) && use.slot == 1);
  const bool is_upper = use.node.is(Op::Min) || (use.node.is(Op::Clip) && use.slot == 2);
  return (is_lower || is_upper) && is_huge((is_upper ? 1 : -1) * number_of(value_of(use)));
}

bool only_switches_masks(Value value) { return only_switches_masks(value, kLongestWayOfSwitch); }

Masks::Masks(const TypeGroups& groups, const std::vector<double>& peaks)
    : groups_(groups), peaks_(peaks), layers_(groups.value_count()) {
  std::vector<Value> pending, misread;
  std::ranges::copy_if(groups.values, std::back_inserter(pending), [&](Value value) { return starts_mask(value); });
  for (const Value value : pending) layers_[value->id] = 1;
  const auto is_due = [&](Value value, size_t reader) {
    return std::ranges::any_of(groups.all[reader].reads,
                               [&](const Use& use) { return value_of(use) == value && !is_distant_bound(use); });
  };
  while (!pending.empty()) {
    const Value value = pending.back();
    pending.pop_back();
    for (const size_t reader : groups.readers_of(value)) {
      const TypeGroup& group = groups.all[reader];
      if (!is_due(value, reader) || absorbs(group)) continue;
      const double layers = std::ceil(layers_after(group));
      if (layers > kMostLayers) {
        misread.push_back(value);
        continue;
      }
      for (const Value result : group.results) {
        if (layers <= layers_[result->id]) continue;
        layers_[result->id] = layers;
        pending.push_back(result);
      }
    }
  }
  for (const Value value : misread) forget_around(value);
  for (const double layers : layers_) most_layers_ = std::max(most_layers_, layers);
}

double Masks::cap_of(Value value) const { return layers_[value->id] * kAllMasks / most_layers_; }

bool Masks::starts_mask(Value value) const {
  if (value->origin == Origin::Input && !value->graph->owner)
    return value.is_used() && !has_default(value) && std::ranges::all_of(value->uses, is_read_as_mask);
  const double peak = peaks_[value->id];
  if (!is_huge(peak)) return false;
  if (!groups_.is_weight(value)) return static_cast<bool>(value.producer(Op::ConstantOfShape));
  const Tensor data = weight_of(value);
  return data.count() == 1 ? !std::ranges::all_of(value->uses, is_distant_bound) : has_one_huge_number(data, peak);
}

// The result is infinite if the size of the masked elements matters to the group.
double Masks::layers_after(const TypeGroup& group) const {
  double most = 0, total = 0;
  bool shifts = false;
  for (const Use& use : group.reads) {
    if (is_distant_bound(use)) continue;
    const Value value = value_of(use);
    // Against such scores, the smaller mask would be too weak.
    if (!holds_mask(value) && is_huge(peaks_[value->id])) return kInfinity;
    shifts |= holds_mask(value) && weight_of(value).count() == 1;
    most = std::max(most, layers_[value->id]);
    total += layers_[value->id];
  }
  const Node node = group.node;
  if (group.is_fixed || group.results.empty()) return kInfinity;
  switch (group.op()) {
    case Op::Identity:
    case Op::Neg:
    case Op::Cast: return most;
    case Op::Add:
    case Op::Sub:
    case Op::Sum: return shifts ? kInfinity : total;
    case Op::Mul:
    case Op::Div: {
      const Value other = node.input(holds_mask(node.input(0)) ? 1 : 0);
      if (holds_mask(other) || (node.is(Op::Div) && other == node.input(0))) return kInfinity;
      if (node.is(Op::Mul) && !weight_of(other) && is_switch(other)) return most;
      const double number = std::fabs(number_of(other)), factor = node.is(Op::Mul) ? number : 1 / number;
      return factor >= kLeastMaskFactor ? most * std::max(factor, 1.0) : kInfinity;
    }
    default: return only_moves(node) || has_trait(node.op(), kMovesOrZeroes | kSelects) ? most : kInfinity;
  }
}

bool Masks::absorbs(const TypeGroup& group) const {
  constexpr OpSet kSaturating = {Op::ArgMax, Op::Exp, Op::IsNaN, Op::Sigmoid, Op::Softmax};
  constexpr OpSet kComparisons = {Op::Equal, Op::Greater, Op::GreaterOrEqual, Op::Less, Op::LessOrEqual};
  if (kSaturating.contains(group.op())) return true;
  if (group.op() == Op::Cast) return group.node.output().element_type() == ElementType::Bool;
  const auto is_ordinary = [&](const Use& use) {
    return !holds_mask(value_of(use)) && !is_huge(peaks_[value_of(use)->id]);
  };
  if (kComparisons.contains(group.op())) return std::ranges::any_of(group.reads, is_ordinary);
  return std::ranges::all_of(group.reads, [&](const Use& use) { return is_ordinary(use) || is_attention_bias(use); });
}

// All that is connected to a huge number whose size matters is treated like any other huge number.
void Masks::forget_around(Value value) {
  for (std::vector<Value> pending = {value}; !pending.empty();) {
    const Value next = pending.back();
    pending.pop_back();
    if (std::exchange(layers_[next->id], 0) == 0) continue;
    for (const size_t index : groups_.around(next)) {
      const TypeGroup& group = groups_.all[index];
      std::ranges::transform(group.reads, std::back_inserter(pending), value_of);
      pending.insert(pending.end(), group.results.begin(), group.results.end());
    }
  }
}

}  // namespace onnxtrim
