#pragma once

#include "base/cancellation.h"
#include "ir/model.h"

// A model's own functions and its opset imports.
namespace onnxtrim {

// Replaces every call by its function's body. Throws if opsets conflict, or the model would grow beyond all use.
void inline_functions(Model& model, const ShouldCancel& should_cancel);

// Makes the functions' bodies safe to rewrite where they are.
void prepare_function_bodies(Model& model);

// Both return how many went.
size_t drop_unused_functions(Model& model);
size_t drop_unused_opsets(Model& model);

}  // namespace onnxtrim
