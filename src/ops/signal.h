#pragma once

#include "ops/operator.h"

namespace onnxtrim {

// ONNX's own rule gives STFT no shape at all unless the signal's length is a number.
void infer_stft(Inference& in);

}  // namespace onnxtrim
