#pragma once

#include <filesystem>
#include <mutex>
#include <optional>
#include <span>

#include "base/byte_source.h"
#include "base/cancellation.h"
#include "base/input_file.h"

namespace onnxtrim {

// A write of one aligned block fills one large page of the system's cache, from a buffer that stays in the core's.
// That takes half the time of copy_file_range(), whose writes are small and unaligned. Larger pages can be slow to
// find.
constexpr int64_t kWriteBlock = int64_t{1} << 18;

// Writes to an open file, in any order. A durable file also survives a power cut once it is finished.
class FileWriter {
 public:
  FileWriter(const FileWriter&) = delete;
  FileWriter& operator=(const FileWriter&) = delete;

  // Safe from several threads.
  void write(int64_t offset, std::span<const std::byte> bytes);
  // Lets the file use the range's own blocks on disk. Few file systems can, and only for aligned ranges.
  bool share(int64_t offset, const SourceRange& range);
  void finish();

  const std::filesystem::path& path() const { return path_; }
  const ShouldCancel& should_cancel() const { return should_cancel_; }

 protected:
  // Offsets count from byte `start` of the file.
  FileWriter(std::filesystem::path path, bool durable, ShouldCancel should_cancel, int64_t start = 0);
  ~FileWriter() = default;

  bool is_durable() const { return durable_; }
  std::optional<Descriptor>& descriptor() { return descriptor_; }

 private:
  void sync_now_and_then(int64_t written);

  std::filesystem::path path_;
  std::optional<Descriptor> descriptor_;
  ShouldCancel should_cancel_;
  bool durable_;
  int64_t start_;
  std::mutex syncing_;
  int64_t unsynced_ = 0;
};

}  // namespace onnxtrim
