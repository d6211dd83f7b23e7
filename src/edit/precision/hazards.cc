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
#include <unordered_map>
#include <utility>

#include "analysis/value_range.h"
#include "base/cancellation.h"
#include "edit/precision/fewest_casts.h"
#include "edit/precision/magnitudes.h"
#include "edit/precision/masks.h"
#include "ir/op_set.h"
#include "ops/contents.h"
#include "ops/traits.h"
#include "rewrite/runtime_faults.h"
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
// An ordinary input can bring their results closer to 0 or 1 than float16 can tell.
constexpr OpSet kVanishing = {Op::Exp, Op::Sigmoid, Op::Softmax, Op::Softplus, Op::Tanh};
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

// Whether the result is infinite where the operand is 0.
bool has_pole(const Use& use) {
  const Node node = use.node;
  if (node.is(Op::Pow)) return use.slot == 0 && single_number(node.input(1)).value_or(0) < 0;
  return node.is(Op::Div) ? use.slot == 1 : node.is(Op::Log) || node.is(Op::Reciprocal);
}

bool is_unseen_body(Graph graph, const Peaks& measured) {
  bool computes = false;
  for (const Node node : graph.nodes()) {
    if (node.output().element_type() != ElementType::Float || has_trait(node.op(), kMoves)) continue;
    if (measured.contains(node.output()->name)) return false;
    computes |= !node.output().is_constant();
  }
  return graph->owner && computes;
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
        is_learned_(groups.value_count()),
        vanishes_by_(groups.value_count(), Op::Unknown) {
    if (is_measured_) keep_unseen_bodies(measured);
  }

  HalfPlan plan(Stretch kept) {
    keep_named();
    keep_stretch(kept);
    // The second pass brings what a Loop's body gives back to its start.
    for (int pass = 0; pass < 2; ++pass) {
      for (size_t index = 0; index < groups_.all.size(); ++index) follow(index);
    }
    keep_what_gives_positions();
    keep_what_nears_poles();
    keep_masks_of_kept_scores();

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

  // Keeps the makers of these values and of what they read in turn, as far back as the values qualify.
  void keep_makers(std::vector<Value> pending, Hazard hazard, const auto& qualifies) {
    std::vector<bool> is_visited(groups_.value_count());
    while (!pending.empty()) {
      const Value value = pending.back();
      pending.pop_back();
      if (groups_.is_weight(value) || is_visited[value->id] || !qualifies(value)) continue;
      is_visited[value->id] = true;
      keep(groups_.maker_of(value), hazard);
      std::ranges::transform(groups_.all[groups_.maker_of(value)].reads, std::back_inserter(pending), value_of);
    }
  }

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

  void keep_unseen_bodies(const Peaks& measured) {
    std::unordered_map<const GraphRecord*, bool> is_unseen;
    for (const Value value : groups_.values) {
      if (groups_.is_weight(value)) continue;
      const auto [entry, is_new] = is_unseen.try_emplace(value->graph.operator->());
      if (is_new) entry->second = is_unseen_body(value->graph, measured);
      if (entry->second) keep(groups_.maker_of(value), Hazard::Unseen);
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
    if (needs_float32(group) || moves_batch_into_product(group.node)) keep(index, Hazard::Operator);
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
      vanishes_by_[result->id] = vanishing_origin(group);
      carried_[result->id] = std::max(started_hazard(group, result), inherited_hazard(group));
      keep(index, std::max(range_hazard(result), carried_[result->id]));
    }
  }

  // The operator that may bring the result very close to 0, if only such results and constants have had a part since.
  Op vanishing_origin(const TypeGroup& group) const {
    if (kVanishing.contains(group.op())) return group.op();
    if (group.kind == TypeGroup::Kind::Node && amplifies(group.node)) return Op::Pow;
    if (group.has_weights() || kBounded.contains(group.op())) return Op::Unknown;
    Op origin = Op::Unknown;
    for (const Use& use : group.reads) {
      const Value value = value_of(use);
      if (groups_.is_weight(value)) continue;
      origin = vanishes_by_[value->id];
      if (origin == Op::Unknown) break;
    }
    return origin;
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
    const double peak = peaks_[result->id];
    const bool is_far_from_limit =
        is_seen(result) && (node.is(Op::Exp) ? std::pow(peak, kHeadroom) <= kLargestHalf : !is_huge(peak * kHeadroom));
    // A longer input gives a larger sum.
    const bool may_grow = kSums.contains(node.op()) ? !is_far_from_limit || !data.static_dims()
                                                    : amplifies(node) && (!is_far_from_limit || is_averaged(result));
    const bool sums_many = sums_products_of_any_number(node) || accumulates(group, result);
    return adds_epsilon || may_grow || sums_many ? Hazard::Statistic : Hazard::None;
  }

  // A Gram matrix or linear attention grows with the input's size. With a Softmax's weights, the sum is an average.
  bool sums_products_of_any_number(Node node) const {
    if (!node.is(Op::MatMul) && !node.is(Op::Gemm)) return false;
    const Value left = node.input(0), right = node.input(1);
    if (vanishes_by_[left->id] == Op::Softmax || vanishes_by_[right->id] == Op::Softmax) return false;
    const bool is_right_turned = node.int_attribute("transB", 0) != 0 || right.rank() == 1;
    return !left.dim(node.int_attribute("transA", 0) != 0 ? -2 : -1).is_constant() &&
           !right.dim(is_right_turned ? -1 : -2).is_constant();
  }

  // Whether each turn of a Loop adds to the result. In float16, such a sum stalls at 2048 times its terms.
  bool accumulates(const TypeGroup& group, Value result) const {
    constexpr OpSet kAdditions = {Op::Add, Op::Sub, Op::Sum};
    const auto is_last_turns = [&](const Use& use) {
      return std::ranges::count(groups_.readers_of(result), groups_.maker_of(value_of(use))) > 0;
    };
    return kAdditions.contains(group.op()) && std::ranges::any_of(group.reads, is_last_turns);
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
      keep_makers(std::move(pending), Hazard::Positions, [&](Value value) {
        return !is_learned_[value->id] && (keeps_inputs || !groups_.all[groups_.maker_of(value)].is_interface());
      });
    }
  }

  // A probability or a square that rounds to 0 would give an infinite logarithm or quotient.
  void keep_what_nears_poles() {
    const auto may_vanish = [&](Value value) { return vanishes_by_[value->id] != Op::Unknown; };
    std::vector<Value> operands;
    for (size_t index = 0; index < groups_.all.size(); ++index) {
      for (const Use& use : groups_.all[index].reads) {
        if (!has_pole(use) || !may_vanish(value_of(use))) continue;
        keep(index, Hazard::Statistic);
        operands.push_back(value_of(use));
      }
    }
    keep_makers(std::move(operands), Hazard::Statistic, may_vanish);
  }

  // In float32, only the mask's own size rounds the scores away, so scores that stay get the mask as it was.
  void keep_masks_of_kept_scores() {
    std::vector<Value> masked;
    for (size_t index = 0; index < groups_.all.size(); ++index) {
      if (hazards_[index] != Hazard::None)
        std::ranges::transform(groups_.all[index].reads, std::back_inserter(masked), value_of);
    }
    keep_makers(std::move(masked), Hazard::Huge, [&](Value value) { return masks_.holds_mask(value); });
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
  std::vector<Op> vanishes_by_;   // By the id of a value. It is Unknown for most.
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
