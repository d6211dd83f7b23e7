#include "check/layers.h"

#include <algorithm>
#include <fstream>
#include <functional>
#include <map>
#include <set>
#include <tuple>
#include <unordered_map>
#include <utility>

#include "base/input_file.h"
#include "base/printable.h"
#include "check/data_flow.h"
#include "check/error_jumps.h"
#include "check/half_rounding.h"
#include "check/host_tensor.h"
#include "check/inner_tensors.h"
#include "check/layer_pairing.h"
#include "check/numeric_check.h"
#include "check/piecewise.h"
#include "check/tensor_error.h"

namespace onnxtrim {
namespace {

// Which of a value's tensors is meant: its id, the run, and the turn of the Loops around it.
using Occurrence = std::tuple<uint32_t, size_t, size_t>;

// Keeps the original's tensors on disk until the other model has run.
class TensorStore {
 public:
  TensorStore() : file_(path_, std::ios::in | std::ios::out | std::ios::binary | std::ios::trunc) {}

  void put(const Occurrence& occurrence, const HostTensor& tensor) {
    entries_[occurrence] = {{tensor.element_type, tensor.dims}, size_, tensor.bytes.size()};
    size_ += std::ssize(tensor.bytes);
    if (!file_.write(tensor.bytes.data(), std::ssize(tensor.bytes)).flush()) fail_with_errno("write", path_);
  }

  std::optional<HostTensor> get(const Occurrence& occurrence) {
    if (!entries_.contains(occurrence)) return std::nullopt;
    auto [tensor, offset, size] = entries_.at(occurrence);
    tensor.bytes.resize(size);
    if (!file_.seekg(offset).read(tensor.bytes.data(), std::ssize(tensor.bytes))) fail_with_errno("read", path_);
    return std::move(tensor);
  }

 private:
  struct Entry {
    HostTensor without_bytes;
    int64_t offset = 0;
    size_t size = 0;
  };
  ScratchFolder scratch_;
  std::filesystem::path path_ = scratch_.path() / "tensors";
  std::fstream file_;
  int64_t size_ = 0;
  std::map<Occurrence, Entry> entries_;
};

std::vector<Value> required_inputs(Graph main) {
  std::vector<Value> inputs = main->inputs;
  std::erase_if(inputs, has_default);
  return inputs;
}

// By the name of each input of the original, the other model's: its namesake, or else the one in its place.
std::unordered_map<std::string, Value> pair_inputs(Graph original, Graph other) {
  std::unordered_map<std::string, Value> paired;
  for (const Value input : other->inputs) paired[input->name] = input;
  const std::vector<Value> own = required_inputs(original), others = required_inputs(other);
  const auto has_namesake = [&](Value input) { return paired.contains(input->name); };
  if (own.size() != others.size() || std::ranges::all_of(own, has_namesake)) return paired;
  for (size_t index = 0; index < own.size(); ++index) paired[own[index]->name] = others[index];
  return paired;
}

// A float16 copy may take float16.
Feeds feeds_for(const Feeds& feeds, const std::unordered_map<std::string, Value>& inputs) {
  Feeds adapted;
  for (const auto& [name, given] : feeds) {
    if (!inputs.contains(name)) continue;
    const Value input = inputs.at(name);
    adapted.emplace_back(input->name, as_type(given, input->declared.value_or(Declaration()).element));
  }
  return adapted;
}

// Shows the float tensors of `model`. A copy of it runs, which `load` gives.
void show_tensors(const Model& model, const LoadModel& load, const std::vector<Feeds>& feeds, const RunContext& runtime,
                  std::string step,
                  const std::function<void(Value, size_t run, size_t turn, const HostTensor&)>& show) {
  std::unordered_map<std::string_view, Value> by_name;
  for (const Value value : values_in_order(model.graph)) {
    if (value.producer() || !value->graph->owner) by_name.emplace(value->name, value);
  }
  Model copy = load_inlined(load, runtime.should_cancel);
  if (coarsest_float(copy) == ElementType::Float16) round_as_gpu(copy, runtime.should_cancel);
  std::map<std::pair<uint32_t, size_t>, size_t> turns;
  const auto is_watched = [&](Value value) { return may_be_float(value) && by_name.contains(value->name); };
  const auto show_floats = [&](size_t run, Value value, const HostTensor& tensor) {
    if (is_float(static_cast<ElementType>(tensor.element_type)))
      show(by_name.at(value->name), run, turns[{value->id, run}]++, tensor);
  };
  run_in_pieces(copy, feeds, runtime, {is_watched, show_floats, std::move(step)});
}

// A factor that was rightly moved seems to last if its path meets that of a real fault, so other jumps go first.
std::optional<size_t> first_jump_in(const std::vector<LayerError>& layers) {
  constexpr double kParallel = 0.9999, kLargeFactor = 0.1;
  auto first = std::ranges::find_if(layers, [](const LayerError& layer) {
    const bool is_scaled = layer.cosine > kParallel && layer.relative_error > kLargeFactor && layer.lost_elements == 0;
    return layer.jumps && !is_scaled;
  });
  if (first == layers.end()) first = std::ranges::find(layers, true, &LayerError::jumps);
  return first != layers.end() ? std::optional<size_t>(first - layers.begin()) : std::nullopt;
}

class LayerMeasurement {
 public:
  LayerMeasurement(const Model& original, const Model& other)
      : original_(original), other_(other), pairing_(original.graph, other.graph) {}

