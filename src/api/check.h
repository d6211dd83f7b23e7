#pragma once

#include "ir/model.h"
#include "onnxtrim/check.h"

namespace onnxtrim {

// Checks what run_pipeline() made of `input`, and on a failure looks for the rewrite at fault.
CheckReport check_result(const ModelInput& input, const Model& result, const Options& options,
                         const CheckOptions& check);

}  // namespace onnxtrim
