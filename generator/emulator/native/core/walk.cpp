// A walk's budget and its stand-in for global memory. The budget counts steps, so a verdict does not depend on load.
#include "core/walk.h"

#include <sys/mman.h>

#include <algorithm>
#include <unordered_set>
#include <utility>

namespace emu::walk {

Summary summary;

namespace {

// Pages are mapped only where they are touched, so 8 GB of arguments fit any limit on the address space.
constexpr uint64_t chunk_bytes = 1 << 20, max_chunks = 128, page_bytes = 4096;
constexpr int64_t chunk_steps = 256, page_steps = 128;

std::unordered_set<uint64_t> chunks;
uint64_t recent_pages[251];  // any other page probably costs a fault

void unmap() {
  for (uint64_t chunk : chunks) munmap((void *)(chunk * chunk_bytes), chunk_bytes);
  chunks.clear();
  std::ranges::fill(recent_pages, 0);
}

void map(uint64_t chunk) {
  if (chunks.contains(chunk)) return;
  spend(chunk_steps);
  void *wanted = (void *)(chunk * chunk_bytes);
  if (mmap(wanted, chunk_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0) !=
      wanted)
    fail("environment", nullptr, "the addresses that stand for global memory are taken");
  chunks.insert(chunk);
}

}  // namespace

void spend(int64_t steps) {
  if ((summary.steps -= steps) < 0) fail("timeout", nullptr, "the walk has used up its budget");
}

void back(uint64_t address, int64_t bytes) {
  if (uint64_t page = address / page_bytes; std::exchange(recent_pages[page % std::size(recent_pages)], page) != page)
    spend(page_steps);
  if (chunks.size() >= max_chunks) unmap();
  for (uint64_t chunk = address / chunk_bytes; chunk <= (address + bytes - 1) / chunk_bytes; ++chunk) map(chunk);
}

}  // namespace emu::walk

extern "C" [[gnu::visibility("default")]] void emu_start_walk(int64_t steps) { emu::walk::summary = {.steps = steps}; }

extern "C" [[gnu::visibility("default")]] void emu_finish_walk(emu::walk::Summary *summary) {
  *summary = emu::walk::summary;
  emu::walk::unmap();
  emu::walk::forget_calls();
}
