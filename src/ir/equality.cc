#include "ir/equality.h"

#include <algorithm>
#include <bit>
#include <type_traits>

namespace onnxtrim {

bool same_bits(const std::shared_ptr<const SparseTensor>& a, const std::shared_ptr<const SparseTensor>& b) {
  return a == b || (a && b && *a == *b);
}

bool same_bits(const Attribute& a, const Attribute& b) {
  const auto bits = [](float number) { return std::bit_cast<uint32_t>(number); };
  const auto equals_b = [&]<class T>(const T& value) {
    const T& other = std::get<T>(b.value);
    if constexpr (std::is_same_v<T, float>) {
      return bits(value) == bits(other);
    } else if constexpr (std::is_same_v<T, std::vector<float>>) {
      return std::ranges::equal(value, other, {}, bits, bits);
    } else if constexpr (std::is_same_v<T, std::shared_ptr<const SparseTensor>>) {
      return same_bits(value, other);
    } else {
      return value == other;
    }
  };
  return a.name == b.name && a.value.index() == b.value.index() && std::visit(equals_b, a.value);
}

bool same_bits(const Attributes& a, const Attributes& b) {
  return a.size() == b.size() && std::ranges::all_of(a, [&](const Attribute& one) {
           return std::ranges::any_of(b, [&](const Attribute& other) { return same_bits(one, other); });
         });
}

}  // namespace onnxtrim
