#include "base/file_tail.h"

#include <system_error>
#include <utility>

namespace onnxtrim {

namespace fs = std::filesystem;

std::unique_ptr<FileTail> FileTail::begin(const InputFile& file, ShouldCancel should_cancel) {
  // The system would let an administrator write to a file that is marked read-only.
  std::error_code ignored;
  if ((fs::status(file.path(), ignored).permissions() & fs::perms::owner_write) == fs::perms::none) return nullptr;
  const int number = os::open_to_extend(file.path());
  if (number < 0) return nullptr;
  std::unique_ptr<FileTail> tail(new FileTail(file, number, std::move(should_cancel)));
  file.require_unchanged();
  tail->earlier_ = os::identify(number);
  if (!tail->earlier_) fail_with_errno("write", file.path());
  return tail;
}

FileTail::FileTail(const InputFile& file, int number, ShouldCancel should_cancel)
    : FileWriter(file.path(), /*durable=*/true, std::move(should_cancel), file.size()) {
  descriptor().emplace(number);
}

FileTail::~FileTail() {
  if (earlier_) os::restore(descriptor()->number(), *earlier_);
}

}  // namespace onnxtrim
