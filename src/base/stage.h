#pragma once

#include "onnxtrim/profiler.h"

namespace onnxtrim {

// A stage that lasts as long as this object. Without a profiler it does nothing.
class Stage {
 public:
  Stage(Profiler* profiler, std::string_view name) : profiler_(profiler) {
    if (profiler_ != nullptr) profiler_->begin_stage(name);
  }
  Stage(const Stage&) = delete;
  Stage& operator=(const Stage&) = delete;
  ~Stage() {
    if (profiler_ != nullptr) profiler_->end_stage();
  }

 private:
  Profiler* profiler_;
};

template <class Work>
auto in_stage(Profiler* profiler, std::string_view name, const Work& work) {
  const Stage stage(profiler, name);
  return work();
}

}  // namespace onnxtrim
