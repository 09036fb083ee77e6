// SIMT threads, their barrier, and the meeting of a warp's lanes.
#pragma once

#include "core/fiber.h"
#include "core/machine.h"

namespace emu {

constexpr int warp_lanes = 32, max_threads = 2048;

// What the lanes of a warp brought to an operation that they do together.
struct Exchange {
  uint64_t values[warp_lanes];
  uint32_t active;
  bool has_result;  // for the first lane that goes on to leave what the others need too
  uint64_t result;
};

void run_threads(int count, const uint32_t (&shape)[3], void (*body)(void *), void *closure);
// These never change under running code, so the compiler may ask once.
[[gnu::const]] int64_t block_now();
[[gnu::const]] int thread_now();
[[gnu::const]] uint32_t thread_coordinate(int axis);
[[gnu::const]] uint32_t thread_extent(int axis);
int threads_finished();

// The caller must make the jump, which comes back when the wait is over.
Jump wait_at_barrier(int line);
// Lanes that diverged meet those at the same source line.
Jump wait_for_warp(uint64_t value, int line);
Exchange &exchanged();
// Lets other threads run, and other cores too if these are all stuck. Returns how many cores were polling.
int poll_in_thread();

}  // namespace emu
