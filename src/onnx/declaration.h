#pragma once

#include "ir/type.h"
#include "onnx/proto.h"

namespace onnxtrim {

// Leaves `rest` empty.
Declaration read_type(const proto::TypeProto& type);
Declaration read_declaration(const proto::ValueInfoProto& info);
// Without a name.
proto::ValueInfoProto to_proto(const Declaration& declaration);

}  // namespace onnxtrim
