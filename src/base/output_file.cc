#include "base/output_file.h"

#ifdef __linux__
#include <fcntl.h>
#include <unistd.h>
#endif

#include <algorithm>
#include <random>
#include <system_error>
#include <utility>
#include <vector>

#include "base/fail.h"

namespace onnxtrim {
namespace {

namespace fs = std::filesystem;

constexpr int64_t kSmallestLinkedFile = int64_t{1} << 24;

// A file without a name leaves nothing behind, however the process ends. Negative where there is no such thing.
int open_nameless([[maybe_unused]] const fs::path& folder) {
#ifdef __linux__
  constexpr mode_t kDefaultMode = 0666;
  if (::access("/proc/self/fd", X_OK) == 0) return ::open(folder.c_str(), O_TMPFILE | O_RDWR | O_CLOEXEC, kDefaultMode);
#endif
  return -1;
}

}  // namespace

void require_replaceable(const fs::path& path) {
  std::error_code ignored;
  if (!fs::is_directory(folder_of(path), ignored)) {
    fail(ErrorKind::Io, "cannot write '{}': there is no folder '{}'", path.string(), folder_of(path).string());
  }
  const fs::file_status status = fs::status(path, ignored);
  if (!path.has_filename() || (fs::exists(status) && !fs::is_regular_file(status))) {
    fail(ErrorKind::Io, "cannot write '{}': it is {}", path.string(),
         fs::is_directory(status) ? "a folder" : "not a regular file");
  }
  if (!os::may_write_in(folder_of(path))) fail_with_errno("write", path);
}

fs::path temporary_beside(const fs::path& path) {
  std::random_device random;
  return path.parent_path() / fmt::format("{}{:08x}{:08x}", kTemporaryPrefix, random(), random());
}

OutputFile::OutputFile(fs::path path, [[maybe_unused]] int64_t size, bool durable, ShouldCancel should_cancel)
    : FileWriter(std::move(path), durable, std::move(should_cancel)) {
  require_replaceable(this->path());
  int number = open_nameless(folder_of(this->path()));
  if (number < 0) {
    temporary_ = temporary_beside(this->path());
    number = os::create_new(temporary_);
    if (number < 0) fail_with_errno("write", this->path());
  }
  descriptor().emplace(number);
  adopt_permissions(this->path());
#ifdef __linux__
  // Writing into reserved space is faster. If the space is not there, a write says so.
  ::fallocate(number, FALLOC_FL_KEEP_SIZE, 0, size);
#endif
}

OutputFile::~OutputFile() {
  descriptor().reset();
  std::error_code ignored;
  if (!temporary_.empty()) fs::remove(temporary_, ignored);
}

void OutputFile::adopt_permissions(const fs::path& from) { os::copy_permissions(from, descriptor()->number()); }

const fs::path& OutputFile::temporary_path() {
#ifdef __linux__
  if (temporary_.empty()) {
    const std::string self = fmt::format("/proc/self/fd/{}", descriptor()->number());
    fs::path name = temporary_beside(path());
    if (::linkat(AT_FDCWD, self.c_str(), AT_FDCWD, name.c_str(), AT_SYMLINK_FOLLOW) != 0)
      fail_with_errno("write", path());
    temporary_ = std::move(name);
  }
#endif
  // On Windows, runtimes cannot read a file that is open for writing.
  descriptor().reset();
  return temporary_;
}

void OutputFile::publish_as(const fs::path& name) {
  if (!os::replace(temporary_path(), name)) fail_with_errno("write", name);
  temporary_.clear();
  if (is_durable()) os::sync_folder(folder_of(name));
}

// onnx.load() refuses a data file for as long as it has two names.
void duplicate_file(const fs::path& from, const fs::path& to) {
  const auto source = std::make_shared<const InputFile>(from);
  if (source->size() >= kSmallestLinkedFile) {
    std::error_code error;
    fs::create_hard_link(from, to, error);
    if (!error) return;
  }
  OutputFile duplicate(to, source->size(), /*durable=*/false, {});
  duplicate.adopt_permissions(from);
  std::vector<std::byte> buffer(kWriteBlock);
  for (int64_t offset = 0; offset < source->size(); offset += kWriteBlock) {
    const std::span block = std::span(buffer).first(std::min(source->size() - offset, kWriteBlock));
    source->read(offset, block);
    duplicate.write(offset, block);
  }
  duplicate.finish();
  duplicate.publish();
}

}  // namespace onnxtrim
