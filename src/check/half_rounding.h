#pragma once

#include "base/cancellation.h"
#include "ir/model.h"

namespace onnxtrim {

// ONNX Runtime's CPU provider computes most float16 nodes in float32 and drops the Casts between them, which hides
// overflow. This makes a writable model compute in float32 and round every float16 result, as a GPU does. Values keep
// their names, and the inputs and outputs their types. Functions are left as they are.
void round_as_gpu(Model& model, const ShouldCancel& should_cancel = {});

}  // namespace onnxtrim
