#pragma once

#include <string>
#include <vector>

#include "ir/model.h"
#include "onnxtrim/check.h"
#include "onnxtrim/options.h"

namespace onnxtrim {

// Gives a writable, analysed model the floating-point type that the options ask for, and returns notes for the user.
// It stays writable, and its types stay true. `check` describes the inputs on which it is measured.
std::vector<std::string> convert_precision(Model& model, const Options& options, const CheckOptions& check);

}  // namespace onnxtrim
