#include "interruptible_host.h"

#include <csignal>

namespace onnxtrim {
namespace {

// A signal handler can reach nothing but a global.
volatile std::sig_atomic_t is_interrupted = 0;

void interrupt(int /*signal*/) { is_interrupted = 1; }

}  // namespace

InterruptibleHost::InterruptibleHost() {
#ifdef _WIN32
  std::signal(SIGINT, interrupt);
#else
  struct sigaction action = {};
  sigaction(SIGINT, nullptr, &action);
  // A shell has its background jobs ignore it.
  if (action.sa_handler != SIG_IGN) {
    action.sa_handler = interrupt;
    action.sa_flags = SA_RESETHAND | SA_RESTART;
    sigaction(SIGINT, &action, nullptr);
  }
  // Neither a closed pipe nor a limit on the size of files ends a run half way.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
#endif
}

bool InterruptibleHost::should_cancel() { return is_interrupted != 0; }

}  // namespace onnxtrim
