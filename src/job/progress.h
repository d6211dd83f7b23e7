#pragma once

#include <condition_variable>
#include <mutex>
#include <string>
#include <string_view>
#include <thread>

#include "onnxtrim/check.h"

namespace onnxtrim {

// From its first second until it is destroyed, keeps a line on standard error that says what the run is doing.
// It is silent unless that is a terminal.
class Progress {
 public:
  explicit Progress(bool is_wanted);
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress();

  void set_stage(std::string_view stage);
  void set_check_step(const CheckProgress& progress);

 private:
  void show_until_done();

  std::mutex mutex_;
  std::condition_variable finished_;
  std::string stage_;
  bool is_done_ = false;
  std::thread thread_;
};

}  // namespace onnxtrim
