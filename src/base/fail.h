#pragma once

#include <fmt/core.h>

#include <utility>

#include "base/printable.h"
#include "onnxtrim/error.h"

namespace onnxtrim {

// Messages quote names from the model, so the whole line is made printable here, once.
template <class... Args>
[[noreturn]] void fail(ErrorKind kind, fmt::format_string<Args...> format, Args&&... args) {
  throw Error(kind, printable(fmt::format(format, std::forward<Args>(args)...)));
}

}  // namespace onnxtrim
