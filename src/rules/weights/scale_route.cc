// A scale travels through the operators that it commutes with, until every path has ended in constants. Take
//
//   a = Conv(x, w1)    b = Conv(x, w2)    c = Concat<axis = 1>(a, b)    r = Relu(c)    y = r * [2, 2, 3]
//
// where a has two channels and b has one. BackwardSearch starts with the demand that r be scaled by [2, 2, 3], and
// always settles the demand on the latest node:
//
//   Relu    carries a positive scale          demands: c by [2, 2, 3]
//   Concat  deals the channels to its parts   demands: a by 2, b by 3
//   Conv b  absorbs: w2 * 3                   demands: a by 2
//   Conv a  absorbs: w1 * 2                   demands: none, so this is a route
//
// Had c another reader, which asks for no change, there would be no route. ForwardSearch then tries the readers of y.
// Neither search changes anything: move_along() rebuilds the nodes of a route as drafts, without the step.
#include "rules/weights/scale_route.h"

#include <algorithm>
#include <cmath>

#include "analysis/piece.h"
#include "ops/axes.h"
#include "ops/contents.h"
#include "ops/operands.h"
#include "ops/reshape.h"
#include "ops/traits.h"
#include "rewrite/emit.h"
#include "rules/weights/fused_by_runtimes.h"
#include "rules/weights/gain.h"

namespace onnxtrim {
namespace {

constexpr size_t kMostReaders = 8;
constexpr int kMostVisits = 96;
constexpr int64_t kMostChannels = int64_t{1} << 16;
constexpr int64_t kSmallConstant = 4096;

bool is_shift(Node node) { return node.is(Op::Add) || node.is(Op::Sub); }
bool is_cheap_to_change(Value constant) {
  return constant.has_single_use() || constant.constant().count() <= kSmallConstant;
}

// Whether the value has all of the map's channels, rather than being broadcast along them.
bool spans(Value value, const ChannelMap& map) {
  return map.is_uniform() || provably_equal(value.dim(map.axis), std::ssize(map.terms));
}

// The channels must lie within one axis of the other shape, where they may repeat. Both shapes are read backwards, as
// the dims in front of the channels are often unknown.
std::optional<ChannelMap> reshaped(const ChannelMap& map, Value from, Value to) {
  if (from.rank() < -map.axis || to.rank() < 1) return std::nullopt;
  const int64_t count = std::ssize(map.terms);
  const Dim stride = product(std::span(*from.shape()).last(-map.axis - 1));
  const Shape backwards(to.shape()->rbegin(), to.shape()->rend());
  for (const auto& [axis, repeats] : places_after_reshape(stride, count, backwards)) {
    const int64_t size = backwards[axis].constant().value_or(0), run = repeats.constant().value_or(0);
    if (run < 1 || size < count || size > kMostChannels) continue;
    std::vector<ChannelTerm> terms(size);
    for (int64_t first = 0, channel = 0; first < size; first += run, channel = channel + 1 < count ? channel + 1 : 0)
      std::fill_n(terms.begin() + first, std::min(run, size - first), map.terms[channel]);
    return ChannelMap::along(-1 - axis, std::move(terms));
  }
  return std::nullopt;
}

// Whether the values between the old place and the new may change by this much. float16 has no room to spare:
// attention scales Q and K before their product so that it does not overflow.
bool has_headroom(Node node, const ChannelMap& map) {
  const auto is_moderate = [](ChannelTerm term) {
    return term.scale == 0 || (0x1p-40 <= std::fabs(term.scale) && std::fabs(term.scale) <= 0x1p20);
  };
  return node.output().element_type() != ElementType::Float16 && std::ranges::all_of(map.terms, is_moderate);
}

bool amplifies(const ChannelMap& map) {
  return std::ranges::any_of(map.terms, [](ChannelTerm term) { return std::fabs(term.scale) > 1; });
}

bool attenuates(const ChannelMap& map) {
  return std::ranges::any_of(map.terms, [](ChannelTerm term) { return std::fabs(term.scale) < 1; });
}

// Whether f(map(x)) = map(f(x)) for the node's first input, apart from where the channels go.
bool commutes(Node node, const ChannelMap& map) {
  if (is_view(node)) return true;
  if (map.shifts() || node.outputs().size() != 1) return false;
  if (only_moves_first_input(node) || node.is(Op::Neg)) return is_float(node.output().element_type());
  const bool is_positive = std::ranges::all_of(map.terms, [](ChannelTerm term) { return term.scale > 0; });
  return has_trait(node.op(), is_positive ? kCarriesScale | kCarriesPositiveScale : kCarriesScale) &&
         has_headroom(node, map);
}

// Gives the map that does the same on the other side of the node: at its first input if upwards, else at its result.
std::optional<ChannelMap> across(Node node, const ChannelMap& map, bool upwards) {
  if (!commutes(node, map)) return std::nullopt;
  if (map.is_uniform() || has_trait(node.op(), kPointwise)) return map;
  if (has_trait(node.op(), kReshapes))
    return upwards ? reshaped(map, node.output(), node.input(0)) : reshaped(map, node.input(0), node.output());
  const auto axis = upwards ? axis_before(node, map.axis) : axis_after(node, map.axis);
  return axis ? std::optional(ChannelMap{*axis, map.terms}) : std::nullopt;
}

bool add_absorber(Route& route, const Layer& layer, const ChannelMap& map, bool is_after) {
  route.absorbers.push_back({layer, map, is_after});
  int64_t bytes = 0;
  for (const Route::Absorber& absorber : route.absorbers) {
    if (absorber.map.scales()) bytes += absorber.layer.weights().constant().byte_size();
  }
  return bytes <= kMostBytesPerNode && (!map.scales() || is_cheap_to_change(layer.weights()));
}

Tensor operand_of(Node step) {
  const Value constant = step.input(constant_slot(step));
  return affine_input(step) && is_cheap_to_change(constant) ? coefficients_of(constant) : Tensor();
}

bool set_operand(Route& route, Node step, const Tensor& coefficients) {
  if (coefficients) route.operands.push_back({step, coefficients});
  return static_cast<bool>(coefficients);
}

// Lets a Mul or Div by a constant take the scale.
bool merge_into_factor(Route& route, Node step, const ChannelMap& map) {
  if ((!step.is(Op::Mul) && !step.is(Op::Div)) || map.shifts() || is_gelu_half(step)) return false;
  const Tensor operand = operand_of(step);
  if (!operand) return false;
  return set_operand(route, step,
                     compute(step.is(Op::Mul) ? Binary::Mul : Binary::Div, operand, map.coefficients().scale));
}

// A search from readers to producers. A value can change only once all of its readers have asked for the same change,
// so the latest node goes first. Where a node has a choice of operands, the search is copied to try each.
class BackwardSearch {
 public:
  BackwardSearch(Route route, Graph graph, int& visits_left)
      : route_(std::move(route)), graph_(graph), visits_left_(&visits_left) {}

