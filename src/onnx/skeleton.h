#pragma once

#include <memory>
#include <vector>

#include "base/cancellation.h"
#include "onnx/proto.h"
#include "tensor/tensor.h"

namespace onnxtrim {

// Parses a serialized model without its large payloads, and returns where those lie. A tensor that lost its
// payload has a segment that begins at -1 - index, which no real segment does. The first are `given`: they were left
// out already.
std::vector<Encoding> parse_skeleton(const std::shared_ptr<const ByteSource>& source, std::vector<Encoding> given,
                                     proto::ModelProto& model, const ShouldCancel& should_cancel);

}  // namespace onnxtrim
