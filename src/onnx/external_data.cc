#include "onnx/external_data.h"

#include <algorithm>
#include <system_error>

#include "base/fail.h"

namespace onnxtrim {
namespace {

namespace fs = std::filesystem;

// Well below the smallest common limit on descriptors, 256.
constexpr size_t kMostFilesKeptOpen = 16;

bool lies_in(const fs::path& file, const fs::path& folder) {
  std::error_code error;
  const fs::path real_folder = fs::canonical(folder, error);
  return !error && std::ranges::mismatch(real_folder, file).in1 == real_folder.end();
}

}  // namespace

fs::path DataFiles::resolve(const std::string& location) const {
  const fs::path relative = fs::path(location).lexically_normal();
  if (location.empty() || location.find('\0') != std::string::npos) {
    fail(ErrorKind::InvalidModel, "'{}' is not the name of a data file", location);
  }
  if (relative.has_root_path() || *relative.begin() == "..") {
    fail(ErrorKind::InvalidModel, "the data file '{}' is outside the model's folder", location);
  }
  if (folders_.empty()) {
    fail(ErrorKind::InvalidModel, "its data is in the file '{}'; pass the model's path, or the folder of its data",
         location);
  }
  // A model that is a link may have its data beside the link, or beside the file that it leads to.
  std::error_code error;
  fs::path real;
  for (const fs::path& folder : folders_) {
    real = fs::canonical(folder / relative, error);
    if (error != std::errc::no_such_file_or_directory) break;
  }
  if (error)
    fail(ErrorKind::Io, "cannot read the data file '{}': {}", (folders_[0] / relative).string(), error.message());
  if (std::ranges::none_of(folders_, [&](const fs::path& folder) { return lies_in(real, folder); })) {
    fail(ErrorKind::InvalidModel, "the data file '{}' is a link that leads outside the model's folder", location);
  }
  return real;
}

std::shared_ptr<const InputFile> DataFiles::open(const std::string& location) {
  auto& known = by_location_[location];
  if (known) return known;
  const fs::path path = resolve(location);
  if (!by_path_.contains(path)) {
    by_path_.emplace(path, std::make_shared<const InputFile>(path, by_path_.size() < kMostFilesKeptOpen));
  }
  known = by_path_.at(path);
  return known;
}

}  // namespace onnxtrim
