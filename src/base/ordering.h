#pragma once

#include <cstddef>
#include <optional>
#include <vector>

namespace onnxtrim {

struct Ordering {
  std::vector<size_t> order;
  std::optional<size_t> on_cycle;  // Set when there is no order.
};

// Puts each item after those that it needs, and otherwise keeps their order.
Ordering order_by_needs(const std::vector<std::vector<size_t>>& needs);

}  // namespace onnxtrim
