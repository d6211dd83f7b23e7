#include <memory>

#include "cli/command_line.h"
#include "interruptible_host.h"
#include "runtime.h"

#ifdef _WIN32
#include <windows.h>
#endif

namespace onnxtrim {
namespace {

class NativeHost final : public InterruptibleHost {
 public:
  Runtime* runtime(const RuntimeSettings& settings) override {
    runtime_ = make_runtime(settings, [this] { return should_cancel(); });
    return runtime_.get();
  }

 private:
  std::unique_ptr<Runtime> runtime_;
};

}  // namespace
}  // namespace onnxtrim

int main(int count, char** arguments) {
#ifdef _WIN32
  // The manifest does the same for the arguments and for paths.
  SetConsoleOutputCP(CP_UTF8);
#endif
  onnxtrim::NativeHost host;
  return onnxtrim::run_command_line({arguments + 1, arguments + count}, host);
}
