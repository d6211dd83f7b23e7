#include "onnxtrim/simplify.h"

namespace onnxtrim {

std::string_view version() { return ONNXTRIM_VERSION; }

}  // namespace onnxtrim
