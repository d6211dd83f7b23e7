// What must stay float32. A value that float16 cannot hold keeps its maker and its readers there; in
//
//   mean = ReduceMean(Pow(x, 2));  y = x / Sqrt(mean + 1e-6)
//
// that is every value from the Pow's to the Sqrt's, so x is widened once and y is narrowed again.
#include "edit/precision/hazards.h"

#include <algorithm>
#include <cmath>
#include <iterator>
#include <string_view>

#include "analysis/value_range.h"
#include "base/cancellation.h"
#include "edit/precision/fewest_casts.h"
#include "edit/precision/magnitudes.h"
#include "edit/precision/masks.h"
#include "ir/op_set.h"
#include "ops/contents.h"
#include "ops/traits.h"
#include "tensor/arithmetic.h"
#include "tensor/chunks.h"
#include "tensor/numbers.h"

namespace onnxtrim {
namespace {

// Their results are of ordinary size, whatever goes in.
constexpr OpSet kBounded = {Op::Atan,
                            Op::Cos,
                            Op::Erf,
                            Op::GroupNormalization,
                            Op::HardSigmoid,
                            Op::Log,
                            Op::Sigmoid,
                            Op::Sign,
                            Op::LayerNormalization,
                            Op::InstanceNormalization,
                            Op::Softmax,
                            Op::LpNormalization,
                            Op::Sin,
                            Op::RMSNormalization,
                            Op::Tanh};
constexpr OpSet kSums = {Op::CumSum, Op::ReduceL1, Op::ReduceProd, Op::ReduceSum, Op::ReduceSumSquare};
// A smaller weight is not worth a Cast.
constexpr int64_t kLeastHalvedWeight = 16384;
constexpr int64_t kWeightsPerSparedOne = 7;

bool is_square(Node node) {
  return node.is(Op::Mul) ? node.input(0) == node.input(1) : node.is(Op::Pow) && single_number(node.input(1)) == 2.0;
}

bool is_averaged(Value value) {
  return std::ranges::any_of(value->uses, [](const Use& use) {
    return has_trait(use.node.op(), kReduces | kPools) || use.node.is(Op::GlobalAveragePool);
  });
}

// Whether a little more in its input can be a lot more in its result.
bool amplifies(Node node) {
  const double exponent = node.is(Op::Pow) ? single_number(node.input(1)).value_or(kInfinity) : 1;
  return node.is(Op::Exp) || is_square(node) || exponent > 1;
}

bool has_tiny_element(const Tensor& data) {
  return data.count() <= kChunkElements &&
         std::ranges::any_of(*numbers_of(data), [](double number) { return is_tiny(std::fabs(number)); });
}

// It draws or generates its result in a type of its own, or ONNX Runtime refuses float16 only when it gets there.
bool needs_float32(const TypeGroup& group) {
  constexpr OpSet kTypedByUs = {Op::Cast, Op::ConstantOfShape, Op::SequenceEmpty};
  const Node node = group.node;
  if (group.is_fixed || group.kind != TypeGroup::Kind::Node) return group.is_fixed;
  const bool generates = group.reads.empty() && !kTypedByUs.contains(node.op());
  const bool scatters_sums = has_trait(node.op(), kMoves) && !only_moves(node);
  const bool is_fourier = node.op_type() == "DFT" || node.op_type() == "STFT";
  const bool prints = node.is(Op::Cast) && node.output().element_type() == ElementType::String;
  return generates || scatters_sums || is_fourier || prints ||
         OpSet({Op::CastLike, Op::EyeLike}, kRandom).contains(node.op());
}

bool quantizes(Node node) {
  return has_trait(node.op(), kQuantizes) || is_quantize(node) || is_dequantize(node) ||
         (node && node.op_type().starts_with("QLinear"));
}

// Whether the operand is a size, a position or a box, in which three digits are too few.
bool takes_positions(const Use& use) {
  const Node node = use.node;
  switch (node.op()) {
    case Op::Cast: return is_integer(node.output().element_type());
    case Op::GridSample:
    case Op::Resize:
    case Op::RoiAlign:
    case Op::Upsample: return use.slot > 0;
    case Op::OneHot: return use.slot < 2;
    default: return node.is(Op::NonMaxSuppression) || node.is(Op::Range);
  }
}

class HalfPlanner {
 public:
  HalfPlanner(const TypeGroups& groups, const Peaks& measured, const Options& options)
      : groups_(groups),
        options_(options),
        is_measured_(!measured.empty()),
        peaks_(known_peaks(measured)),
        masks_(groups, peaks_),
        hazards_(groups.all.size()),
        carried_(groups.value_count()),
        is_learned_(groups.value_count()) {}

