// Preloaded into the command: raises $SIGNAL before its $STEP-th change to a name or to permissions.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

static void step(void) {
  static int steps;
  if (++steps != atoi(getenv("STEP"))) return;
  raise(atoi(getenv("SIGNAL")));
  usleep(150000);  // Longer than the command goes without looking for Ctrl-C.
}

#define COUNTED(type, name, parameters, arguments)                 \
  type name parameters {                                           \
    step();                                                        \
    return ((type(*) parameters)dlsym(RTLD_NEXT, #name))arguments; \
  }

COUNTED(int, rename, (const char* from, const char* to), (from, to))
COUNTED(int, link, (const char* from, const char* to), (from, to))
COUNTED(int, remove, (const char* path), (path))
COUNTED(int, fchmod, (int file, mode_t mode), (file, mode))
