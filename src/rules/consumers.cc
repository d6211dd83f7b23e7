#include "rules/consumers.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <ranges>

#include "base/fail.h"
#include "base/nearest.h"

namespace onnxtrim {
namespace {

// Every entry is something that scripts/test-consumers shows; docs/converters.md says what.
constexpr auto kConsumers = std::to_array<ConsumerRules>({
    {"mnn", "fuse_group_norm fuse_rms_norm"},
    {"ncnn", "", "fuse_group_norm fuse_rms_norm"},
    {"opencv"},
    {"openvino"},
    {"tract", "drop_zero_initial_state", "name_input_dims"},
});

}  // namespace

ConsumerRules rules_for(std::string_view consumer) {
  if (consumer.empty()) return {};
  const auto* found = std::ranges::find(kConsumers, consumer, &ConsumerRules::name);
  if (found != kConsumers.end()) return *found;
  const auto names = kConsumers | std::views::transform(&ConsumerRules::name);
  fail(ErrorKind::InvalidOption, "there are no rules for '{}'{}; there are for {}", consumer,
       did_you_mean(consumer, names), fmt::join(names, ", "));
}

}  // namespace onnxtrim
