#pragma once

#include <string>

#include "ir/model.h"

namespace onnxtrim {

// The model has been through make_writable(), or is built with unique names in the first place.
std::string serialize_model(const Model& model);

}  // namespace onnxtrim
