#ifndef _WIN32

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>
#ifdef __linux__
#include <linux/limits.h>
#include <sys/xattr.h>
#elif defined(__APPLE__)
#include <copyfile.h>
#endif

#include <array>
#include <cerrno>
#include <cstdio>
#include <string>

#include "base/os.h"

namespace onnxtrim::os {

namespace fs = std::filesystem;

namespace {

constexpr mode_t kDefaultMode = 0666;
constexpr int64_t kNanosecondsPerSecond = 1'000'000'000;

int64_t modification_time(const struct stat& status) {
#ifdef __APPLE__
  const timespec& time = status.st_mtimespec;
#else
  const timespec& time = status.st_mtim;
#endif
  // A time centuries away wraps round, which still tells it from others.
  return static_cast<int64_t>((static_cast<uint64_t>(time.tv_sec) * kNanosecondsPerSecond) + time.tv_nsec);
}

int lock_or_close(int file) {
  if (file < 0 || ::flock(file, LOCK_EX | LOCK_NB) == 0) return file;
  const int cause = errno;
  ::close(file);
  errno = cause;
  return -1;
}

// Returns false if the file has a list that the copy has not.
bool copy_access_control_list([[maybe_unused]] const fs::path& from, [[maybe_unused]] int file) {
#ifdef __linux__
  constexpr const char* kName = "system.posix_acl_access";
  std::string list(XATTR_SIZE_MAX, '\0');
  const ssize_t size = ::getxattr(from.c_str(), kName, list.data(), list.size());
  if (size > 0 && ::fsetxattr(file, kName, list.data(), size, 0) == 0) return true;
  ::fremovexattr(file, kName);  // It may have inherited one from its folder.
  return size <= 0;
#elif defined(__APPLE__)
  const int source = open_to_read(from);
  const bool is_copied = ::fcopyfile(source, file, nullptr, COPYFILE_ACL) == 0;
  ::close(source);
  return is_copied;
#else
  return true;
#endif
}

}  // namespace

// Without O_NONBLOCK, opening a named pipe would wait for a writer.
int open_to_read(const fs::path& path) { return ::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK); }

int create_new(const fs::path& path) {
  return ::open(path.c_str(), O_CREAT | O_EXCL | O_RDWR | O_CLOEXEC, kDefaultMode);
}

int open_to_extend([[maybe_unused]] const fs::path& path) {
#ifdef __EMSCRIPTEN__
  errno = ENOTSUP;  // Its locks always succeed, so two runs could write to the same bytes.
  return -1;
#else
  return lock_or_close(::open(path.c_str(), O_WRONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK));
#endif
}

void restore(int file, const FileIdentity& earlier) {
  if (::ftruncate(file, earlier.size) != 0) return;
  std::array<timespec, 2> times{};
  times[0].tv_nsec = UTIME_OMIT;
  times[1].tv_sec = earlier.modified / kNanosecondsPerSecond;
  times[1].tv_nsec = static_cast<long>(earlier.modified % kNanosecondsPerSecond);
  ::futimens(file, times.data());
}

int lock_folder(const fs::path& folder) { return lock_or_close(open_to_read(folder)); }

void close(int file) { ::close(file); }

std::optional<FileIdentity> identify(int file) {
  struct stat status{};
  if (::fstat(file, &status) != 0) return std::nullopt;
  FileIdentity identity{static_cast<uint64_t>(status.st_dev), status.st_ino, status.st_size, modification_time(status)};
  if (S_ISREG(status.st_mode)) identity.type = fs::file_type::regular;
  if (S_ISDIR(status.st_mode)) identity.type = fs::file_type::directory;
  return identity;
}

int64_t read_at(int file, int64_t offset, std::span<std::byte> into) {
  return ::pread(file, into.data(), into.size(), offset);
}

int64_t write_at(int file, int64_t offset, std::span<const std::byte> bytes) {
  return ::pwrite(file, bytes.data(), bytes.size(), offset);
}

bool confirm_writes(int file) { return ::close(::dup(file)) == 0; }

bool sync(int file) { return ::fsync(file) == 0; }

void sync_folder(const fs::path& folder) {
  const int file = open_to_read(folder);
  if (file < 0) return;
  sync(file);
  close(file);
}

bool may_write_in(const fs::path& folder) { return ::faccessat(AT_FDCWD, folder.c_str(), W_OK, AT_EACCESS) == 0; }

void copy_permissions(const fs::path& from, int file) {
  struct stat status{};
  if (::stat(from.c_str(), &status) != 0) return;
  const bool has_group =
      ::fchown(file, status.st_uid, status.st_gid) == 0 || ::fchown(file, static_cast<uid_t>(-1), status.st_gid) == 0;
  const bool has_list = copy_access_control_list(from, file);
  mode_t mode = status.st_mode & (S_IRWXU | S_IRWXG | S_IRWXO);
  // The group's rights were meant for someone else then, so it gets no more than everybody.
  if (!has_group || !has_list) mode &= ~mode_t{S_IRWXG} | ((mode & S_IRWXO) << 3U);
  ::fchmod(file, mode);
}

bool replace(const fs::path& from, const fs::path& to) { return ::rename(from.c_str(), to.c_str()) == 0; }

bool create_private_folder(const fs::path& path) { return ::mkdir(path.c_str(), S_IRWXU) == 0; }

int64_t memory_size() { return int64_t{::sysconf(_SC_PHYS_PAGES)} * ::sysconf(_SC_PAGESIZE); }

bool is_terminal(Stream stream) { return ::isatty(static_cast<int>(stream)) != 0; }

}  // namespace onnxtrim::os

#endif
