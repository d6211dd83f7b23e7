#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <set>
#include <vector>

#include "base/cancellation.h"
#include "base/os.h"

// Which model files depend on which data files.
namespace onnxtrim {

// The model and every data file that it names. It reads no weights, and does not throw for a bad model.
std::vector<std::filesystem::path> files_read_by(const std::filesystem::path& model,
                                                 const ShouldCancel& should_cancel = {});

// Throws if a model near this file has its weights in it.
void require_no_weights_in(const std::filesystem::path& path);

// Which data files each file reads, as long as it stays unchanged. Runs that write to one folder share it, so that each
// does not parse the results of all before it.
class DataFileMemo {
 public:
  // With links resolved. There are none if it is no model.
  const std::vector<std::filesystem::path>& files_of(const std::filesystem::path& path,
                                                     const ShouldCancel& should_cancel);

 private:
  struct Entry {
    std::optional<os::FileIdentity> identity;
    std::vector<std::filesystem::path> data;
  };
  std::map<std::filesystem::path::string_type, Entry> entries_;
};

// The other models near one: any file in its folder, and those called *.onnx one folder up. They are read on demand.
class Neighbours {
 public:
  Neighbours(std::filesystem::path model, DataFileMemo& memo, ShouldCancel should_cancel)
      : model_(std::move(model)), memo_(memo), should_cancel_(std::move(should_cancel)) {}

  bool are_known_to_read(const std::filesystem::path& data);
  // Where the folder cannot be searched, that holds for every file that exists.
  bool may_read(const std::filesystem::path& data);

 private:
  bool search(const std::filesystem::path& folder, bool takes_any_name);

  std::filesystem::path model_;
  DataFileMemo& memo_;
  ShouldCancel should_cancel_;
  std::optional<bool> is_search_complete_;
  std::set<std::filesystem::path::string_type> data_;  // With links resolved.
};

}  // namespace onnxtrim
