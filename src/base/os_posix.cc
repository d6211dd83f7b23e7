#ifndef _WIN32

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdio>

#include "base/os.h"

namespace onnxtrim::os {

namespace fs = std::filesystem;

constexpr mode_t kDefaultMode = 0666;

// Without O_NONBLOCK, opening a named pipe would wait for a writer.
int open_to_read(const fs::path& path) { return ::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK); }

int create_new(const fs::path& path) {
  return ::open(path.c_str(), O_CREAT | O_EXCL | O_RDWR | O_CLOEXEC, kDefaultMode);
}

void close(int file) { ::close(file); }

std::optional<FileIdentity> identify(int file) {
  struct stat status{};
  if (::fstat(file, &status) != 0) return std::nullopt;
  FileIdentity identity{static_cast<uint64_t>(status.st_dev), status.st_ino, status.st_size, status.st_mtime};
  if (S_ISREG(status.st_mode)) identity.type = fs::file_type::regular;
  if (S_ISDIR(status.st_mode)) identity.type = fs::file_type::directory;
  return identity;
}

int64_t read_at(int file, int64_t offset, std::span<std::byte> into) {
  return ::pread(file, into.data(), into.size(), offset);
}

int64_t write(int file, std::span<const std::byte> bytes) { return ::write(file, bytes.data(), bytes.size()); }

bool confirm_writes(int file) { return ::close(::dup(file)) == 0; }

bool sync(int file) { return ::fsync(file) == 0; }

void sync_folder(const fs::path& folder) {
  const int file = open_to_read(folder);
  if (file < 0) return;
  sync(file);
  close(file);
}

void copy_permissions(const fs::path& from, int file) {
  struct stat status{};
  if (::stat(from.c_str(), &status) == 0) ::fchmod(file, status.st_mode & (S_IRWXU | S_IRWXG | S_IRWXO));
}

bool replace(const fs::path& from, const fs::path& to) { return ::rename(from.c_str(), to.c_str()) == 0; }

bool create_private_folder(const fs::path& path) { return ::mkdir(path.c_str(), S_IRWXU) == 0; }

bool is_terminal(Stream stream) { return ::isatty(static_cast<int>(stream)) != 0; }

}  // namespace onnxtrim::os

#endif