  HalfPlan plan(Stretch kept) {
    keep_named();
    keep_stretch(kept);
    // The second pass brings what a Loop's body gives back to its start.
    for (int pass = 0; pass < 2; ++pass) {
      for (size_t index = 0; index < groups_.all.size(); ++index) follow(index);
    }
    keep_what_gives_positions();

    std::vector<bool> stays;
    for (size_t index = 0; index < groups_.all.size(); ++index) {
      const bool is_asked = groups_.all[index].is_kept_interface(options_);
      if (is_asked) hazards_[index] = Hazard::Asked;
      stays.push_back(hazards_[index] != Hazard::None);
    }
    HalfPlan plan{.retyping = {choose_converted(groups_, stays, true)}};
    for (const Value value : groups_.values) plan_storage(value, plan);
    spare_first_weights(plan.retyping);
    plan.hazards = std::move(hazards_);
    plan.peaks = std::move(peaks_);
    return plan;
  }

 private:
  std::vector<double> known_peaks(const Peaks& measured) const {
    std::vector<double> peaks(groups_.value_count(), NAN);
    for (const Value value : groups_.values) {
      stop_if_cancelled(options_.should_cancel);
      double& peak = peaks[value->id];
      if (const auto seen = measured.find(value->name); seen != measured.end()) peak = seen->second;
      Tensor data = groups_.is_weight(value) ? weight_of(value) : value->stored;
      if (const auto* fill = value.producer(Op::ConstantOfShape).attribute<Tensor>("value")) data = *fill;
      if (data) peak = std::fmax(peak, largest_finite_magnitude(data));
    }
    return peaks;
  }

  void keep(size_t index, Hazard hazard) { hazards_[index] = std::max(hazards_[index], hazard); }

  void keep_named() {
    for (size_t index = 0; index < groups_.all.size(); ++index) {
      for (Node node = groups_.all[index].node; node; node = node->graph->owner) {
        const auto names_it = [&](const std::string& name) { return answers_to(node, name); };
        if (std::ranges::any_of(options_.precision.kept, names_it)) keep(index, Hazard::Asked);
      }
    }
  }

  void keep_stretch(Stretch kept) {
    for (size_t index = 0; index < groups_.all.size(); ++index) {
      const double place = static_cast<double>(index) / static_cast<double>(groups_.all.size());
      if (kept.begin <= place && place < kept.end && !groups_.all[index].is_interface()) keep(index, Hazard::Drift);
    }
  }

  // How float16 would fail the value's largest number.
  Hazard range_hazard(Value value) const {
    if (masks_.holds_mask(value)) return Hazard::None;
    if (is_huge(peaks_[value->id])) return Hazard::Huge;
    return is_tiny(peaks_[value->id]) ? Hazard::Tiny : Hazard::None;
  }

  void follow(size_t index) {
    const TypeGroup& group = groups_.all[index];
    if (needs_float32(group)) keep(index, Hazard::Operator);
    if (is_quantized(group)) keep(index, Hazard::Quantized);
    bool is_learned = group.has_weights() || mixes(group) || quantizes(group.node);
    for (const Use& use : group.reads) {
      const Value value = value_of(use);
      is_learned |= is_learned_[value->id];
      if (!is_distant_bound(use) && !is_epsilon(use)) keep(index, range_hazard(value));
      if (must_read_exactly(group, value)) keep(index, carried_[value->id]);
      if (divides_by_tiny_weight(use)) keep(index, Hazard::Tiny);
    }
    for (const Value result : group.results) {
      if (!is_seen(result)) peaks_[result->id] = estimated_peak(group);
      // The caller's own mask must fit the input.
      if (group.is_interface() && peaks_[result->id] > kLargestHalf) keep(index, Hazard::Huge);
      is_learned_[result->id] = is_learned;
      carried_[result->id] = std::max(started_hazard(group, result), inherited_hazard(group));
      keep(index, std::max(range_hazard(result), carried_[result->id]));
    }
  }

  bool is_epsilon(const Use& use) const {
    constexpr OpSet kFloors = {Op::Add, Op::Clip, Op::Max};
    const Value value = value_of(use);
    return kFloors.contains(use.node.op()) && weight_of(value).count() == 1 && is_tiny(peaks_[value->id]);
  }

  bool is_seen(Value value) const { return !std::isnan(peaks_[value->id]); }

