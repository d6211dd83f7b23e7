#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace onnxtrim {

// The name that `typed` is most likely a slip for, the earliest among equals. Nothing if none is close.
std::optional<std::string_view> nearest(std::string_view typed, std::span<const std::string> names);

// " (did you mean 'images'?)" or nothing, to follow the unknown name in a message. Takes any range of names.
template <class Names>
std::string did_you_mean(std::string_view typed, Names&& names) {
  std::vector<std::string> all;
  for (const auto& name : names) all.emplace_back(name);
  const auto match = nearest(typed, all);
  return match ? " (did you mean '" + std::string(*match) + "'?)" : "";
}

}  // namespace onnxtrim
