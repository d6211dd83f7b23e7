#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <string>

#include "base/cancellation.h"
#include "ir/model.h"
#include "onnx/limits.h"
#include "onnx/reader.h"

namespace onnxtrim {

// The model has been through make_writable(), or is built with unique names in the first place.
std::string serialize_model(const Model& model, const ShouldCancel& should_cancel = {});

struct WriteOptions {
  bool external_data = false;  // It is used anyway when the input has it, or the model does not fit in one file.
  ShouldCancel should_cancel;
  // Runs when everything is written and nothing has appeared yet. It may throw.
  std::function<void()> approve;
  int64_t largest_file = kLargestMessage;  // Of a model that holds its weights.
};

struct WrittenFiles {
  int64_t size = 0;
  std::filesystem::path data;  // Empty when all is in one file.
};

bool replaces_input(const std::filesystem::path& path, const InputFiles& input);

// Throws unless write_model() may put a model there, so that a mistake shows before any work is done.
void require_valid_output(const std::filesystem::path& path, const InputFiles& input);

// Whenever the process ends, `path` holds a whole model: the earlier one or the new one.
WrittenFiles write_model(const Model& model, const std::filesystem::path& path, const InputFiles& input,
                         const WriteOptions& options);

}  // namespace onnxtrim
