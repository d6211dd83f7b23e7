// The command of the Python package. Most runs need no runtime, and end sooner than an interpreter starts. One that
// asks for the runtime is abandoned before it has written anything, and begins again in Python.
#include <unistd.h>

#include <cerrno>
#include <climits>
#include <cstdint>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <string>
#include <system_error>
#include <vector>

#include "../../native/interruptible_host.h"
#include "base/printable.h"
#include "cli/command_line.h"

#ifdef __APPLE__
#include <mach-o/dyld.h>
#else
#include <sys/auxv.h>
#endif

namespace onnxtrim {
namespace {

namespace fs = std::filesystem;

// It is no std::exception, so that nothing on the way takes it for a failure.
struct RuntimeNeeded {};

[[noreturn]] void abandon_run() {
  throw RuntimeNeeded();  // NOLINT(bugprone-std-exception-baseclass): see above.
}

class HostWithoutPython final : public InterruptibleHost, public Runtime {
 public:
  Runtime* runtime(const RuntimeSettings& /*settings*/) override { return this; }
  Executor* reference() override { abandon_run(); }
  void begin_several_jobs() override { abandon_run(); }

  bool is_available() override { abandon_run(); }
  bool can_optimize() override { abandon_run(); }
  std::vector<std::string> providers() override { abandon_run(); }

 protected:
  std::unique_ptr<Session> load(const Source& /*model*/, const fs::path& /*data_folder*/, int /*threads*/) override {
    abandon_run();
  }
};

// The path by which the command was started, with its links unresolved.
fs::path started_path() {
#ifdef __APPLE__
  char path[PATH_MAX] = {};
  uint32_t size = sizeof path;
  _NSGetExecutablePath(path, &size);
  return path;
#else
  return reinterpret_cast<const char*>(getauxval(AT_EXECFN));  // NOLINT(performance-no-int-to-ptr)
#endif
}

// The installer names the interpreter in the script's first line, where the kernel would cut it at a space.
std::string interpreter_of(const std::string& script) {
  std::string interpreter;
  std::getline(std::ifstream(script).ignore(2), interpreter);
  return interpreter;
}

// Users link to the installed command, and that may itself be a link into an installer's cache, where the script names
// no interpreter yet. So the last installed script along the links counts.
std::string installed_script() {
  fs::path command = started_path();
  std::string script = command.string() + "-script";
  for (std::error_code ignored; fs::is_symlink(command, ignored);) {
    command = command.parent_path() / fs::read_symlink(command, ignored);
    const std::string candidate = command.string() + "-script";
    if (interpreter_of(candidate).starts_with('/')) script = candidate;
  }
  return script;
}

int restart_in_python(std::vector<std::string> arguments) {
  const std::string script = installed_script(), python = interpreter_of(script);
  arguments.insert(arguments.begin(), {script, std::string(kRestarted)});
  if (access(python.c_str(), X_OK) == 0) arguments.insert(arguments.begin(), python);

  std::vector<char*> words;
  words.reserve(arguments.size() + 1);
  for (std::string& argument : arguments) words.push_back(argument.data());
  words.push_back(nullptr);
  execv(words.front(), words.data());
  const std::string cause = std::generic_category().message(errno);
  std::cerr << "onnxtrim: cannot start " << printable(script) << ": " << cause << '\n';
  return 1;
}

}  // namespace
}  // namespace onnxtrim

int main(int count, char** words) {
  const std::vector<std::string> arguments(words + 1, words + count);
  onnxtrim::HostWithoutPython host;
  try {
    return onnxtrim::run_command_line(arguments, host);
  } catch (const onnxtrim::RuntimeNeeded&) {
    constexpr int kCancelled = 130;
    return host.should_cancel() ? kCancelled : onnxtrim::restart_in_python(arguments);
  }
}
