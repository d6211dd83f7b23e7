#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "edit/precision/retyping.h"
#include "onnxtrim/options.h"

namespace onnxtrim {

// The largest finite magnitude that was seen in each tensor, by its name.
using Peaks = std::map<std::string, double, std::less<>>;

// Why a group stays float32. Of several reasons, the last one counts.
enum class Hazard : uint8_t {
  None,
  Drift,      // Rounding here moves the outputs too far.
  Unseen,     // It is in a body whose tensors no measuring run showed.
  Widened,    // The model had made it float32 on purpose, and nothing was measured.
  Statistic,  // A sum, a power or an epsilon, as in a variance, or what a logarithm or a divisor comes from.
  Tiny,
  Huge,
  Operator,
  Positions,
  Quantized,
  Asked,
};

// A run of groups, as shares of their list.
struct Stretch {
  double begin = 0, end = 0;
};

struct HalfPlan {
  Retyping retyping;
  std::vector<Hazard> hazards;  // By group.
  std::vector<double> peaks;    // By the id of a value. Some are estimates, and unknown ones are NaN.
  double mask = 0;              // Unless it is 0, it replaces a larger "minus infinity".
};

// Whether the name is that of the node, of one of its results, or of its operator.
bool answers_to(Node node, std::string_view name);

// Decides what becomes float16. It reads every weight once.
HalfPlan plan_float16(const TypeGroups& groups, const Peaks& measured, Stretch kept, const Options& options);

}  // namespace onnxtrim
