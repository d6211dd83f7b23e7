#pragma once

#include <memory>

#include "ir/model.h"

namespace onnxtrim {

// These go by bits, so a NaN equals itself and 0.0 differs from -0.0.
bool same_bits(const Attribute& a, const Attribute& b);
bool same_bits(const std::shared_ptr<const SparseTensor>& a, const std::shared_ptr<const SparseTensor>& b);
// The order of the attributes does not count.
bool same_bits(const Attributes& a, const Attributes& b);

}  // namespace onnxtrim
