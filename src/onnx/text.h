#pragma once

#include <onnx/defs/parser.h>

#include <functional>
#include <string_view>

#include "onnx/proto.h"
#include "onnxtrim/error.h"

namespace onnxtrim {

// Lets `parse` work on ONNX text, and throws its complaint as an Error of this kind.
void run_text_parser(std::string_view text, ErrorKind kind,
                     const std::function<proto::Common::Status(proto::OnnxParser&)>& parse);

}  // namespace onnxtrim