  // Runtimes find a quantized layer by the QuantizeLinear and DequantizeLinear nodes next to it.
  static bool is_quantized(const TypeGroup& group) {
    if (group.kind != TypeGroup::Kind::Node) return false;
    const auto is_dequantized = [](const Use& use) { return is_dequantize(value_of(use).producer()); };
    const auto is_quantized_next = [](Value result) {
      return std::ranges::any_of(result->uses, [](const Use& use) { return is_quantize(use.node); });
    };
    return quantizes(group.node) || std::ranges::any_of(group.reads, is_dequantized) ||
           std::ranges::any_of(group.results, is_quantized_next);
  }

  // A layer mixes numbers, unlike the outer product of positions and frequencies.
  static bool mixes(const TypeGroup& group) {
    const bool is_outer_product = group.op() == Op::Einsum
                                      ? group.node.output().rank() > group.node.input(0).rank()
                                      : group.op() == Op::MatMul && group.node.input(0).dim(-1) == 1;
    return group.multiplies() && !is_outer_product;
  }

  bool must_read_exactly(const TypeGroup& group, Value value) const {
    const Hazard hazard = carried_[value->id];
    if (group.kind == TypeGroup::Kind::Output) return hazard != Hazard::Statistic;
    if (hazard == Hazard::Widened) return !group.has_weights();
    return !mixes(group) && !masks_.holds_mask(value);
  }

  static bool divides_by_tiny_weight(const Use& use) {
    const bool divides =
        (use.node.is(Op::Div) && use.slot == 1) || (use.node.is(Op::BatchNormalization) && use.slot == 4);
    return divides && weight_of(value_of(use)) && has_tiny_element(weight_of(value_of(use)));
  }

  // Where nothing was measured, a number is taken to be near 1, unless it comes from a huge or tiny one.
  double estimated_peak(const TypeGroup& group) const {
    std::vector<double> peaks;
    bool is_extreme = false;
    for (const Use& use : group.reads) {
      const Value value = value_of(use);
      if (is_distant_bound(use) || masks_.holds_mask(value)) continue;
      is_extreme |= range_hazard(value) != Hazard::None;
      peaks.push_back(is_seen(value) ? peaks_[value->id] : 1);
    }
    if (!is_extreme || kBounded.contains(group.op())) return NAN;
    // A bias may follow the two factors.
    if (peaks.size() > 1 && (group.op() == Op::Mul || group.multiplies())) peaks[0] = peaks[1] *= peaks[0];
    if (peaks.size() > 1 && group.op() == Op::Div) peaks = {peaks[0] / peaks[1]};
    const double peak = std::ranges::max(peaks);
    if (group.op() == Op::Sqrt) return std::sqrt(peak);
    if (group.op() == Op::Reciprocal) return 1 / peak;
    return is_huge(peak) || is_tiny(peak) ? peak : NAN;
  }

  Hazard started_hazard(const TypeGroup& group, Value result) const {
    if (group.kind != TypeGroup::Kind::Node) return Hazard::None;
    const Node node = group.node;
    const Value data = node.input(0);
    if (node.is(Op::Range)) return Hazard::Positions;
    if (node.is(Op::Cast) && is_integer(data.element_type())) {
      if (data.producer(Op::ConvInteger) || data.producer(Op::MatMulInteger)) return Hazard::Quantized;
      const bool is_exact = holds_whole_numbers(groups_.to, range_of(data)) || only_switches_masks(result);
      return is_exact ? Hazard::None : Hazard::Positions;
    }
    if (node.is(Op::Cast))
      return !is_measured_ && data.element_type() == groups_.to && !data.is_constant() ? Hazard::Widened : Hazard::None;

    const bool adds_epsilon = std::ranges::any_of(group.reads, [&](const Use& use) { return is_epsilon(use); });
    const bool is_far_from_limit = is_seen(result) && !is_huge(peaks_[result->id] * kHeadroom);
    // A longer input gives a larger sum.
    const bool may_grow = kSums.contains(node.op()) ? !is_far_from_limit || !data.static_dims()
                                                    : amplifies(node) && (!is_far_from_limit || is_averaged(result));
    return adds_epsilon || may_grow ? Hazard::Statistic : Hazard::None;
  }

