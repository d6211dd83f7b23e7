#pragma once

#include "ops/operator.h"

namespace onnxtrim {

void infer_reshape(Inference& in);

// Whether `dim` is 0 whenever `cause` is. Then a Reshape's entry `cause` means itself even if it copies `dim`.
bool zero_implies_zero(Dim cause, Dim dim);

}  // namespace onnxtrim
