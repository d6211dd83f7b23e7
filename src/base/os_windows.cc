#ifdef _WIN32

#include <fcntl.h>
#include <io.h>
#include <windows.h>

#include <algorithm>
#include <cerrno>
#include <string>
#include <system_error>
#include <vector>

#include "base/os.h"

namespace onnxtrim::os {
namespace {

namespace fs = std::filesystem;

// FileRenameInfoEx and its flags, which older headers lack: replace the target, although it is open.
constexpr auto kRenameInfoEx = static_cast<FILE_INFO_BY_HANDLE_CLASS>(22);
constexpr BOOLEAN kReplaceLikePosix = 3;

bool succeeded(bool is_done) {
  if (!is_done) errno = std::system_category().default_error_condition(static_cast<int>(GetLastError())).value();
  return is_done;
}

HANDLE handle_of(int file) { return reinterpret_cast<HANDLE>(_get_osfhandle(file)); }

int64_t joined(DWORD high, DWORD low) { return static_cast<int64_t>((uint64_t{high} << 32U) | low); }

OVERLAPPED position_at(int64_t offset) {
  OVERLAPPED position{};
  position.Offset = static_cast<DWORD>(offset);
  position.OffsetHigh = static_cast<DWORD>(offset >> 32);
  return position;
}

int open_shared(const fs::path& path, DWORD access, DWORD disposition) {
  // The last flag lets a folder be opened, so that the caller can say that it is one.
  const HANDLE handle = CreateFileW(path.c_str(), access, FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE,
                                    nullptr, disposition, FILE_FLAG_BACKUP_SEMANTICS, nullptr);
  if (!succeeded(handle != INVALID_HANDLE_VALUE)) return -1;
  const int file = _open_osfhandle(reinterpret_cast<intptr_t>(handle), _O_BINARY | _O_NOINHERIT);
  if (file < 0) CloseHandle(handle);
  return file;
}

bool replace_like_posix(const fs::path& from, const fs::path& to) {
  std::error_code ignored;
  const std::wstring name = fs::absolute(to, ignored).native();
  std::vector<std::byte> storage(sizeof(FILE_RENAME_INFO) + (name.size() * sizeof(wchar_t)));
  auto* info = reinterpret_cast<FILE_RENAME_INFO*>(storage.data());
  info->ReplaceIfExists = kReplaceLikePosix;  // The low byte of the flags.
  info->FileNameLength = static_cast<DWORD>(name.size() * sizeof(wchar_t));
  std::ranges::copy(name, &info->FileName[0]);
  const int file = open_shared(from, DELETE, OPEN_EXISTING);
  if (file < 0) return false;
  const bool is_done =
      SetFileInformationByHandle(handle_of(file), kRenameInfoEx, info, static_cast<DWORD>(storage.size()));
  close(file);
  return is_done;
}

bool move(const fs::path& from, const fs::path& to, DWORD flags = 0) {
  return succeeded(MoveFileExW(from.c_str(), to.c_str(), flags));
}

// An open file cannot be replaced there, but it can step aside. A crash in between leaves it under the other name.
bool replace_open_file(const fs::path& from, const fs::path& to) {
  const int cause = errno;
  const fs::path aside = fs::path(to) += ".replaced-" + std::to_string(GetCurrentProcessId());
  const bool is_plain = (GetFileAttributesW(to.c_str()) & (FILE_ATTRIBUTE_DIRECTORY | FILE_ATTRIBUTE_READONLY)) == 0;
  if (is_plain && move(to, aside)) {
    if (move(from, to)) {
      DeleteFileW(aside.c_str());
      return true;
    }
    move(aside, to);
  }
  errno = cause;
  return false;
}

}  // namespace

int open_to_read(const fs::path& path) { return open_shared(path, GENERIC_READ, OPEN_EXISTING); }

int create_new(const fs::path& path) { return open_shared(path, GENERIC_READ | GENERIC_WRITE, CREATE_NEW); }

// Runtimes cannot read a file that is open for writing, so new weights always get a file of their own.
int open_to_extend(const fs::path& /*path*/) {
  errno = ENOTSUP;
  return -1;
}

void restore(int file, const FileIdentity& earlier) { _chsize_s(file, earlier.size); }

// A folder cannot be locked, so a file stands in that nobody else may open and that goes when it is closed.
int lock_folder(const fs::path& folder) {
  const HANDLE handle = CreateFileW((folder / ".onnxtrim-lock").c_str(), GENERIC_WRITE, 0, nullptr, OPEN_ALWAYS,
                                    FILE_FLAG_DELETE_ON_CLOSE, nullptr);
  if (handle != INVALID_HANDLE_VALUE) return _open_osfhandle(reinterpret_cast<intptr_t>(handle), _O_NOINHERIT);
  // Access is denied for as long as the file is being deleted.
  const DWORD cause = GetLastError();
  errno = cause == ERROR_SHARING_VIOLATION || cause == ERROR_ACCESS_DENIED ? EWOULDBLOCK : EIO;
  return -1;
}

void close(int file) { _close(file); }

std::optional<FileIdentity> identify(int file) {
  if (GetFileType(handle_of(file)) != FILE_TYPE_DISK) return FileIdentity();
  BY_HANDLE_FILE_INFORMATION info{};
  if (!succeeded(GetFileInformationByHandle(handle_of(file), &info))) return std::nullopt;
  return FileIdentity{
      info.dwVolumeSerialNumber, static_cast<uint64_t>(joined(info.nFileIndexHigh, info.nFileIndexLow)),
      joined(info.nFileSizeHigh, info.nFileSizeLow),
      joined(info.ftLastWriteTime.dwHighDateTime, info.ftLastWriteTime.dwLowDateTime),
      (info.dwFileAttributes & FILE_ATTRIBUTE_DIRECTORY) != 0 ? fs::file_type::directory : fs::file_type::regular};
}

int64_t read_at(int file, int64_t offset, std::span<std::byte> into) {
  OVERLAPPED position = position_at(offset);
  DWORD count = 0;
  const bool is_read = ReadFile(handle_of(file), into.data(), static_cast<DWORD>(into.size()), &count, &position);
  return succeeded(is_read || GetLastError() == ERROR_HANDLE_EOF) ? int64_t{count} : -1;
}

int64_t write_at(int file, int64_t offset, std::span<const std::byte> bytes) {
  OVERLAPPED position = position_at(offset);
  DWORD count = 0;
  const bool is_written = WriteFile(handle_of(file), bytes.data(), static_cast<DWORD>(bytes.size()), &count, &position);
  return succeeded(is_written) ? int64_t{count} : -1;
}

bool confirm_writes(int file) { return _close(_dup(file)) == 0; }

bool sync(int file) { return _commit(file) == 0; }

// NTFS journals names by itself, and a new file inherits the permissions of its folder.
void sync_folder(const fs::path& /*folder*/) {}
void copy_permissions(const fs::path& /*from*/, int /*file*/) {}

// Only an attempt can tell.
bool may_write_in(const fs::path& /*folder*/) { return true; }

// The other ways are for FAT, network drives and Wine.
bool replace(const fs::path& from, const fs::path& to) {
  return replace_like_posix(from, to) || move(from, to, MOVEFILE_REPLACE_EXISTING) || replace_open_file(from, to);
}

// The folder for temporary files is the user's own.
bool create_private_folder(const fs::path& path) { return succeeded(CreateDirectoryW(path.c_str(), nullptr)); }

int64_t memory_size() {
  MEMORYSTATUSEX status{};
  status.dwLength = sizeof status;
  GlobalMemoryStatusEx(&status);
  return static_cast<int64_t>(status.ullTotalPhys);
}

bool is_terminal(Stream stream) {
  const HANDLE console = handle_of(static_cast<int>(stream));
  DWORD mode = 0;
  return GetConsoleMode(console, &mode) && SetConsoleMode(console, mode | ENABLE_VIRTUAL_TERMINAL_PROCESSING);
}

}  // namespace onnxtrim::os

#endif