  // Asks, for this many of its readers, that the value be mapped.
  bool demand(Value value, const ChannelMap& map, size_t readers = 1) {
    if (!map.scales() && !map.shifts()) return true;
    const Node producer = value.producer();
    const bool is_computed_here = producer && producer->graph == graph_ && !value.is_constant();
    if (!is_computed_here || value->uses.size() > kMostReaders || !spans(value, map)) return false;
    const auto found = std::ranges::find(demands_, value, &Demand::value);
    if (found == demands_.end()) {
      demands_.push_back({value, map, readers});
      return true;
    }
    found->readers += readers;
    return found->map == map;
  }

  std::optional<Route> finish() {
    if (demands_.empty()) return route_;
    const auto position = [](const Demand& next) { return next.value.producer()->position; };
    const Node node = std::ranges::max_element(demands_, {}, position)->value.producer();
    if (--*visits_left_ < 0 || std::ranges::count(route_.nodes, node) > 0) return std::nullopt;
    route_.nodes.push_back(node);
    std::vector<ChannelMap> maps(node.outputs().size());
    for (const Demand& next : demands_) {
      if (next.value.producer() != node) continue;
      if (next.readers != reader_count(next.value)) return std::nullopt;
      maps[next.value->index] = next.map;
    }
    std::erase_if(demands_, [&](const Demand& next) { return next.value.producer() == node; });
    if (node.is(Op::Split)) return pass_split(node, maps) ? finish() : std::nullopt;
    if (maps.size() != 1) return std::nullopt;
    for (const size_t choice : {0U, 1U}) {
      BackwardSearch branch = *this;
      if (auto route = branch.pass(node, maps[0], choice) ? branch.finish() : std::nullopt) return route;
    }
    return std::nullopt;
  }

 private:
  struct Demand {
    Value value;
    ChannelMap map;
    size_t readers;
  };

  static size_t reader_count(Value value) {
    return value->uses.size() - std::ranges::count_if(value->uses, reads_only_shape, &Use::node);
  }

  bool pass(Node node, const ChannelMap& map, size_t choice) {
    if (const auto layer = layer_of(node))
      return choice == 0 && layer->accepts_after(map) && add_absorber(route_, *layer, map, true);
    if (is_shift(node)) return affine_input(node) ? choice == 0 && pass_shift(node, map) : pass_sum(node, map, choice);
    if (node.is(Op::Mul) || node.is(Op::Div) || node.is(Op::MatMul)) return pass_product(node, map, choice);
    if (choice == 1) return pass_piece(node, map);
    if (node.is(Op::Concat)) return pass_concat(node, map);
    const auto moved = across(node, map, true);
    const bool keeps_all = is_view(node) || node.is(Op::Neg) || node.is(Op::Expand) || node.is(Op::Tile);
    route_.enlarges |= !keeps_all && amplifies(map);
    return moved && demand(node.input(0), *moved);
  }

