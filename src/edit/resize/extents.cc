// The change infers the graph again at the new sizes, node by node, and mends each node's constants before it is
// inferred. What the exporter computes from shapes follows by itself. axis_history.cc traces an example.
#include "edit/resize/extents.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <ranges>
#include <set>
#include <unordered_set>

#include "analysis/repetition.h"
#include "edit/interface/declared.h"
#include "edit/resize/axis_history.h"
#include "edit/resize/decided_if.h"
#include "edit/resize/dynamic_dims.h"
#include "edit/resize/resizing.h"
#include "edit/resize/size_builder.h"
#include "edit/resize/stale_constants.h"
#include "edit/resize/stale_windows.h"
#include "infer/misfit.h"
#include "ir/cloner.h"
#include "ops/axes.h"
#include "ops/contents.h"
#include "ops/operands.h"

namespace onnxtrim {
namespace {

using Changes = std::vector<DimChange>;
using OutputFactors = std::vector<std::vector<Factors>>;  // It is indexed by output, then by axis.

constexpr int64_t kLongestStride = 128;

class ExtentChange {
 public:
  ExtentChange(Model& model, const Changes& changes, Analysis& analysis)
      : model_(model), analysis_(analysis), misfits_(model), history_(changes, analysis) {}

  int64_t run() {
    for (const Node node : model_.graph.nodes()) visit(node);
    refuse_stale_constants(model_.graph, history_, fitted_);
    return std::ssize(mended_);
  }

 private:
  [[noreturn]] static void refuse_operand(Node node, Value operand) {
    refuse_extent(node, fmt::format("reads '{}', which holds values for the old size", operand->name));
  }

  SizeBuilder mend(Node node) {
    mended_.insert(node->id);
    return {model_, node, &analysis_};
  }

  // The product of the new sizes. A dynamic one is measured on an earlier value that has it.
  Value new_size(Node node, const Factors& factors) {
    SizeBuilder build = mend(node);
    Value size = build.size(1);
    for (const Factor& factor : factors) {
      const auto source = history_.axis_of_size(factor.to, node);
      if (!source && !factor.to.is_constant())
        refuse_extent(node, "has a fixed size whose new value cannot be inferred");
      size = build.times(size, source ? build.measure(source->value, source->axis) : build.size(factor.to.offset()));
    }
    return size;
  }

  void set_entry(Node node, size_t slot, int64_t index, Dim size) {
    set_entry(node, slot, index, Factors{{.to = size}});
  }

  void set_entry(Node node, size_t slot, int64_t index, const Factors& size) {
    const Value old_list = node.input(slot);
    mend(node).set_entry(slot, index, new_size(node, size));
    history_.replace_list(old_list, node.input(slot));
  }

  void visit(Node node) {
    const std::vector<Value> reads = values_read_by(node);
    if (std::ranges::none_of(reads, [&](Value value) { return history_.is_affected(value); })) return;
    if (const auto inlined = inline_if_decided(model_, node)) {
      for (const Node inner : *inlined) visit(inner);
      return;
    }
    if (node.is(Op::If)) {
      visit_branches(node);
    } else if (!node.subgraphs().empty()) {
      refuse_extent(node, "has a body whose sizes are not re-derived");
    }
    OutputFactors factors = mend_operands(node);
    const std::optional<AxisLabels> labels = node.inputs().size() > 1 ? axis_labels(node) : std::nullopt;
    if (labels) fit_repeating_operands(node, *labels);

    for (const Value output : node.outputs()) {
      if (output) history_.retire(output);
    }
    analysis_.update(node);
    if (misfits_.is_misfit(node)) refuse_extent(node, "does not fit the new size");
    for (const Value output : node.outputs()) {
      if (output.rank() >= 0 && history_.old_rank(output) >= 0 && output.rank() != history_.old_rank(output))
        refuse_extent(node, "would give a result of another rank");
    }
    refuse_stale_ties(node);
    if (!labels) refuse_opaque(node);
    history_.follow(node, std::move(factors));
  }

