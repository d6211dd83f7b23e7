#include "onnx/destination.h"

#include <algorithm>
#include <set>
#include <system_error>
#include <tuple>

#include "base/fail.h"
#include "base/output_file.h"
#include "ir/writable.h"
#include "onnx/other_formats.h"

namespace onnxtrim {
namespace {

namespace fs = std::filesystem;

// A data file is kept while at most one byte in this many is dead.
constexpr int64_t kBytesPerDeadByte = 4;

bool is_input_data(const fs::path& path, const InputFiles& input) {
  std::error_code ignored;
  return fs::exists(path, ignored) &&
         std::ranges::any_of(input.data, [&](const fs::path& data) { return is_same_file(path, data); });
}

std::map<const ByteSource*, int64_t> live_bytes_by_file(const Model& model) {
  std::set<std::tuple<const ByteSource*, int64_t, int64_t>> ranges;
  std::map<const ByteSource*, int64_t> live;
  for_each_stored_tensor(model, [&](const Tensor& tensor) {
    const SourceRange* range = tensor.range();
    if (range != nullptr && ranges.emplace(range->source.get(), range->offset, range->length).second)
      live[range->source.get()] += range->length;
  });
  return live;
}

}  // namespace

bool replaces_input(const fs::path& path, const InputFiles& input) { return is_same_file(path, input.model); }

void require_valid_output(const fs::path& path, const InputFiles& input) {
  require_replaceable(path);
  if (names_any_text(path)) {
    fail(ErrorKind::InvalidOption, "cannot write '{}': the result is binary ONNX, so call it *.onnx", path.string());
  }
  if (is_input_data(path, input)) {
    fail(ErrorKind::InvalidOption, "cannot write '{}': it holds the input's weights", path.string());
  }
  require_no_weights_in(path);
}

Destination::Destination(const fs::path& path, const InputFiles& input, DataFileMemo& memo,
                         const ShouldCancel& should_cancel)
    : path_(path),
      input_(input),
      replaces_input_(replaces_input(path, input)),
      locations_(read_data_locations(path, should_cancel)),
      neighbours_(path, memo, should_cancel) {}

KeptFiles Destination::files_to_keep(const Model& result) const {
  // Where the path is only a link to the input, the input lives on, and the result must stand on its own.
  const fs::path folder = resolve_links(folder_of(path_));
  if (!replaces_input_ || resolve_links(input_.model) != folder / path_.filename()) return {};
  // The input's files go by their real paths, so one that is reached through a symbolic link is not found here.
  std::map<fs::path, std::string> location_by_path;
  for (const auto& [location, use] : locations_) {
    const fs::path relative = fs::path(location).lexically_normal();
    location_by_path.emplace(folder / relative, relative.generic_string());
  }
  std::map<const ByteSource*, int64_t> live = live_bytes_by_file(result);
  KeptFiles kept;
  for (const auto& file : input_.opened) {
    const auto named = location_by_path.find(file->path());
    const int64_t dead = file->size() - live[file.get()];
    if (named == location_by_path.end() || dead > file->size() / kBytesPerDeadByte) continue;
    // onnx.load() refuses links of both kinds.
    std::error_code ignored;
    if (file->size() > 0 && fs::hard_link_count(file->path(), ignored) == 1) kept.emplace(file.get(), named->second);
  }
  return kept;
}

const InputFile* Destination::file_to_extend(const KeptFiles& kept) {
  if (kept.size() != 1 || input_.data.size() != 1) return nullptr;
  const auto file = std::ranges::find(input_.opened, kept.begin()->first,
                                      [](const auto& opened) -> const ByteSource* { return opened.get(); });
  const auto is_read_to_its_end = [](const auto& named) { return named.second.is_read_to_its_end; };
  // Another model may read it to its end too, or be the input of a run that would see it change.
  if (std::ranges::any_of(locations_, is_read_to_its_end) || neighbours_.may_read((*file)->path())) return nullptr;
  return file->get();
}

fs::path Destination::choose_data_path() {
  fs::path data = fs::path(path_) += ".data";
  for (int attempt = 0; !may_take(data, attempt == 0);) data = fs::path(path_) += fmt::format(".{}.data", ++attempt);
  return data;
}

bool Destination::may_take(const fs::path& data, bool is_usual_name) {
  std::error_code ignored;
  const bool is_free = !fs::exists(fs::symlink_status(data, ignored));
  // A model whose data file was renamed or deleted must go on failing to load.
  if (is_free) return !neighbours_.may_read(data);
  // A backup of the input may lie anywhere, and may need a file that an earlier run left over.
  if (replaces_input_ || is_input_data(data, input_) || is_same_file(data, input_.model)) return false;
  return (is_usual_name || is_in_use(data)) && !neighbours_.may_read(data);
}

bool Destination::is_in_use(const fs::path& data) const {
  const fs::path real = resolve_links(data);
  return std::ranges::any_of(locations_,
                             [&](const auto& named) { return resolve_links(folder_of(path_) / named.first) == real; });
}

std::vector<fs::path> Destination::files_left_over(const std::vector<fs::path>& result) {
  std::set<fs::path> needed;
  for (const fs::path& data : result) needed.insert(resolve_links(data));
  if (!replaces_input_) needed.insert(input_.data.begin(), input_.data.end());
  std::vector<fs::path> left_over;
  for (const auto& [location, use] : locations_) {
    const fs::path relative = fs::path(location).lexically_normal();
    if (relative.empty() || relative.has_root_path() || *relative.begin() == "..") continue;
    const fs::path data = path_.parent_path() / relative;
    std::error_code ignored;
    const bool is_unneeded = fs::is_regular_file(data, ignored) && needed.insert(resolve_links(data)).second;
    if (is_unneeded && !neighbours_.may_read(data)) left_over.push_back(data);
  }
  return left_over;
}

}  // namespace onnxtrim
