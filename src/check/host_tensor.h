#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "tensor/host_conversion.h"

namespace onnxtrim {

// So many floats fit the cache as doubles.
constexpr int64_t kFloatsAtOnce = 1 << 12;

// A stretch of a tensor of floats. It ends early where the tensor does.
std::vector<double> floats_in(const HostTensor& tensor, int64_t first, int64_t count = kFloatsAtOnce);

bool has_nan(const HostTensor& tensor);
// Whether it is empty, or all NaN.
bool has_no_number(const HostTensor& tensor);

// It stays as it is where that would drop fractions, or cannot be done.
HostTensor as_type(const HostTensor& given, ElementType type);

// Changes the last bit of about half the floats, as another order of rounding would. Round numbers stay.
void nudge(std::span<std::byte> bytes, ElementType type, uint32_t seed);

}  // namespace onnxtrim
