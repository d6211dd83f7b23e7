#pragma once

#include <memory>

#include "base/file_writer.h"

namespace onnxtrim {

// Bytes added to the end of a file. They are cut off again when this object goes, unless they are kept.
class FileTail final : public FileWriter {
 public:
  // The result is null if the file is read-only, or another run is adding to it. Throws if it has changed since it was
  // read.
  static std::unique_ptr<FileTail> begin(const InputFile& file, ShouldCancel should_cancel);
  ~FileTail();

  void keep() { earlier_.reset(); }

 private:
  FileTail(const InputFile& file, int number, ShouldCancel should_cancel);

  std::optional<os::FileIdentity> earlier_;
};

}  // namespace onnxtrim
