#include "runtime.h"

namespace onnxtrim {

std::unique_ptr<Runtime> make_runtime(const RuntimeSettings& /*settings*/, const ShouldCancel& /*should_cancel*/) {
  return nullptr;
}

}  // namespace onnxtrim
