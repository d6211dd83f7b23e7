#pragma once

#include <string>
#include <vector>

#include "ir/model.h"
#include "onnxtrim/options.h"

namespace onnxtrim {

// Gives inputs and outputs the element types that the options ask for, with a Cast for each.
void change_io_types(Model& model, const Options& options, std::vector<std::string>& notes);

}  // namespace onnxtrim
