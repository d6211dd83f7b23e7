// The command's operator new. A run makes millions of short lists of dims and values, and would spend a third of its
// instructions in malloc. Small blocks come from slabs of one size each instead, and are reused but never given back.
#include <sys/mman.h>
#include <sys/resource.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <new>

namespace {

constexpr size_t kGrain = 16, kLargestBlock = 512, kSlabBytes = size_t{16} << 10U, kHugePage = size_t{2} << 20U;
// Only address space is reserved. What does not fit, or all if that is refused, comes from malloc.
constexpr size_t kRegionBytes = size_t{1} << 30U;

struct FreeBlock {
  FreeBlock* next;
};

// These are set before main(), and then only the main thread takes slabs.
constinit std::byte* region = nullptr;
constinit size_t region_bytes = 0;
constinit std::array<uint8_t, kRegionBytes / kSlabBytes> grains_in_slab{};
constinit thread_local size_t slabs_taken = kRegionBytes / kSlabBytes;
constinit thread_local std::array<FreeBlock*, (kLargestBlock / kGrain) + 1> free_blocks{};

bool is_limited(int resource) {
  rlimit limit{};
  return getrlimit(resource, &limit) != 0 || limit.rlim_cur != RLIM_INFINITY;
}

[[gnu::constructor]] void reserve_region() {
  // The whole region would count against such a limit.
  if (is_limited(RLIMIT_AS) || is_limited(RLIMIT_DATA)) return;
  void* start = mmap(nullptr, kRegionBytes + kHugePage, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (start == MAP_FAILED) return;
  region = static_cast<std::byte*>(start) + (-reinterpret_cast<uintptr_t>(start) % kHugePage);
  region_bytes = kRegionBytes;
  slabs_taken = 0;
#ifdef __linux__
  madvise(region, kRegionBytes, MADV_HUGEPAGE);
#endif
}

void give_back(void* block, size_t grains) { free_blocks[grains] = new (block) FreeBlock{free_blocks[grains]}; }

[[gnu::noinline]] void* allocate_slowly(size_t size, size_t grains) {
  if (size > kLargestBlock || slabs_taken == grains_in_slab.size()) {
    if (void* block = std::malloc(size > 0 ? size : 1)) return block;
    throw std::bad_alloc();
  }
  grains_in_slab[slabs_taken] = static_cast<uint8_t>(grains);
  std::byte* slab = region + (kSlabBytes * slabs_taken++);
  for (size_t index = kSlabBytes / (grains * kGrain); --index > 0;) give_back(slab + (index * grains * kGrain), grains);
  return slab;
}

}  // namespace

void* operator new(size_t size) {
  const size_t grains = size > 0 ? (size + kGrain - 1) / kGrain : 1;
  FreeBlock* block = size <= kLargestBlock ? free_blocks[grains] : nullptr;
  if (block == nullptr) return allocate_slowly(size, grains);
  free_blocks[grains] = block->next;
  return block;
}

void operator delete(void* block) noexcept {
  const uintptr_t offset = reinterpret_cast<uintptr_t>(block) - reinterpret_cast<uintptr_t>(region);
  if (offset >= region_bytes) return std::free(block);
  give_back(block, grains_in_slab[offset / kSlabBytes]);
}

void operator delete(void* block, size_t /*size*/) noexcept { operator delete(block); }
