#pragma once

#include <filesystem>
#include <optional>
#include <span>
#include <vector>

#include "base/byte_source.h"
#include "base/cancellation.h"
#include "base/input_file.h"

namespace onnxtrim {

// Throws unless a file could be put at `path`: its folder exists, and it is no folder or device itself.
void require_replaceable(const std::filesystem::path& path);

// A file that appears at its path whole, on publish(), or not at all.
class OutputFile {
 public:
  // `size` is what will be written. A durable file and its name also survive a power cut.
  OutputFile(std::filesystem::path path, int64_t size, bool durable, ShouldCancel should_cancel);
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  ~OutputFile();

  // Takes them from that file, if it exists.
  void adopt_permissions(const std::filesystem::path& from);
  void write(std::span<const std::byte> bytes);
  void copy(const SourceRange& range);
  void finish();

  // Replaces whatever is at the path. A symbolic link there is not followed.
  void publish();
  // Gives the finished file a second name, which the caller removes. Copies it where links do not exist.
  void duplicate_at(const std::filesystem::path& other);

 private:
  void flush();
  void advance(int64_t written);
  void write_through(std::span<const std::byte> bytes);
  int64_t copy_in_kernel(const SourceRange& range);
  void take_temporary_name();

  std::filesystem::path path_;
  std::filesystem::path temporary_;  // Empty while the file has no name, and once it is published.
  std::optional<Descriptor> descriptor_;
  std::vector<std::byte> buffer_;
  ShouldCancel should_cancel_;
  bool durable_;
  int64_t unsynced_ = 0;
};

// An unused, hidden name in the folder of `path`.
std::filesystem::path temporary_beside(const std::filesystem::path& path);

}  // namespace onnxtrim
