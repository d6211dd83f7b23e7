#include "base/ordering.h"

#include <cstdint>

namespace onnxtrim {

Ordering order_by_needs(const std::vector<std::vector<size_t>>& needs) {
  enum class State : uint8_t { Waiting, Open, Placed };
  struct Visit {
    size_t item = 0;
    size_t next_need = 0;
  };
  std::vector<State> states(needs.size(), State::Waiting);
  std::vector<Visit> stack;
  Ordering result;
  for (size_t root = 0; root < needs.size(); ++root) {
    if (states[root] == State::Waiting) stack.push_back({root});
    while (!stack.empty()) {
      Visit& visit = stack.back();
      states[visit.item] = State::Open;
      if (visit.next_need == needs[visit.item].size()) {
        states[visit.item] = State::Placed;
        result.order.push_back(visit.item);
        stack.pop_back();
        continue;
      }
      const size_t needed = needs[visit.item][visit.next_need++];
      if (states[needed] == State::Open) return {.on_cycle = needed};
      if (states[needed] == State::Waiting) stack.push_back({needed});
    }
  }
  return result;
}

}  // namespace onnxtrim