  void visit_branches(Node node) {
    const std::vector<Graph> branches = node.subgraphs();
    for (const Graph branch : branches) {
      for (const Node inner : branch.nodes()) visit(inner);
    }
    for (size_t index = 0; index < node.outputs().size(); ++index) {
      const auto follows = [&](Graph branch) { return history_.is_resized(branch->results.input(index)); };
      if (std::ranges::any_of(branches, follows) && !std::ranges::all_of(branches, follows))
        refuse_extent(node, "has a branch whose result keeps the old size");
    }
  }

  // Weights may have the right number of rows and still be for the old layout, as when height and width are swapped.
  void refuse_stale_ties(Node node) const {
    for (const auto& [data, partner, kind] : tied_axes(node)) {
      for (const auto& [changed, other] : {std::pair(data, partner), std::pair(partner, data)}) {
        if (!history_.is_resized(changed.value, changed.axis) || history_.is_resized(other.value, other.axis)) continue;
        const bool stretches = kind != TieKind::Equal && other.size() == 1 && !node.is(Op::Conv);
        if (!stretches) refuse_operand(node, other.value);
      }
    }
  }

  // Nothing tells how such an operator pairs its operands' axes, so any axis of an old size may be stale.
  void refuse_opaque(Node node) const {
    const bool is_opaque = node.is(Op::Unknown) || node.is(Op::Rare) || node.is(Op::SplitToSequence);
    const auto is_resized = [&](Value input) { return input.rank() >= 0 && history_.is_resized(input); };
    if (!is_opaque || std::ranges::none_of(node.inputs(), is_resized)) return;
    if (node.output().rank() < 0) refuse_extent(node, "is not known to work at another size");
    for (const Value input : node.inputs()) {
      if (!input.is_constant() || history_.is_affected(input)) continue;
      const auto is_old_size = [&](int64_t size) { return size > 1 && history_.old_sizes().contains(size); };
      const Ints entries = constant_ints(input, kMostElements).value_or(Ints());
      if (std::ranges::any_of(input.constant().dims(), is_old_size) || std::ranges::any_of(entries, is_old_size))
        refuse_operand(node, input);
    }
  }

  // Returns the factors of the results, where mending has worked them out.
  OutputFactors mend_operands(Node node) {
    const Value data = node.input(0);
    if (node.is(Op::Resize)) mend_resize(node);
    if (!history_.is_resized(data)) return {};
    if ((node.is(Op::AveragePool) || node.is(Op::MaxPool)) && mend_global_pool(node)) return {};
    refuse_stale_window(node, history_);
    switch (node.op()) {
      case Op::Reshape: return {mend_reshape(node)};
      case Op::Flatten: {
        const int64_t axis = axis_of(node).value_or(0);
        const Factors rows = history_.factors_between(data, 0, axis);
        return {std::vector{rows, history_.factors_between(data, axis, data.rank())}};
      }
      case Op::Split: return mend_split(node);
      case Op::Expand: mend_expand(node); break;
      case Op::Slice: mend_slice(node); break;
      default: break;
    }
    return {};
  }

  std::vector<Factors> mend_reshape(Node node) {
    const Value data = node.input(0), list = node.input(1), result = node.output();
    const auto entries = known_elements(list);
    if (!entries || std::ssize(*entries) != result.rank()) refuse_extent(node, "has a target that cannot be inferred");
    std::vector<TargetAxis> target;
    std::vector<std::optional<int64_t>> baked;
    for (int64_t axis = 0; axis < result.rank(); ++axis) {
      const bool copies = (*entries)[axis] == 0 && node.int_attribute("allowzero", 0) == 0;
      const std::optional<int64_t> entry = baked.emplace_back(history_.baked_entry(list, axis));
      const bool may_be_stale = entry > 1 && history_.old_sizes().contains(*entry);
      target.push_back({result.dim(axis), copies ? data.dim(axis) : (*entries)[axis], may_be_stale});
    }
    auto factors = data.rank() >= 0 ? regroup(history_.factors_between(data, 0, data.rank()), target) : std::nullopt;
    if (!factors) {
      if (std::ranges::none_of(baked, [](std::optional<int64_t> entry) { return entry > 1; })) return {};
      refuse_extent(node, "splits the changed size in a way that does not tell which part should change");
    }
    // A computed size is the model's own word.
    for (size_t axis = 0; axis < target.size(); ++axis) {
      const Factor size = product((*factors)[axis]);
      const Dim stated = target[axis].stated;
      if (baked[axis] || provably_equal(stated, size.to)) continue;
      if (provably_different(stated, size.to)) return {};
      if (!size.from.is_constant()) continue;
      // A dynamic size may or may not be the one that was dealt to it, so nothing follows for the fixed ones.
      if (std::ranges::any_of(target, &TargetAxis::may_be_stale))
        refuse_extent(node, "has an old size beside a computed one that cannot be followed");
      return {};
    }
    for (int64_t axis = 0; axis < result.rank(); ++axis) {
      const Dim size = product((*factors)[axis]).to;
      if (baked[axis] >= 0 && !provably_equal(target[axis].stated, size)) set_entry(node, 1, axis, (*factors)[axis]);
    }
    return std::move(*factors);
  }

