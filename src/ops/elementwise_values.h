#pragma once

#include "ops/operator.h"

namespace onnxtrim {

// Fills in what an elementwise node's symbolic inputs tell about its contents. Its type is already set.
void infer_elementwise_values(Inference& in);

}  // namespace onnxtrim
