#pragma once

#include <future>

namespace onnxtrim {

// For std::async(): in a thread of its own if one can be started, else in the thread that asks for the result.
// Emscripten's libc++ waits for ever for a thread that failed to start, so where none can it must not try.
#if defined(__EMSCRIPTEN__) && !defined(__EMSCRIPTEN_PTHREADS__)
constexpr std::launch kInBackground = std::launch::deferred;
#else
constexpr std::launch kInBackground = std::launch::async | std::launch::deferred;
#endif

}  // namespace onnxtrim