  void mend_expand(Node node) {
    const Value data = node.input(0);
    const int64_t length = node.input(1).dim(0).constant().value_or(0);
    for (int64_t index = std::max<int64_t>(length - data.rank(), 0); index < length; ++index) {
      const Factor size = history_.size_of(data, index - length + data.rank());
      const auto entry = history_.baked_entry(node.input(1), index);
      if (size.is_changed() && entry > 1 && size.from == *entry) set_entry(node, 1, index, Dim(1));
    }
  }

  // A fixed size is taken for that of an earlier feature map, if one had it at the same axis and from the same source.
  void mend_resize(Node node) {
    const Value data = node.input(0);
    const auto axes = normalize_axes(node.ints_attribute("axes", first_axes(data.rank())), data.rank());
    if (!axes && history_.baked_entry(node.input(3), 0))
      refuse_extent(node, "has fixed sizes and an input of unknown rank");
    for (int64_t index = 0; axes && index < std::ssize(*axes); ++index) {
      const int64_t axis = (*axes)[index];
      const auto entry = history_.baked_entry(node.input(3), index);
      if (!entry) continue;
      const Factor own = history_.size_of(data, axis);
      if (own.from == *entry && !own.is_changed()) continue;
      const Shape sizes = history_.new_sizes_of(data.rank(), axis, *entry, own.sources);
      if (sizes.empty() && !own.is_changed()) continue;
      if (sizes.size() != 1 || !is_sure_resize(node, own, {*entry, sizes[0]}))
        refuse_extent(node, fmt::format("resizes to {}, which may or may not follow from the old size", *entry));
      if (sizes[0] != *entry) set_entry(node, 3, index, sizes[0]);
    }
  }

  // The size may also have been a multiple of the node's own input, or a fixed one that its input happened to have.
  // Joining the result with another feature map rules both out.
  bool is_sure_resize(Node node, const Factor& own, const Factor& wanted) const {
    const auto joins = [&](const Use& use) {
      const auto is_other_map = [&](Value input) {
        return input != node.output() && input.rank() == node.output().rank() && !input.is_constant();
      };
      const bool combines = use.node.is(Op::Concat) || has_trait(use.node.op(), kBroadcasts);
      return combines && std::ranges::any_of(use.node.inputs(), is_other_map);
    };
    if (std::ranges::any_of(node.output()->uses, joins)) return true;
    if (own.from == wanted.from) {
      const auto keeps = [&](int64_t axis) {
        return history_.size_of(node.input(0), axis).from == node.output().dim(axis);
      };
      return !std::ranges::all_of(first_axes(node.input(0).rank()), keeps);
    }
    const bool is_multiple = exact_div(wanted.from, own.from) && own.from != 1;
    return !is_multiple || own.to * wanted.from == wanted.to * own.from;
  }

  void mend_slice(Node node) {
    const auto ranges = slice_ranges(node);
    if (!ranges) refuse_extent(node, "has a range that cannot be inferred");
    for (int64_t index = 0; index < std::ssize(*ranges); ++index) {
      const SliceRange& range = (*ranges)[index];
      const Factor size = history_.size_of(node.input(0), range.axis);
      if (!size.is_changed() || !size.from.is_constant()) continue;
      mend_bound(node, 1, index, range.start, size);
      mend_bound(node, 2, index, range.end, size);
    }
  }