  void record(Value value, size_t run, size_t turn, const HostTensor& tensor) {
    store_.put({value->id, run, turn}, tensor);
    if (tensor.bytes.empty()) return;
    recorded_.insert(value->id);
    if (turn == 0) pairing_.add_original(run, value, tensor);
  }

  void compare(Value other, size_t run, size_t turn, const HostTensor& tensor) {
    if (!pairing_.stands_for_itself(other)) return;
    if (!tensor.bytes.empty() && turn == 0 && asked_.insert(other->id).second) {
      if (const auto counterpart = pairing_.counterpart(run, other, tensor)) adopt(other, *counterpart);
    }
    if (!counterparts_.contains(other->id)) return;
    const uint32_t id = counterparts_.at(other->id);
    const std::optional<HostTensor> expected = store_.get({id, run, turn});
    if (!expected) return;
    TensorError error;
    error.add(*expected, tensor);
    pairs_.at(id).error.add(error);
    if (turn == 0) pairs_.at(id).in_first_turn.add(error);
  }

  LayerComparison conclude() const {
    // A Loop's later turns begin with the error of the earlier ones.
    std::unordered_map<uint32_t, double> errors;
    for (const auto& [id, pair] : pairs_)
      errors[id] = pair.in_first_turn.lost() > 0 ? kErrorOfLoss : pair.in_first_turn.relative();
    const auto courses = follow_errors(original_, errors, explained_error(original_, other_));
    LayerComparison comparison;
    for (const Value value : values_in_order(original_.graph)) {
      if (!recorded_.contains(value->id)) continue;
      const auto found = pairs_.find(value->id);
      // Only its place spoke for such a pair, so it was none.
      if (found == pairs_.end() || (courses.at(value->id).fades && !found->second.counterpart.is_namesake)) {
        ++comparison.unpaired;
        continue;
      }
      const auto& [other, counterpart, error, in_first_turn] = found->second;
      const Node node = value.producer();
      if (!node && error.relative() == 0 && error.lost() == 0) continue;
      const bool jumps = courses.at(value->id).jumps;
      comparison.layers.push_back({printable(value->name), printable(other->name),
                                   node ? printable(node.op_type()) : "Input", node ? printable(node->name) : "",
                                   error.cosine(), error.relative(), error.largest(), error.lost(),
                                   counterpart.is_namesake, jumps});
    }
    comparison.first_jump = first_jump_in(comparison.layers);
    return comparison;
  }

 private:
  static constexpr double kErrorOfLoss = 1e30;
  struct Pair {
    Value other;
    LayerPairing::Counterpart counterpart;
    TensorError error, in_first_turn;
  };

  void adopt(Value other, const LayerPairing::Counterpart& counterpart) {
    const uint32_t id = counterpart.original->id;
    if (const auto rival = pairs_.find(id); rival != pairs_.end()) {
      if (rival->second.counterpart.misfit <= counterpart.misfit) return;
      counterparts_.erase(rival->second.other->id);
    }
    pairs_[id] = {other, counterpart};
    counterparts_[other->id] = id;
  }

  const Model &original_, &other_;
  LayerPairing pairing_;
  TensorStore store_;
  std::set<uint32_t> recorded_;                          // Ids in the original.
  std::set<uint32_t> asked_;                             // Ids in the other model.
  std::unordered_map<uint32_t, Pair> pairs_;             // By id in the original.
  std::unordered_map<uint32_t, uint32_t> counterparts_;  // From an id in the other model to that.
};

}  // namespace

LayerComparison compare_layers(const LoadModel& original, const LoadModel& other, const std::vector<Feeds>& feeds,
                               const RunContext& runtime) {
  const Model first = load_inlined(original, runtime.should_cancel),
              second = load_inlined(other, runtime.should_cancel);
  LayerMeasurement measurement(first, second);
  show_tensors(first, original, feeds, runtime, "Running the original's layers",
               std::bind_front(&LayerMeasurement::record, &measurement));
  const auto inputs = pair_inputs(first.graph, second.graph);
  std::vector<Feeds> adapted;
  for (const Feeds& given : feeds) adapted.push_back(feeds_for(given, inputs));
  show_tensors(second, other, adapted, runtime, "Comparing the layers",
               std::bind_front(&LayerMeasurement::compare, &measurement));
  return measurement.conclude();
}

}  // namespace onnxtrim
