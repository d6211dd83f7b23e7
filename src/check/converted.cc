#include "check/converted.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <tuple>
#include <utility>

#include "base/printable.h"
#include "check/half_rounding.h"
#include "tensor/arithmetic.h"
#include "tensor/host_conversion.h"
#include "tensor/numbers.h"

namespace onnxtrim {
namespace {

// From this share of the peak on, a figure says no more.
constexpr double kUnlike = 0.99;

bool has_floats(const HostTensor& tensor) { return is_float(static_cast<ElementType>(tensor.element_type)); }

void change_float_type(HostTensor& tensor, ElementType type) {
  const Tensor data = has_floats(tensor) && is_float(type) ? from_host(tensor) : Tensor();
  if (data && data.type() != type) tensor = to_host({type, data.dims(), *convert(data.load(), data.type(), type)});
}

bool is_all_finite(const HostTensor& tensor) { return std::isfinite(largest_magnitudes(from_host(tensor), {}).at(0)); }

}  // namespace

ConvertedRunner::ConvertedRunner(const Model& model, const std::filesystem::path& file, const RunContext& runtime) {
  for (const Value input : model.graph->inputs)
    input_types_[input->name] = input->declared.value_or(Declaration()).element;
  runner_.emplace(model, file, runtime);
  runner_.reset();
  Model rounding = load_inlined([&] { return load_file(file, runtime.should_cancel); }, runtime.should_cancel);
  round_as_gpu(rounding, runtime.should_cancel);
  runner_.emplace(rounding, std::filesystem::path(), runtime);
}

Outputs ConvertedRunner::run(Feeds feeds, const Outputs& expected) {
  for (auto& [name, tensor] : feeds) change_float_type(tensor, input_types_[name]);
  Outputs outputs = runner_->run(feeds);
  for (auto& [name, tensors] : outputs) {
    const OutputTensors& models = expected.at(name);
    for (HostTensor& tensor : tensors) {
      if (!models.empty()) change_float_type(tensor, static_cast<ElementType>(models[0].element_type));
    }
  }
  return outputs;
}

void Drift::add(const std::string& name, const OutputTensors& expected, const OutputTensors& found) {
  Drift other{name, expected.size() == found.size() ? 0 : HUGE_VAL};
  for (size_t index = 0; index < std::min(expected.size(), found.size()); ++index) {
    const double error = compare({expected[index]}, {found[index]}, {}).largest;
    if (error == 0) continue;
    const bool are_floats = has_floats(expected[index]) && has_floats(found[index]);
    other.overflows |= are_floats && is_all_finite(expected[index]) && !is_all_finite(found[index]);
    const double share = are_floats ? error / largest_finite_magnitude(from_host(expected[index])) : HUGE_VAL;
    other.share_of_peak = std::max(other.share_of_peak, share);
  }
  if (std::tie(other.overflows, other.share_of_peak) > std::tie(overflows, share_of_peak)) *this = std::move(other);
}

std::string Drift::describe() const {
  std::string change = fmt::format("output '{}' moved the most, by {:.2g}% of its peak", output, 100 * share_of_peak);
  if (share_of_peak >= kUnlike) change = fmt::format("output '{}' came out differently", output);
  if (share_of_peak == 0) change = "no output moved";
  if (overflows) change = fmt::format("output '{}' overflowed", output);
  return printable(fmt::format("With float16 rounded as on a GPU, {}.", change));
}

}  // namespace onnxtrim
