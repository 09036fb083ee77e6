// Cooperative threads of control, for cores and for SIMT threads, and the memory under them.
#pragma once

#include <cstdint>

namespace emu {

// A suspended fiber is only its stack pointer, below which nothing is kept.
using Fiber = uint8_t *;

struct Jump {
  Fiber *from;
  Fiber to;
};

// Suspends the caller in `from`. The registers that machine.h sets aside go along unchanged.
extern "C" [[gnu::visibility("hidden")]] void emu_jump(Fiber *from, Fiber to);
[[gnu::always_inline]] inline void jump(Jump between) { emu_jump(between.from, between.to); }

// `entry` must end by jumping away.
Fiber new_fiber(uint8_t *stack_top, void (*entry)());

// Reserved addresses, handed out as zeroed pieces with a guard page below each.
class Region {
 public:
  static constexpr int64_t guard_bytes = 64 << 10;  // a whole page on every Arm kernel too

  // `margin` bytes at each end stay empty.
  Region(int64_t bytes, int64_t margin = 0);
  Region(const Region &) = delete;
  ~Region();

  static constexpr int64_t room_for(int64_t bytes) { return (bytes + 2 * guard_bytes - 1) / guard_bytes * guard_bytes; }
  uint8_t *take(int64_t bytes);

  uint8_t *const begin;
  const int64_t bytes;

 private:
  uint8_t *next;
};

}  // namespace emu
