#include "check/error_jumps.h"

#include <algorithm>
#include <ranges>
#include <vector>

#include "check/data_flow.h"
#include "check/numeric_check.h"

namespace onnxtrim {
namespace {

constexpr double kJump = 3;
// An error counts in full while no later one on its way is smaller by more than the first factor.
constexpr double kDilution = 3, kFading = 100;

bool is_quantized(const Model& model) {
  return std::ranges::any_of(nodes_within(model), [](Node node) {
    const std::string_view type = node.op_type();
    return type.find("uantize") != std::string_view::npos || type.ends_with("Bits") || type.ends_with("Bnb4");
  });
}

}  // namespace

double explained_error(const Model& original, const Model& other) {
  // Where both round to the same steps, only ties differ.
  constexpr double kOfFloat = 1e-4, kOfHalf = 1e-2, kOfTies = 1e-2, kOfBFloat = 5e-2, kOfQuantizing = 0.1;
  if (is_quantized(original) != is_quantized(other)) return kOfQuantizing;
  double explained = is_quantized(original) ? kOfTies : kOfFloat;
  for (const ElementType type : {coarsest_float(original), coarsest_float(other)}) {
    if (type != ElementType::Float) explained = std::max(explained, type == ElementType::Float16 ? kOfHalf : kOfBFloat);
  }
  return explained;
}

std::unordered_map<uint32_t, ErrorCourse> follow_errors(const Model& original,
                                                        const std::unordered_map<uint32_t, double>& errors,
                                                        double explained) {
  const std::vector<Value> values = values_in_order(original.graph);
  // The least error on the path to an output on which that is largest. It is negative if no path has a paired value.
  std::vector<double> lasting(original.value_count(), -1);
  for (const Value value : std::views::reverse(values)) {
    double& own = lasting[value->id];
    if (const auto error = errors.find(value->id); error != errors.end()) {
      const bool is_output = std::ranges::count(value->uses, original.graph->results, &Use::node) > 0;
      own = own < 0 || is_output ? error->second : std::min(own, error->second);
    }
    for (const Value source : sources_of(value)) lasting[source->id] = std::max(lasting[source->id], own);
  }
  std::unordered_map<uint32_t, ErrorCourse> courses;
  std::vector<double> passed_on(original.value_count());
  for (const Value value : values) {
    double received = 0;
    for (const Value source : sources_of(value)) received = std::max(received, passed_on[source->id]);
    passed_on[value->id] = received;
    const auto error = errors.find(value->id);
    if (error == errors.end()) continue;
    const double counted = passed_on[value->id] = std::min(error->second, kDilution * lasting[value->id]);
    courses[value->id] = {.jumps = counted > std::max(explained, kJump * received),
                          .fades = error->second > std::max(explained, kFading * lasting[value->id])};
  }
  return courses;
}

}  // namespace onnxtrim