  // (x + c) * a + b = x * a + (c * a + b)
  bool pass_shift(Node node, const ChannelMap& map) {
    const auto [scale, shift] = map.coefficients();
    const bool is_subtracted = node.is(Op::Sub) && constant_slot(node) == 1;
    const Tensor operand = operand_of(node);
    const ElementType type = node.output().element_type();
    if (is_large_shift(operand, type) || magnifies_shift(operand, scale, type)) return false;
    Tensor result = compute(Binary::Mul, operand, scale);
    if (map.shifts()) result = is_subtracted ? Tensor() : add_shifts(result, shift, type);
    // Where x cancels a large c, the rounding of the new constant is all that is left.
    if (map.shifts() && may_cancel(largest_of(result), type) && !is_exact_in(result, type)) return false;
    return set_operand(route_, node, result) && demand(affine_input(node), map.without_shift());
  }

  // Both operands take the scale, and one of them the shift.
  bool pass_sum(Node node, const ChannelMap& map, size_t choice) {
    if (choice == 1 && (!map.shifts() || node.is(Op::Sub))) return false;
    route_.enlarges |= amplifies(map);
    return has_headroom(node, map) && demand(node.input(choice), map) &&
           demand(node.input(1 - choice), map.without_shift());
  }

  bool pass_product(Node node, const ChannelMap& map, size_t choice) {
    if (map.shifts() || !has_headroom(node, map)) return false;
    const bool is_by_constant = !node.is(Op::MatMul) && affine_input(node);
    if (is_by_constant && choice == 0) return merge_into_factor(route_, node, map);
    route_.enlarges |= amplifies(map);
    if (is_by_constant) return demand(affine_input(node), map);
    if ((node.is(Op::MatMul) && !map.is_uniform()) || (node.is(Op::Div) && choice == 1)) return false;
    return demand(node.input(choice), map);
  }

  bool pass_concat(Node node, const ChannelMap& map) {
    const auto axis = axis_of(node);
    if (!axis || node.inputs().size() > kMostReaders) return false;
    if (map.axis != *axis - node.input(0).rank())
      return std::ranges::all_of(node.inputs(), [&](Value part) { return demand(part, map); });
    auto first = map.terms.begin();
    for (const Value part : node.inputs()) {
      const int64_t length = part.dim(*axis).constant().value_or(0);
      if (length < 1 || length > map.terms.end() - first) return false;
      const ChannelMap own = ChannelMap::along(map.axis, {first, first + length});
      if (!demand(part, own)) return false;
      first += length;
    }
    return true;
  }

  bool pass_split(Node node, const std::vector<ChannelMap>& maps) {
    const Value data = node.input(0);
    if (maps[0].is_uniform() && std::ranges::count(maps, maps[0]) == std::ssize(maps)) return demand(data, maps[0]);
    const auto axis = axis_of(node);
    if (!axis || data.dim(*axis).constant().value_or(kInt64Max) > kMostChannels) return false;
    std::vector<ChannelTerm> terms;
    for (size_t index = 0; index < maps.size(); ++index) {
      const int64_t length = node.output(index).dim(*axis).constant().value_or(-1);
      if (length < 0 || length > kMostChannels || !maps[index].fits(*axis - data.rank(), length)) return false;
      for (int64_t channel = 0; channel < length; ++channel) terms.push_back(maps[index].at(channel));
    }
    return demand(data, ChannelMap::along(*axis - data.rank(), std::move(terms)));
  }

  // Only a piece of the data changes, which its other readers must not touch.
  bool pass_piece(Node node, const ChannelMap& map) {
    const Value data = node.input(0);
    const auto piece = map.is_uniform() ? piece_of(node.output()) : std::nullopt;
    if (!piece || piece->whole != data || data->uses.size() > kMostReaders) return false;
    const int64_t size = data.dim(piece->axis).constant().value_or(kInt64Max);
    const int64_t begin = piece->begin.constant().value_or(-1), end = piece->end.constant().value_or(-1);
    if (size > kMostChannels || begin < 0 || end <= begin || end > size) return false;
    const auto is_apart = [&](const Use& use) {
      if (use.node == node || reads_only_shape(use.node)) return true;
      const auto other = use.node.outputs().size() == 1 ? piece_of(use.node.output()) : std::nullopt;
      const bool is_along_same_axis = other && other->whole == data && other->axis == piece->axis;
      if (!is_along_same_axis || std::ranges::count(route_.nodes, use.node) > 0) return false;
      return provably_at_least(other->begin, end) || provably_at_least(begin, other->end);
    };
    if (!std::ranges::all_of(data->uses, is_apart)) return false;
    std::vector<ChannelTerm> terms(size);
    std::fill(terms.begin() + begin, terms.begin() + end, map.at(0));
    return demand(data, ChannelMap::along(piece->axis - data.rank(), std::move(terms)), reader_count(data));
  }

