#include "check/host_tensor.h"

#include <algorithm>
#include <cmath>
#include <random>

#include "tensor/numbers.h"

namespace onnxtrim {
namespace {

template <class Test>
bool has_float_that(const HostTensor& tensor, const Test& test) {
  for (int64_t first = 0;; first += kFloatsAtOnce) {
    const std::vector<double> numbers = floats_in(tensor, first);
    if (numbers.empty()) return false;
    if (std::ranges::any_of(numbers, test)) return true;
  }
}

}  // namespace

std::vector<double> floats_in(const HostTensor& tensor, int64_t first, int64_t count) {
  const auto type = static_cast<ElementType>(tensor.element_type);
  const int64_t width = byte_width(type), length = std::min(count, (std::ssize(tensor.bytes) / width) - first);
  if (length <= 0) return {};
  const auto bytes = std::as_bytes(std::span(tensor.bytes)).subspan(first * width, length * width);
  return *numbers_of({type, {length}, Bytes::copy_of(bytes)});
}

bool has_nan(const HostTensor& tensor) {
  return is_float(static_cast<ElementType>(tensor.element_type)) &&
         has_float_that(tensor, [](double number) { return std::isnan(number); });
}

bool has_no_number(const HostTensor& tensor) {
  if (!is_float(static_cast<ElementType>(tensor.element_type))) return std::ranges::count(tensor.dims, 0) > 0;
  return !has_float_that(tensor, [](double number) { return !std::isnan(number); });
}

HostTensor as_type(const HostTensor& given, ElementType type) {
  const Tensor tensor = from_host(given);
  if (!tensor || tensor.type() == type) return given;
  const bool drops_fractions = is_float(tensor.type()) && !is_float(type);
  if (!is_computable(type) || !is_computable(tensor.type()) || drops_fractions) return given;
  const std::optional<Bytes> converted = convert(tensor.load(), tensor.type(), type);
  return converted ? to_host({type, tensor.dims(), *converted}) : given;
}

void nudge(std::span<std::byte> bytes, ElementType type, uint32_t seed) {
  if (!is_float(type)) return;
  std::mt19937 random(seed);
  const size_t width = byte_width(type), size = bytes.size();
  std::byte* const first = bytes.data();
  uint32_t bits = 0;
  for (size_t at = 0, turn = 0; at < size; at += width, ++turn) {
    bits = turn % 32 == 0 ? static_cast<uint32_t>(random()) : bits >> 1U;
    if (first[at] != std::byte{0} && bits % 2 == 1) first[at] ^= std::byte{1};
  }
}

}  // namespace onnxtrim
