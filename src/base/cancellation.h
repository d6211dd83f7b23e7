#pragma once

#include <functional>

#include "onnxtrim/error.h"

namespace onnxtrim {

// May be empty. Only the thread that started the run calls it.
using ShouldCancel = std::function<bool()>;

inline void stop_if_cancelled(const ShouldCancel& should_cancel) {
  if (should_cancel && should_cancel()) throw Error(ErrorKind::Cancelled, "cancelled");
}

}  // namespace onnxtrim
