#include "base/memory_use.h"

#ifdef _WIN32
#include <windows.h>
// It needs windows.h first.
#include <psapi.h>
#elif defined(__APPLE__)
#include <mach/mach.h>
#elif !defined(__wasm__)
#include <unistd.h>

#include <fstream>
#endif

namespace onnxtrim {

int64_t resident_bytes() {
#ifdef _WIN32
  PROCESS_MEMORY_COUNTERS counters{};
  GetProcessMemoryInfo(GetCurrentProcess(), &counters, sizeof counters);
  return static_cast<int64_t>(counters.WorkingSetSize);
#elif defined(__APPLE__)
  mach_task_basic_info info{};
  mach_msg_type_number_t count = MACH_TASK_BASIC_INFO_COUNT;
  task_info(mach_task_self(), MACH_TASK_BASIC_INFO, reinterpret_cast<task_info_t>(&info), &count);
  return static_cast<int64_t>(info.resident_size);
#elif defined(__wasm__)
  constexpr int64_t kPageSize = 65536;
  return static_cast<int64_t>(__builtin_wasm_memory_size(0)) * kPageSize;
#else
  int64_t mapped_pages = 0, resident_pages = 0;
  std::ifstream("/proc/self/statm") >> mapped_pages >> resident_pages;
  return resident_pages * sysconf(_SC_PAGESIZE);
#endif
}

}  // namespace onnxtrim
