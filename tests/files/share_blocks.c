// Preloaded into the command: plays a file system that shares aligned ranges between files, and says when it has.
#define _GNU_SOURCE
#include <errno.h>
#include <linux/fs.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

int ioctl(int file, unsigned long request, void* argument) {
  if (request != FICLONERANGE) return (int)syscall(SYS_ioctl, file, request, argument);
  const struct file_clone_range* range = argument;
  off64_t from = (off64_t)range->src_offset, to = (off64_t)range->dest_offset;
  errno = EINVAL;
  if ((range->src_offset | range->dest_offset | range->src_length) % 4096 != 0) return -1;
  if (copy_file_range((int)range->src_fd, &from, file, &to, range->src_length, 0) != range->src_length) return -1;
  fputs("shared\n", stderr);
  return 0;
}
