#include "check/layer_pairing.h"

#include <algorithm>
#include <array>
#include <string>

#include "check/data_flow.h"
#include "check/tensor_error.h"

namespace onnxtrim {
namespace {

// Fusions and lowerings add or remove a few products.
constexpr int64_t kDepthSlack = 3;
constexpr size_t kMostCandidatesAtOneDepth = 128;
// Below the first error, tensors are surely the same. Above the second, their elements tell nothing.
constexpr double kCloseFit = 0.1, kNoFit = 0.5;
// A misfit is a relative error that is weighted by how little else speaks for a pair.
constexpr double kLeastError = 1e-7, kNameWeight = 4, kNoMisfit = 10;

// It goes by name, since quantizers and optimisers have such operators in domains of their own.
int64_t products_in(Node node) {
  if (!node) return 0;
  const auto is_named = [&](std::string_view part) { return node.op_type().find(part) != std::string_view::npos; };
  constexpr auto kProducts =
      std::to_array<std::string_view>({"Conv", "MatMul", "Gemm", "Einsum", "LSTM", "GRU", "RNN"});
  if (is_named("Attention")) return 2;
  return std::ranges::any_of(kProducts, is_named) ? 1 : 0;
}

// Dynamic quantization casts a product of integers to floats, and then scales it.
bool is_unscaled_product(Value value) {
  const Value integers = value.producer(Op::Cast).input(0);
  return integers.producer(Op::MatMulInteger) || integers.producer(Op::ConvInteger);
}

bool are_alike(Node original, Node other) {
  if (!original || !other) return original == other;
  const int64_t products = other.is(Op::Mul) && is_unscaled_product(other.input(0)) ? 1 : products_in(other);
  return products > 0 ? products == products_in(original) : original.op_type() == other.op_type();
}

bool has_quantizer(Graph main) {
  return std::ranges::any_of(nodes_within(main), [](Node node) { return node.op_type().ends_with("QuantizeLinear"); });
}

// Null unless all that read its elements are quantizers.
Value dequantized_form(Value value) {
  Value form;
  for (const Use& use : value->uses) {
    if (has_trait(use.node.op(), kReadsShape)) continue;
    if (use.node.op_type() != "QuantizeLinear" || use.slot != 0 || !use.node.output()) return {};
    for (const Use& next : use.node.output()->uses) {
      if (!form && next.node.op_type() == "DequantizeLinear") form = next.node.output();
    }
  }
  return form;
}

}  // namespace

LayerPairing::Depths::Depths(Graph main) : order_(values_in_order(main)) {}

// Depths are worked out no sooner than needed, so that one which was set carries on to those after it.
int64_t LayerPairing::Depths::of(Value value) {
  for (; !by_id_.contains(value->id) && done_ < order_.size(); ++done_) {
    int64_t depth = 0;
    for (const Value source : sources_of(order_[done_])) {
      if (by_id_.contains(source->id)) depth = std::max(depth, by_id_.at(source->id));
    }
    set(order_[done_], depth + products_in(order_[done_].producer()));
  }
  return by_id_[value->id];
}

LayerPairing::LayerPairing(Graph original, Graph other) : original_depths_(original), other_depths_(other) {
  if (has_quantizer(original)) return;
  for (const Value value : values_in_order(other)) {
    if (is_unscaled_product(value)) stood_for_.insert(value->id);
    // A quantizer may take the place of a Relu or a Clip, and leave that one's name on its own input.
    const Value form = dequantized_form(value);
    if (!form) continue;
    stood_for_.insert(value->id);
    stands_for_[form->id] = before_quantizer(value);
  }
}

Value LayerPairing::before_quantizer(Value other) const {
  const auto found = stands_for_.find(other->id);
  return found != stands_for_.end() ? found->second : other;
}

void LayerPairing::add_original(size_t run, Value value, const HostTensor& tensor) {
  const Place place{run, tensor.dims, original_depths_.of(value)};
  std::vector<Candidate>& candidates = by_place_[place];
  by_name_[{run, value->name}] = {place, candidates.size()};
  candidates.push_back({value, ++added_, sample_of(tensor)});
}

LayerPairing::Candidate* LayerPairing::namesake_of(size_t run, Value other, const Ints& dims) {
  for (const Value named : {other, before_quantizer(other)}) {
    const auto found = by_name_.find({run, named->name});
    if (found == by_name_.end()) continue;
    const auto& [place, index] = found->second;
    if (std::get<Ints>(place) == dims) return &by_place_.at(place)[index];
  }
  return nullptr;
}

std::vector<LayerPairing::Candidate*> LayerPairing::neighbours(size_t run, const Ints& dims, int64_t depth) {
  std::vector<Candidate*> found;
  for (int64_t nearby = depth - kDepthSlack; nearby <= depth + kDepthSlack; ++nearby) {
    const auto place = by_place_.find({run, dims, nearby});
    if (place == by_place_.end()) continue;
    // Of very many, only those around the last pair count.
    std::vector<Candidate>& all = place->second;
    const auto last = std::ranges::lower_bound(all, last_paired_, {}, &Candidate::order);
    const auto middle = static_cast<size_t>(last - all.begin());
    const size_t first = middle - std::min(middle, kMostCandidatesAtOneDepth / 2);
    for (size_t index = first; index < std::min(all.size(), first + kMostCandidatesAtOneDepth); ++index)
      found.push_back(&all[index]);
  }
  return found;
}

std::optional<LayerPairing::Counterpart> LayerPairing::counterpart(size_t run, Value other, const HostTensor& tensor) {
  const std::vector<double> sample = sample_of(tensor);
  const auto error_to = [&](const Candidate* candidate) {
    TensorError error;
    error.add(candidate->sample, sample);
    return error;
  };
  const int64_t depth = other_depths_.of(other);
  const Node producer = before_quantizer(other).producer();
  Candidate* const namesake = namesake_of(run, other, tensor.dims);
  Candidate* best = namesake;
  // Two exports may number their tensors differently, so a name loses against a far better fit.
  double least = namesake != nullptr ? std::min(error_to(namesake).relative() / kNameWeight, kCloseFit) : kNoMisfit;
  if (namesake == nullptr || least * kNameWeight > kCloseFit) {
    for (Candidate* candidate : neighbours(run, tensor.dims, depth)) {
      const TensorError error = error_to(candidate);
      const bool is_alike = are_alike(candidate->value.producer(), producer);
      const bool is_free = !taken_.contains(candidate->value->id);
      double misfit = (error.relative() + kLeastError) * (is_alike ? 1 : 2) * (is_free ? 1 : 2);
      // Behind a fault, there is only the structure to go by.
      if (error.relative() > kNoFit || error.lost() > 0) {
        if (!is_alike || !is_free || original_depths_.of(candidate->value) != depth) continue;
        misfit = kNoMisfit - (error.cosine() > kNoFit ? 2 : 1);
      }
      if (misfit >= least) continue;
      least = misfit;
      best = candidate;
    }
  }
  if (best == nullptr) return std::nullopt;
  taken_.insert(best->value->id);
  last_paired_ = best->order;
  other_depths_.set(other, original_depths_.of(best->value));
  return Counterpart{best->value, best == namesake, best == namesake ? 0 : least};
}

}  // namespace onnxtrim