  void mend_bound(Node slice, size_t slot, int64_t index, Dim written, const Factor& size) {
    const bool has_lists = slice.opset() >= list_input_since(Op::Slice);
    const auto bound = has_lists ? history_.baked_entry(slice.input(slot), index) : written.constant();
    const int64_t old_size = size.from.offset();
    if (!bound || *bound > old_size || *bound < -old_size) return;
    if (*bound == 0 || is_steady_index(*bound, old_size, history_)) return;
    if (slot != 2 || bound != old_size) {
      refuse_extent(slice,
                    fmt::format("cuts at {} of {}, which may or may not follow from the old size", *bound, old_size));
    }
    const int64_t end = size.to.constant().value_or(kLargestDim);
    if (has_lists) return set_entry(slice, slot, index, Dim(end));
    Ints ends = slice.ints_attribute("ends");
    ends[index] = end;
    mend(slice);
    set_attribute(slice, {"ends", ends});
  }

  // Sizes that no longer add up are refused when the node is inferred.
  OutputFactors mend_split(Node node) {
    const auto axis = axis_of(node);
    const auto sizes = history_.is_affected(node.input(1)) ? std::nullopt : listed_ints(node);
    if (!axis || !history_.is_resized(node.input(0), *axis)) return {};
    if (const Node concat = concat_undone_by(node, *axis)) {
      OutputFactors factors(node.outputs().size(), std::vector<Factors>(*axis + 1));
      Shape parts;
      for (size_t index = 0; index < factors.size(); ++index) {
        factors[index][*axis] = history_.factors_of(concat.input(index), *axis_of(concat));
        parts.push_back(product(factors[index][*axis]).to);
      }
      // Sizes that the model computes stay as they are, and need not be the Concat's.
      if (!sizes) return known_elements(node.input(1)) == parts ? factors : OutputFactors();
      set_split_sizes(node, parts);
      return factors;
    }
    if (!sizes || sizes->empty()) return {};
    const bool is_even = std::ranges::count(*sizes, sizes->front()) == std::ssize(*sizes);
    const Factor size = history_.size_of(node.input(0), *axis);
    if (is_even && sizes->front() == 1) refuse_extent(node, "has a result for each index of the old size");
    if (is_even && exact_div(size.to, std::ssize(*sizes))) {
      mend(node);
      split_evenly(node);
    } else if (size.from == size.to) {
      refuse_extent(node, "has sizes for the old layout");
    } else if (!size.to.is_constant()) {
      refuse_extent(node, "has sizes that add up to the old size only");
    }
    return {};
  }

  // The Concat that made this axis, if the Split had the sizes of its parts and their new ones are known.
  Node concat_undone_by(Node split, int64_t axis) const {
    const Factors factors = history_.factors_of(split.input(0), axis);
    const Node concat = factors.size() == 1 ? factors[0].concat : Node();
    if (!concat || concat.inputs().size() != split.outputs().size()) return {};
    for (size_t index = 0; index < concat.inputs().size(); ++index) {
      const Factor part = history_.size_of(concat.input(index), *axis_of(concat));
      if (!part.to.is_known() || part.from != split.output(index).dim(axis)) return {};
    }
    return concat;
  }

  void set_split_sizes(Node split, const Shape& sizes) {
    SizeBuilder build = mend(split);
    if (split.opset() < list_input_since(Op::Split)) {
      const auto numbers = constants_of(sizes);
      if (!numbers)
        refuse_extent(split, fmt::format("takes dynamic sizes only from opset {} on", list_input_since(Op::Split)));
      return set_attribute(split, {"split", *numbers});
    }
    Values parts;
    for (const Dim size : sizes) parts.push_back(new_size(split, {{.to = size}}));
    split_evenly(split);
    std::erase_if(split->attributes, [](const Attribute& attribute) { return attribute.name == "num_outputs"; });
    Model::set_inputs(split, std::array{split.input(0), build.join(parts)});
  }

