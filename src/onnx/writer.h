#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "base/cancellation.h"
#include "base/file_tail.h"
#include "base/output_file.h"
#include "ir/model.h"
#include "onnx/destination.h"
#include "onnx/limits.h"
#include "onnx/reader.h"

namespace onnxtrim {

// The model has been through make_writable(), or is built with unique names in the first place.
std::string serialize_model(const Model& model, const ShouldCancel& should_cancel = {});

struct WriteOptions {
  bool external_data = false;  // It is used anyway when the input has it, or the model does not fit in one file.
  ShouldCancel should_cancel;
  int64_t largest_file = kLargestMessage;  // Of a model that holds its weights.
  std::shared_ptr<DataFileMemo> memo = std::make_shared<DataFileMemo>();
};

struct WrittenFiles {
  int64_t size = 0;
  std::vector<std::filesystem::path> data;       // Empty when all is in one file.
  std::vector<std::filesystem::path> left_over;  // Data files that only the replaced model needed.
};

// A model that is written, but has not yet taken its place. Unless it is published, every file is left as it was.
// Whenever the process ends, the path holds a whole model: the earlier one or the new one.
class StagedModel {
 public:
  // It refers to `model` and `input` for as long as it lives.
  StagedModel(const Model& model, std::filesystem::path path, const InputFiles& input, WriteOptions options);

  // The size covers the model and its weights.
  int64_t size() const { return layout_.model.size() + layout_.data.size() + layout_.kept_size; }
  // A hidden model file that loads from the very bytes that will be published. Only the names of files differ.
  const std::filesystem::path& preview();
  // It does not look for a cancellation once a file has been replaced.
  WrittenFiles publish();

 private:
  bool append_new_weights(Destination& destination);
  std::unique_ptr<OutputFile> stage(const std::filesystem::path& path, const WireBytes& contents,
                                    const std::filesystem::path& predecessor) const;
  void lay_out_for(const std::filesystem::path& data_path);
  OutputFile& stand_in();
  void confirm() const;
  void publish_with_data(const std::filesystem::path& data_path);
  void replace_pair(const std::filesystem::path& data_path);

  const Model& model_;
  std::filesystem::path path_;
  const InputFiles& input_;
  WriteOptions options_;
  std::vector<std::shared_ptr<const InputFile>> watched_;  // They must not change until the result is published.
  KeptFiles kept_;
  FileLayout layout_;

  // New weights are in one of these, if anywhere.
  std::unique_ptr<FileTail> tail_;
  std::unique_ptr<OutputFile> data_file_;
  // With a data file, the model is written only when that has its name. A stand-in finds it under its temporary one.
  std::unique_ptr<OutputFile> model_file_, stand_in_;
};

// Stages the model and publishes it.
WrittenFiles write_model(const Model& model, const std::filesystem::path& path, const InputFiles& input,
                         const WriteOptions& options);

}  // namespace onnxtrim
