#include "version.inc"
#include "onnxtrim/simplify.h"

namespace onnxtrim {

std::string_view version() { return kVersion; }

}  // namespace onnxtrim
