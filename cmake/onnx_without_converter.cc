// ONNX's inliner refers to its version converter, on a path that we never take. This spares the build the converter.
#include <onnx/onnx_pb.h>

#include <stdexcept>

namespace ONNX_NAMESPACE::version_conversion {

ModelProto ConvertVersion(const ModelProto& /*model*/, int /*target_version*/) {
  throw std::logic_error("this build leaves out ONNX's version converter");
}

}  // namespace ONNX_NAMESPACE::version_conversion
