#pragma once

#include "ir/model.h"
#include "onnxtrim/inspect.h"

namespace onnxtrim {

// All but the operators and the file's size. Afterwards the model is good for nothing else.
ModelInfo gather_info(Model& model, const Options& options);

}  // namespace onnxtrim
