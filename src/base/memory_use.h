#pragma once

#include <cstdint>

namespace onnxtrim {

// The process's resident set right now, or 0 where the system does not tell.
int64_t resident_bytes();

}  // namespace onnxtrim
