#include "job/progress.h"

#include <fmt/core.h>

#include <chrono>
#include <iostream>
#include <system_error>

#include "base/os.h"
#include "job/environment.h"

namespace onnxtrim {
namespace {

constexpr std::string_view kClearLine = "\r\x1b[K";

}  // namespace

Progress::Progress(bool is_wanted) {
  if (!is_wanted || !is_capable_terminal(os::Stream::Errors)) return;
  try {
    thread_ = std::thread([this] { show_until_done(); });
  } catch (const std::system_error&) {
    return;  // Where no thread can be started, the run goes on without the line.
  }
}

Progress::~Progress() {
  if (!thread_.joinable()) return;
  {
    const std::scoped_lock lock(mutex_);
    is_done_ = true;
  }
  finished_.notify_one();
  thread_.join();
}

void Progress::set_stage(std::string_view stage) {
  const std::scoped_lock lock(mutex_);
  stage_ = stage;
}

void Progress::set_check_step(const CheckProgress& progress) {
  const auto& [step, done, total] = progress;
  set_stage(total > 1 ? fmt::format("{} ({} of {})", step, done + 1, total) : step);
}

void Progress::show_until_done() {
  const auto start = std::chrono::steady_clock::now();
  std::unique_lock lock(mutex_);
  int seconds = 1;
  for (; !finished_.wait_until(lock, start + std::chrono::seconds(seconds), [&] { return is_done_; }); ++seconds)
    std::cerr << fmt::format("{}{}... {} s", kClearLine, stage_, seconds) << std::flush;
  if (seconds > 1) std::cerr << kClearLine << std::flush;
}

}  // namespace onnxtrim
