#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "base/cancellation.h"
#include "base/input_file.h"
#include "ir/model.h"
#include "onnxtrim/model_input.h"

namespace onnxtrim {

// The files behind a model that has been read. Its large tensors still lie in them.
struct InputFiles {
  std::filesystem::path model;              // Empty for a model in memory.
  std::vector<std::filesystem::path> data;  // With links resolved.
  std::vector<std::shared_ptr<const InputFile>> opened;
};

struct LoadedModel {
  Model model;
  InputFiles files;
  int64_t size = 0;  // Of the serialized model and its external data.
};

LoadedModel read_model(const ModelInput& input, const ShouldCancel& should_cancel = {});
// A serialized model that holds all its weights. The result keeps the bytes alive.
Model read_owned_model(std::string bytes, const ShouldCancel& should_cancel = {});

}  // namespace onnxtrim
