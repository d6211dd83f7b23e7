#pragma once

#include "job/host.h"

namespace onnxtrim {

// The host of a program of our own, which takes over the process's signals.
// The first Ctrl-C lets the run remove its temporary files. A second ends the program at once.
class InterruptibleHost : public Host {
 public:
  InterruptibleHost();
  bool should_cancel() final;
};

}  // namespace onnxtrim
