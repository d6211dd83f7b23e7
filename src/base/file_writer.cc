#include "base/file_writer.h"

#ifdef __linux__
#include <linux/fs.h>
#include <sys/ioctl.h>
#endif

#include <algorithm>
#include <cerrno>
#include <utility>

namespace onnxtrim {
namespace {

// A sync cannot be cancelled, so it never gets more than this to do.
constexpr int64_t kMostUnsynced = int64_t{1} << 26;

}  // namespace

FileWriter::FileWriter(std::filesystem::path path, bool durable, ShouldCancel should_cancel, int64_t start)
    : path_(std::move(path)), should_cancel_(std::move(should_cancel)), durable_(durable), start_(start) {}

void FileWriter::sync_now_and_then(int64_t written) {
  const std::scoped_lock lock(syncing_);
  unsynced_ += written;
  if (unsynced_ < kMostUnsynced) return;
  if (!os::sync(descriptor_->number())) fail_with_errno("write", path_);
  unsynced_ = 0;
}

void FileWriter::write(int64_t offset, std::span<const std::byte> bytes) {
  while (!bytes.empty()) {
    const auto length = static_cast<size_t>(std::min<int64_t>(std::ssize(bytes), kWriteBlock - (offset % kWriteBlock)));
    const int64_t count = os::write_at(descriptor_->number(), start_ + offset, bytes.first(length));
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) fail_with_errno("write", path_);
    bytes = bytes.subspan(count);
    offset += count;
    if (durable_) sync_now_and_then(count);
  }
}

bool FileWriter::share([[maybe_unused]] int64_t offset, [[maybe_unused]] const SourceRange& range) {
#ifdef __linux__
  const auto* file = dynamic_cast<const InputFile*>(range.source.get());
  if (file == nullptr) return false;
  const auto from = file->open();
  const file_clone_range request{from->number(), static_cast<uint64_t>(range.offset),
                                 static_cast<uint64_t>(range.length), static_cast<uint64_t>(start_ + offset)};
  return ::ioctl(descriptor_->number(), FICLONERANGE, &request) == 0;
#else
  return false;
#endif
}

void FileWriter::finish() {
  if (!(durable_ ? os::sync : os::confirm_writes)(descriptor_->number())) fail_with_errno("write", path_);
}

}  // namespace onnxtrim
