#pragma once

#include "ir/model.h"

namespace onnxtrim {

// Whether it is a pool with `ceil_mode` for which ONNX's own inference may count a window that runtimes drop.
bool has_disputed_size(Node node);

}  // namespace onnxtrim
