#pragma once

#include <cstddef>
#include <cstdlib>

namespace onnxtrim {

// glibc gives freed memory back to the system at once, so the buffers for each chunk of a weight would be faulted in
// anew, which takes longer than computing it. Once a large block has been freed, it keeps up to twice that size.
inline void let_heap_reuse_buffers() {
#ifdef __GLIBC__
  constexpr size_t kLargeBlock = size_t{4} << 20U;
  void* volatile block = std::malloc(kLargeBlock);  // NOLINT(*-no-malloc, *-owning-memory)
  std::free(block);                                 // NOLINT(*-no-malloc, *-owning-memory)
#endif
}

}  // namespace onnxtrim
