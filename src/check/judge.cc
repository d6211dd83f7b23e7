#include "check/judge.h"

#include <algorithm>
#include <utility>

#include "base/hash.h"
#include "check/host_tensor.h"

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
  const Model model = original_();
  nudge_weights(model, ++seed_);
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
