#include "onnx/named_files.h"

#include <array>
#include <system_error>

#include "base/fail.h"
#include "base/output_file.h"
#include "onnx/external_data.h"
#include "onnx/other_formats.h"
#include "onnx/reader.h"

namespace onnxtrim {
namespace {

namespace fs = std::filesystem;

constexpr int kMostFilesSearched = 20000;
// The tag of ir_version, which serializers write first.
constexpr std::byte kFirstByteOfModel{0x08};

// A backup may have any name.
bool may_be_model(const fs::path& path, const Descriptor& file) {
  if (path.extension() == ".onnx" || names_onnx_text(path)) return true;
  std::array<std::byte, 1> first{};
  return os::read_at(file.number(), 0, first) == 1 && first[0] == kFirstByteOfModel;
}

std::vector<fs::path> data_files_of(const fs::path& model, const ShouldCancel& should_cancel) {
  const DataLocations locations = read_data_locations(model, should_cancel);
  std::vector<fs::path> files;
  for (const fs::path& folder : data_folders_of(model)) {
    for (const auto& [location, use] : locations) files.push_back(folder / location);
  }
  return files;
}

}  // namespace

std::vector<fs::path> files_read_by(const fs::path& model, const ShouldCancel& should_cancel) {
  std::vector<fs::path> files = data_files_of(model, should_cancel);
  files.insert(files.begin(), model);
  return files;
}

void require_no_weights_in(const fs::path& path) {
  std::error_code ignored;
  const bool may_be_data = path.extension() != ".onnx" && fs::exists(path, ignored);
  DataFileMemo memo;
  if (may_be_data && Neighbours(path, memo, {}).are_known_to_read(path))
    fail(ErrorKind::InvalidOption, "cannot write '{}': it holds another model's weights", path.string());
}

const std::vector<fs::path>& DataFileMemo::files_of(const fs::path& path, const ShouldCancel& should_cancel) {
  Entry& entry = entries_[path.native()];
  const int number = os::open_to_read(path);
  if (number < 0) return (entry = {}).data;
  const Descriptor file(number);
  Entry found{os::identify(number)};
  if (found.identity && found.identity == entry.identity) return entry.data;
  if (may_be_model(path, file)) {
    for (const fs::path& data : data_files_of(path, should_cancel)) found.data.push_back(resolve_links(data));
  }
  return (entry = std::move(found)).data;
}

bool Neighbours::are_known_to_read(const fs::path& data) {
  if (!is_search_complete_) {
    const fs::path folder = resolve_links(folder_of(model_));
    is_search_complete_ = search(folder, /*takes_any_name=*/true);
    if (folder.has_relative_path()) search(folder.parent_path(), /*takes_any_name=*/false);
  }
  return data_.contains(resolve_links(data).native());
}

bool Neighbours::may_read(const fs::path& data) {
  std::error_code ignored;
  return are_known_to_read(data) || (!*is_search_complete_ && fs::exists(data, ignored));
}

// False if it has not seen every file.
bool Neighbours::search(const fs::path& folder, bool takes_any_name) {
  const fs::path itself = resolve_links(folder_of(model_)) / model_.filename();
  std::error_code error, ignored;
  int count = 0;
  for (fs::directory_iterator entry(folder, error), end; !error && entry != end; entry.increment(error)) {
    if (++count > kMostFilesSearched) return false;
    const fs::path& path = entry->path();
    const bool is_skipped = path == itself || path.filename().string().starts_with(kTemporaryPrefix) ||
                            (!takes_any_name && path.extension() != ".onnx");
    if (is_skipped || !entry->is_regular_file(ignored)) continue;
    // A symbolic link to the model follows it when it is replaced.
    if (entry->is_symlink(ignored) && resolve_links(path) == itself) continue;
    for (const fs::path& data : memo_.files_of(path, should_cancel_)) data_.insert(data.native());
  }
  return !error;
}

}  // namespace onnxtrim
