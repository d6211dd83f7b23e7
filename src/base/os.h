#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <span>

// The calls on files that POSIX and Windows spell differently. A file is a descriptor of the C runtime.
// One that fails returns false, nothing or a negative number, and sets errno.
namespace onnxtrim::os {

struct FileIdentity {
  uint64_t device = 0, inode = 0;
  int64_t size = 0;
  int64_t modified = 0;                                                   // In the finest unit that the system has.
  std::filesystem::file_type type = std::filesystem::file_type::unknown;  // Or regular, or directory.
  friend bool operator==(const FileIdentity&, const FileIdentity&) = default;
};

// An open file can still be renamed, replaced or removed.
int open_to_read(const std::filesystem::path& path);
int create_new(const std::filesystem::path& path);
// To write at its end. It fails while another run has the file open in this way.
int open_to_extend(const std::filesystem::path& path);
// Gives a file from open_to_extend() the size and the time that it had.
void restore(int file, const FileIdentity& earlier);
// Keeps other runs from locking it until the descriptor is closed. errno is EWOULDBLOCK while one of them has the lock.
int lock_folder(const std::filesystem::path& folder);
void close(int file);

std::optional<FileIdentity> identify(int file);
// Both may do a part only, and return its size.
int64_t read_at(int file, int64_t offset, std::span<std::byte> into);
int64_t write_at(int file, int64_t offset, std::span<const std::byte> bytes);
// Whether the writes so far have succeeded, which a network file system tells late.
bool confirm_writes(int file);
bool sync(int file);
// Some file systems cannot, which is no reason to fail.
void sync_folder(const std::filesystem::path& folder);

bool may_write_in(const std::filesystem::path& folder);
// The owner, group, mode and access control list, as far as the system allows.
void copy_permissions(const std::filesystem::path& from, int file);
// In one step, even while someone reads the file at `to`.
bool replace(const std::filesystem::path& from, const std::filesystem::path& to);
bool create_private_folder(const std::filesystem::path& path);

// The bytes of memory that the machine has.
int64_t memory_size();

enum class Stream : uint8_t { Output = 1, Errors = 2 };
// Whether it is a terminal that takes escape sequences.
bool is_terminal(Stream stream);

}  // namespace onnxtrim::os
