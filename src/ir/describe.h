#pragma once

#include <string>

#include "ir/model.h"

namespace onnxtrim {

// For messages, as in "Conv node 'stem'". The names in it are not yet printable.
std::string describe(Node node);
std::string describe(Value value);

}  // namespace onnxtrim
