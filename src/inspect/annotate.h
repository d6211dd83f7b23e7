#pragma once

#include <string_view>

#include "ir/model.h"

namespace onnxtrim {

struct AnnotationOptions {
  std::string_view prefix = "onnxsim.";
  bool values = false;  // Also the bytes of every value.
};

// Writes the metrics of an analysed, writable model into its `metadata_props`.
void annotate(Model& model, const AnnotationOptions& options);

}  // namespace onnxtrim
