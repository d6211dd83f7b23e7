#include "check/judge.h"

#include <algorithm>
#include <array>
#include <utility>

#include "base/hash.h"
#include "check/host_tensor.h"
#include "infer/size_probe.h"
#include "ir/writable.h"
#include "tensor/numbers.h"

namespace onnxtrim {
namespace {

constexpr int kMostNudges = 4;
// No further sample of the noise is this much larger than the first.
constexpr double kWidestNoiseSpread = 32;
// Smaller tensors may be scales or limits that decide a shape.
constexpr int64_t kSmallestNudged = 16;

void nudge_lazily(Tensor& tensor, uint64_t seed) {
  if (!tensor || !is_float(tensor.type()) || tensor.count() < kSmallestNudged) return;
  const auto make = [tensor, seed] {
    Bytes bytes(tensor.byte_size());
    tensor.read(0, bytes.fill());
    nudge(bytes.fill(), tensor.type(), static_cast<uint32_t>(seed));
    return bytes;
  };
  tensor = Tensor(tensor.type(), tensor.dims(), LazyTensor{make});
}

void nudge_weights(const Model& model, uint32_t seed) {
  for (const Graph graph : graphs_within(model)) {
    for (const Value value : graph->initializers) nudge_lazily(value->stored, hash_mix(seed, value->id));
  }
  for (const Node node : nodes_within(model)) {
    if (!node.is(Op::Constant)) continue;
    for (Attribute& attribute : node->attributes) {
      if (auto* tensor = std::get_if<Tensor>(&attribute.value)) nudge_lazily(*tensor, hash_mix(seed, node->id));
    }
  }
}

// The last bit of a large angle, such as a vocoder's phase, shows in its sine, and no weight need lead to it.
void nudge_angles(Model& model, uint32_t seed, const ShouldCancel& should_cancel) {
  constexpr OpSet kPeriodic = {Op::Cos, Op::Sin, Op::Tan};
  std::vector<Node> periodic;
  for (const Node node : nodes_within(model.graph)) {
    if (kPeriodic.contains(node.op())) periodic.push_back(node);
  }
  if (periodic.empty()) return;
  {
    const SizeProbe analysed(model, false, should_cancel);
    std::erase_if(periodic, [](Node node) { return node.input(0).element_type() != ElementType::Float; });
  }
  // Factors that cancel round each element their own way. One factor near 1 would only shift the whole wave.
  const double factor = 0.55 + (0.013 * (seed % 31));
  for (const Node node : periodic) {
    for (const double number : {factor, factor, 1 / (factor * factor)}) {
      const std::array factors = {node.input(0),
                                  model.add_initializer(node->graph, {}, scalar_tensor(ElementType::Float, number))};
      Model::set_input(node, 0, model.add_output(model.add_node(node, Op::Mul, factors), 0));
    }
  }
  make_writable(model);
}

}  // namespace

Judge::Judge(LoadModel original, std::vector<std::string> output_names, Tolerance tolerance, RunContext runtime,
             std::set<std::string> exact)
    : original_(std::move(original)),
      output_names_(std::move(output_names)),
      tolerance_(tolerance),
      runtime_(std::move(runtime)),
      exact_(std::move(exact)) {}

void Judge::expect(size_t trial, Feeds feeds, Outputs expected, Outputs plain) {
  cases_[trial] = {std::move(feeds), std::move(expected), std::move(plain)};
}

Findings Judge::judge(const OutputsByTrial& found, Patience patience) {
  Findings findings;
  for (const auto& [trial, outputs] : found) compare_trial(trial, outputs, findings);
  while (tolerance_.noise_margin > 0 && !(patience == Patience::Little && is_beyond_doubt(findings))) {
    std::set<size_t> doubtful;
    for (const Mismatch& mismatch : findings.mismatches) {
      if (mismatch.is_certain && cases_.at(mismatch.trial).nudges < kMostNudges) doubtful.insert(mismatch.trial);
    }
    if (doubtful.empty()) break;
    // One trial may settle the matter, at a part of the cost.
    if (patience == Patience::Little && seed_ == 0) doubtful = {*doubtful.begin()};
    measure_noise(doubtful);
    std::erase_if(findings.mismatches, [&](const Mismatch& mismatch) { return doubtful.contains(mismatch.trial); });
    for (const size_t trial : doubtful) compare_trial(trial, found.at(trial), findings);
  }
  // A mismatch is certain only once its noise has been measured, so those with the most samples lead.
  std::ranges::stable_sort(findings.mismatches, {}, [&](const Mismatch& mismatch) {
    return std::tuple(!mismatch.is_certain, cases_.at(mismatch.trial).nudges == 0, mismatch.trial);
  });
  findings.needed_noise = seed_ > 0;
  return findings;
}

void Judge::compare_trial(size_t trial, const Outputs& found, Findings& findings) {
  Case& known = cases_.at(trial);
  for (const std::string& name : output_names_) {
    const Noise& noise = known.noise[name];
    Difference difference = compare(known.expected.at(name), found.at(name), tolerance_, noise);
    findings.largest_errors[trial][name] = difference.largest;
    if (!difference.mismatch.empty())
      findings.mismatches.push_back({trial, name, std::move(difference.mismatch), !noise.drowns_output});
  }
}

bool Judge::is_beyond_doubt(const Findings& findings) {
  return std::ranges::any_of(findings.mismatches, [&](const Mismatch& mismatch) {
    Case& known = cases_.at(mismatch.trial);
    const double noise = known.noise[mismatch.output].largest;
    const double doubt = tolerance_.absolute + (kWidestNoiseSpread * tolerance_.noise_margin * noise);
    const bool is_measured = known.nudges > 0 && noise > 0;
    return mismatch.is_certain && is_measured && findings.largest_errors.at(mismatch.trial).at(mismatch.output) > doubt;
  });
}

void Judge::measure_noise(const std::set<size_t>& trials) {
  runtime_.tell("Measuring the noise of rounding");
  Model model = original_();
  nudge_weights(model, ++seed_);
  nudge_angles(model, seed_, runtime_.should_cancel);
  for (const size_t trial : trials) ++cases_.at(trial).nudges;
  try {
    Runner runner(model, {}, runtime_);
    for (const size_t trial : trials) {
      Case& known = cases_.at(trial);
      Feeds feeds = known.feeds;
      for (auto& [name, tensor] : feeds) {
        if (exact_.contains(name)) continue;
        nudge(std::as_writable_bytes(std::span(tensor.bytes)), static_cast<ElementType>(tensor.element_type), ++seed_);
      }
      for (const auto& [name, tensors] : runner.run(feeds))
        known.noise[name].add((known.plain.empty() ? known.expected : known.plain).at(name), tensors, tolerance_);
    }
  } catch (const RuntimeRefusal&) {
    return;  // The noise that is known so far decides.
  }
}

}  // namespace onnxtrim