  // Arithmetic among sizes gives sizes, and among statistics gives statistics.
  Hazard inherited_hazard(const TypeGroup& group) const {
    Hazard hazard = Hazard::None;
    bool meets_data = mixes(group) || kBounded.contains(group.op()), is_widened = false;
    for (const Use& use : group.reads) {
      const Value value = value_of(use);
      hazard = std::max(hazard, carried_[value->id]);
      is_widened |= carried_[value->id] == Hazard::Widened;
      meets_data |= carried_[value->id] == Hazard::None && !value.is_constant() && !groups_.is_weight(value);
    }
    // One of the alternatives is enough.
    if (!meets_data || group.kind == TypeGroup::Kind::Passage) return hazard;
    return is_widened && !group.has_weights() ? Hazard::Widened : Hazard::None;
  }

  // Going back from the operands that are positions or angles, as far as no layer has had a part in them.
  void keep_what_gives_positions() {
    constexpr OpSet kNeedsDigits = {Op::Ceil, Op::Cos, Op::Floor, Op::Mod, Op::Round, Op::Sin};
    std::vector<bool> is_visited(groups_.value_count());
    // An input that is a size stays float32 too.
    for (const bool keeps_inputs : {true, false}) {
      std::vector<Value> pending;
      for (size_t index = 0; index < groups_.all.size(); ++index) {
        for (const Use& use : groups_.all[index].reads) {
          const Value value = value_of(use);
          const bool is_derived = !is_learned_[value->id] && value.producer();
          if (keeps_inputs ? !takes_positions(use) : !is_derived || !kNeedsDigits.contains(use.node.op())) continue;
          keep(index, Hazard::Positions);
          pending.push_back(value);
        }
      }
      while (!pending.empty()) {
        const Value value = pending.back();
        pending.pop_back();
        if (groups_.is_weight(value) || is_learned_[value->id] || is_visited[value->id]) continue;
        is_visited[value->id] = true;
        const TypeGroup& maker = groups_.all[groups_.maker_of(value)];
        if (keeps_inputs || !maker.is_interface()) keep(groups_.maker_of(value), Hazard::Positions);
        std::ranges::transform(maker.reads, std::back_inserter(pending), value_of);
      }
    }
  }

  void plan_storage(Value value, HalfPlan& plan) const {
    const double peak = peaks_[value->id];
    const auto converts = [&](size_t index) { return plan.retyping.converts[index]; };
    if (masks_.holds_mask(value)) {
      const double cap = plan.retyping.caps[value->id] = masks_.cap_of(value);
      const bool is_replaced = peak > cap && std::ranges::any_of(groups_.readers_of(value), converts);
      if (is_replaced && (plan.mask == 0 || cap < plan.mask)) plan.mask = cap;
    }
    if (!groups_.is_weight(value) || masks_.holds_mask(value)) return;
    // Only distant bounds are converted at this size.
    if (peak > kLargestHalf) plan.retyping.caps[value->id] = kLargestHalf;
    // A reader that stays for the size of its other operands does not need the weight's last digits.
    const auto needs_digits = [&](size_t index) { return hazards_[index] > Hazard::Huge; };
    if (weight_of(value).count() >= kLeastHalvedWeight && range_hazard(value) == Hazard::None &&
        std::ranges::none_of(groups_.readers_of(value), needs_digits))
      plan.retyping.stored_converted.insert(value->id);
  }

  // In a stretch that stays for its rounding, the weights keep their digits too, as far as the size allows.
  void spare_first_weights(Retyping& retyping) const {
    int64_t budget = 0;
    for (const Value value : groups_.values) budget += weight_of(value).count();
    budget /= kWeightsPerSparedOne;
    const auto is_in_stretch = [&](size_t index) { return hazards_[index] == Hazard::Drift; };
    for (const Value value : groups_.values) {
      const int64_t count = weight_of(value).count();
      if (count > budget || !std::ranges::all_of(groups_.readers_of(value), is_in_stretch)) continue;
      if (retyping.stored_converted.erase(value->id) > 0) budget -= count;
    }
  }

  const TypeGroups& groups_;
  const Options& options_;
  bool is_measured_;
  std::vector<double> peaks_;  // By the id of a value.
  Masks masks_;
  std::vector<Hazard> hazards_;   // By group.
  std::vector<Hazard> carried_;   // By the id of a value: what its readers take over.
  std::vector<bool> is_learned_;  // By the id of a value: whether a layer has had a part in it.
};

}  // namespace

bool answers_to(Node node, std::string_view name) {
  const auto has_name = [&](Value result) { return result && result->name == name; };
  return node->name == name || node.op_type() == name || std::ranges::any_of(node.outputs(), has_name);
}

HalfPlan plan_float16(const TypeGroups& groups, const Peaks& measured, Stretch kept, const Options& options) {
  return HalfPlanner(groups, measured, options).plan(kept);
}

}  // namespace onnxtrim