  bool covers_dynamic_map(Node pool, const Ints& kernel) const {
    bool is_dynamic = false;
    for (int64_t axis = 0; axis < std::ssize(kernel); ++axis) {
      const Factor size = history_.size_of(pool.input(0), axis + 2);
      if (size.from != kernel[axis]) return false;
      is_dynamic |= !size.to.is_constant();
    }
    return is_dynamic && pool.outputs().size() == 1;
  }

  // Exporters write a global pool as one whose window is the whole input. True if the node is such a pool.
  bool mend_global_pool(Node node) {
    auto window = window_of(node);
    if (!window || window->pads_by_input_size() || std::ranges::any_of(window->pads, std::identity())) return false;
    const int64_t largest = std::ranges::max(window->kernel);
    if (largest > kLargestOrdinaryWindow && covers_dynamic_map(node, window->kernel)) {
      mend(node);
      become(node, node.is(Op::MaxPool) ? Op::GlobalMaxPool : Op::GlobalAveragePool, {node.input(0)});
      return true;
    }
    for (size_t axis = 0; axis < window->kernel.size(); ++axis) {
      const Factor size = history_.size_of(node.input(0), static_cast<int64_t>(axis) + 2);
      int64_t& kernel = window->kernel[axis];
      // A strip pool leaves the other axis alone.
      const bool is_left_alone = kernel == 1 && window->strides[axis] == 1 && size.from != 1;
      if (!size.is_changed() || is_left_alone) continue;
      if (size.from != kernel || !size.to.is_constant()) return false;
      kernel = size.to.offset();
    }
    if (largest <= kLargestOrdinaryWindow || window->kernel == node.ints_attribute("kernel_shape")) return false;
    mend(node);
    set_attribute(node, {"kernel_shape", window->kernel});
    return true;
  }

  // An operand that kept the old size of an axis follows its partners, if it only repeats along it.
  void fit_repeating_operands(Node node, const AxisLabels& labels) {
    std::map<int64_t, Factor> followed;
    // NOLINTNEXTLINE(performance-unnecessary-copy-initialization): the loop below replaces some.
    const std::vector<Value> inputs = node.inputs();
    for (size_t slot = 0; slot < inputs.size(); ++slot) {
      for (int64_t axis = 0; axis < inputs[slot].rank(); ++axis) {
        const Factor size = history_.size_of(inputs[slot], axis);
        if (!size.to.is_constant() && !size.from.is_constant()) continue;
        if (size.is_changed()) followed[labels.label_of(slot, axis)] = size;
        if (size.sources != 0) followed.emplace(labels.label_of(slot, axis), size);
      }
    }
    for (size_t slot = 0; slot < inputs.size(); ++slot) {
      for (const auto& [label, wanted] : followed) {
        const auto axis = inputs[slot] ? labels.input_axis(slot, label) : std::nullopt;
        if (axis) fit_partner(node, slot, {inputs[slot], *axis}, wanted, labels.broadcasts(slot));
      }
    }
  }

  void fit_partner(Node node, size_t slot, const OperandAxis& partner, const Factor& wanted, bool broadcasts) {
    const auto [input, axis] = partner;
    if (history_.is_resized(input, axis) || partner.size() != wanted.from) return;
    if (wanted.from == 1 && broadcasts) return;
    // A stride may round both sizes to one count. A stored grid may still be scaled by the old size.
    if (!wanted.is_changed() && history_.is_affected(input)) return;
    if (!repeats_along(input, axis)) refuse_operand(node, input);
    fitted_.insert(node->id);
    if (wanted.from == wanted.to) return;
    SizeBuilder build = mend(node);
    Value fitted = build.narrow(node.input(slot), axis);
    if (!broadcasts) fitted = build.widen(fitted, input.rank(), axis, new_size(node, {wanted}));
    history_.replace_partner(node.input(slot), fitted, axis, broadcasts ? Factor() : wanted);
    Model::set_input(node, slot, fitted);
  }