  Route route_;
  std::vector<Demand> demands_;
  Graph graph_;
  int* visits_left_;
};

// A search from a value to its readers, each of which must make up for the map that the value no longer gets.
class ForwardSearch {
 public:
  explicit ForwardSearch(Node step) : route_{.nodes = {step}}, graph_(step->graph) {}

  const Route& route() const { return route_; }

  bool leave_to_readers(Value value, const ChannelMap& map) {
    if (!value || value->uses.size() > kMostReaders) return false;
    return std::ranges::all_of(value->uses,
                               [&](const Use& use) { return reads_only_shape(use.node) || pass(use, map); });
  }

 private:
  bool pass(const Use& use, const ChannelMap& map) {
    const Node node = use.node;
    // Where two paths meet, as in x * x, the scale would count twice.
    if (--visits_left_ < 0 || node->graph != graph_ || std::ranges::count(route_.nodes, node) > 0) return false;
    route_.nodes.push_back(node);
    if (const auto layer = layer_of(node))
      return use.slot == 1 - layer->weight_slot && layer->accepts_before(map) &&
             add_absorber(route_, *layer, map, false);
    if (!is_view(node) && (map.shifts() || !has_headroom(node, map))) return false;
    if (is_shift(node)) return pass_shift(node, map);
    if (node.is(Op::MatMul)) return map.is_uniform() && pass_to_other_operand(node.input(1 - use.slot), map);
    const bool is_product = node.is(Op::Mul) && !affine_input(node);
    route_.enlarges |= (is_product || node.is(Op::ReduceSum)) && attenuates(map);
    if (is_product) return leave_to_readers(node.output(), map);
    if (node.is(Op::Mul) || node.is(Op::Div)) return merge_into_factor(route_, node, map);
    const auto moved = use.slot == 0 ? across(node, map, false) : std::nullopt;
    return moved && leave_to_readers(node.output(), *moved);
  }

  // x * a + c = (x + c / a) * a
  bool pass_shift(Node node, const ChannelMap& map) {
    const Tensor operand = operand_of(node);
    return !may_cancel(largest_of(operand) * gain_after(node.output()), node.output().element_type()) &&
           set_operand(route_, node, compute(Binary::Div, operand, map.coefficients().scale)) &&
           leave_to_readers(node.output(), map);
  }

  bool pass_to_other_operand(Value other, const ChannelMap& map) {
    route_.enlarges |= amplifies(map);
    BackwardSearch backward(route_, graph_, visits_left_);
    const auto route = backward.demand(other, map) ? backward.finish() : std::nullopt;
    if (route) route_ = *route;
    return route.has_value();
  }

  Route route_;
  Graph graph_;
  int visits_left_ = kMostVisits;
};

}  // namespace

std::optional<Route> route_upwards(Node step, const ChannelMap& map) {
  int visits_left = kMostVisits;
  BackwardSearch backward({.nodes = {step}}, step->graph, visits_left);
  return backward.demand(affine_input(step), map) ? backward.finish() : std::nullopt;
}

std::optional<Route> route_downwards(Node step, const ChannelMap& map) {
  ForwardSearch forward(step);
  return forward.leave_to_readers(step.output(), map) ? std::optional(forward.route()) : std::nullopt;
}

Outcome move_along(Rewriter& rw, Node step, const Route& route) {
  if (route.enlarges && rw.spares_next_tool())
    return rw.decline("values on the way would grow, and might overflow in float16");
  for (const auto& [layer, map, is_after] : route.absorbers) {
    const std::string_view harm = harm_of_gain(rw, layer, map, is_after ? Channels::Outputs : Channels::Inputs);
    if (!harm.empty()) return rw.decline(harm);
  }
  for (const Node node : route.nodes) rw.draft(node);
  rw.draft(step).stand_in = affine_input(step);
  for (const auto& [node, coefficients] : route.operands) {
    const auto store = is_shift(node) ? store_shift : store_factor;
    if (!rw.draft(node).set_input(constant_slot(node), store(rw, coefficients, node.output().element_type())))
      return rw.decline(kOutOfRange);
  }
  for (const auto& [layer, map, is_after] : route.absorbers) {
    if (is_after && layer.has_bias_magnified_by(step, map)) return rw.decline(kMayCancel);
    if (!(is_after ? layer.absorb_after(rw, map) : layer.absorb_before(rw, map))) return rw.decline(kOutOfRange);
  }
  return rw.commit();
}

}  // namespace onnxtrim
