#pragma once

#include <filesystem>
#include <vector>

#include "ir/model.h"
#include "onnx/data_layout.h"
#include "onnx/named_files.h"
#include "onnx/reader.h"

namespace onnxtrim {

// Whether a model at `path` would take the input's place. Either may be a link to the other.
bool replaces_input(const std::filesystem::path& path, const InputFiles& input);

// Throws unless a model may be put there, so that a mistake shows before any work is done.
void require_valid_output(const std::filesystem::path& path, const InputFiles& input);

// What lies at and around an output path at one moment, and which of it a result may use or replace.
// No other model may come to load other weights.
class Destination {
 public:
  Destination(const std::filesystem::path& path, const InputFiles& input, DataFileMemo& memo,
              const ShouldCancel& should_cancel);

  // The input's data files that a result in its place goes on using.
  KeptFiles files_to_keep(const Model& result) const;
  // The kept file that new weights may be appended to, or null.
  const InputFile* file_to_extend(const KeptFiles& kept);
  // The name for a new data file: <path>.data, or <path>.<number>.data.
  std::filesystem::path choose_data_path();

  // Whether the model that is at the path now reads this file.
  bool is_in_use(const std::filesystem::path& data) const;
  // The data files that it reads, and that no other known model does. `result` lists those of its successor.
  std::vector<std::filesystem::path> files_left_over(const std::vector<std::filesystem::path>& result);

 private:
  bool may_take(const std::filesystem::path& data, bool is_usual_name);

  const std::filesystem::path& path_;
  const InputFiles& input_;
  bool replaces_input_;
  DataLocations locations_;  // Of the model that is at the path now.
  Neighbours neighbours_;
};

}  // namespace onnxtrim