  Model& model_;
  Analysis& analysis_;
  MisfitFinder misfits_;  // It has to see the old sizes, so it comes before the history.
  AxisHistory history_;
  std::unordered_set<uint32_t> mended_, fitted_;
};

int64_t rederive(Model& model, const Changes& changes, const Options& options) {
  Schemas schemas(model);
  Analysis analysis(model, schemas, options);
  for (const DimChange& change : changes) {
    if (change.input.shape() == nullptr) throw ExtentRefusal("the input has more elements than a tensor can");
  }
  forget_declared_sizes(model);
  return ExtentChange(model, changes, analysis).run();
}

// The copy shares the weights. The changes are made to speak of its inputs.
Model copy_graph(const Model& model, Changes& changes) {
  Model copy;
  copy.opsets = model.opsets;
  copy.graph = copy.add_root_graph(model.graph->opset);
  Cloner cloner(copy);
  for (const Value input : model.graph->inputs) {
    const Value own = copy.add_input(copy.graph, input->name);
    own->declared = input->declared;
    cloner.bind(input, own);
    for (DimChange& change : changes) {
      if (change.input == input) change.input = own;
    }
  }
  const std::vector<Value> outputs = cloner.copy(model.graph, copy.graph->results);
  for (size_t slot = 0; slot < outputs.size(); ++slot)
    Model::add_graph_output(copy.graph, outputs[slot], model.graph->output_info[slot]);
  return copy;
}

bool can_rederive(const Model& model, Changes changes, const Options& options) {
  std::erase_if(changes, [](const DimChange& change) { return change.from == change.to; });
  Model copy = copy_graph(model, changes);
  try {
    rederive(copy, changes, options);
    return true;
  } catch (const ExtentRefusal&) {
    return false;
  }
}

// Sizes that differ from the old ones by a multiple of the model's strides are the likeliest to work.
std::string nearest_extents(const Model& model, const Changes& wanted, bool upwards, const Options& options) {
  std::set<Ints> tried;
  for (int64_t stride = 2; stride <= kLongestStride; stride *= 2) {
    Changes changes = wanted;
    Ints sizes;
    for (DimChange& change : changes) {
      const int64_t excess = floor_mod(change.to - change.from, stride).offset();
      change.to += upwards && excess > 0 ? stride - excess : -excess;
      sizes.push_back(change.to);
    }
    const bool is_wanted = std::ranges::equal(changes, wanted, {}, &DimChange::to, &DimChange::to);
    const bool is_old = std::ranges::equal(changes, wanted, {}, &DimChange::to, &DimChange::from);
    if (is_old || std::ranges::min(sizes) < 1 || std::ranges::max(sizes) > kLargestDim) break;
    if (!is_wanted && tried.insert(sizes).second && can_rederive(model, changes, options))
      return fmt::format("{}", fmt::join(sizes, " x "));
  }
  return {};
}

// Pads and scales that hold at any multiple of the model's strides need not hold in between.
std::string dynamic_multiples(const Model& model, Changes changes, const Options& options) {
  for (int64_t step = 2; step <= kLongestStride; step *= 2) {
    std::vector<std::string> names;
    for (DimChange& change : changes) {
      if (change.to >= 0) continue;
      if (change.from % step != 0) return {};
      change.step = std::max(change.step, step);
      if (std::ranges::count(names, declared_name(change)) == 0) names.push_back(declared_name(change));
    }
    if (can_rederive(model, changes, options)) return fmt::format("{}", fmt::join(names, " x "));
  }
  return {};
}

}  // namespace

int64_t change_extents(Model& model, const Changes& changes, const Options& options) {
  Changes of_spare = changes;
  const Model spare = copy_graph(model, of_spare);
  try {
    return rederive(model, changes, options);
  } catch (const ExtentRefusal& refusal) {
    const auto dynamic = std::ranges::find_if(changes, [](const DimChange& change) { return change.to < 0; });
    const bool is_fixed = dynamic == changes.end();
    std::vector<std::string> nearest = is_fixed ? std::vector{nearest_extents(spare, of_spare, false, options),
                                                              nearest_extents(spare, of_spare, true, options)}
                                                : std::vector{dynamic_multiples(spare, of_spare, options)};
    std::erase(nearest, "");
    std::string reason = refusal.what();
    if (!nearest.empty()) reason += fmt::format(". It can change to {}", fmt::join(nearest, " or "));
    refuse_change(is_fixed ? changes[0] : *dynamic, reason, options);
  }
}

}  // namespace onnxtrim
