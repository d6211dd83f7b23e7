#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <future>
#include <vector>

#include "base/background.h"
#include "base/cancellation.h"

namespace onnxtrim {

// Calls `task(index, thread)` for each index below `count`, roughly in order. Thread 0 is the caller's, and the only
// one that looks for a cancellation. Once a task throws, no more are begun, and this throws when all threads have
// ended.
template <class Task>
void for_each_in_parallel(size_t count, size_t threads, const ShouldCancel& should_cancel, const Task& task) {
  std::atomic<size_t> next = 0;
  const auto work = [&](size_t thread) {
    try {
      for (size_t index = next++; index < count; index = next++) {
        if (thread == 0) stop_if_cancelled(should_cancel);
        task(index, thread);
      }
    } catch (...) {
      next = count;
      throw;
    }
  };
  std::vector<std::future<void>> others;
  for (size_t thread = 1; thread < std::min(threads, count); ++thread)
    others.push_back(std::async(kInBackground, work, thread));
  work(0);
  for (std::future<void>& other : others) other.get();
}

}  // namespace onnxtrim
