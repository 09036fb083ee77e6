// The configuration registers that one call sets and a later one obeys, and the runtime's shared helpers.
#pragma once

#include "ascend950/dma.h"
#include "core/machine.h"

namespace emu {

struct Settings {
  uint32_t pad_value;
  Atomic atomic;
  Type atomic_type;
  bool hf32, hf32_away;
  uint16_t matrices, row_stride, column_stride, matrix_stride;  // of copies into L1, in 32-byte blocks
};
static_assert(sizeof(Settings) <= sizeof(Core::settings));

inline Settings &settings() { return *reinterpret_cast<Settings *>(core->settings); }

constexpr int64_t block_bytes = 32;
constexpr int64_t round_up(int64_t value, int64_t unit) { return (value + unit - 1) / unit * unit; }

// The Cube core has no UB, so its pointers into its Vector cores' are already offsets.
inline int64_t ub_offset(const void *address) { return int64_t(address) - int64_t(core->memory[int(Memory::UB)]); }

inline uint8_t *ub_span(const void *address, const Shape &shape, Access access, int64_t alignment = block_bytes) {
  return local_span(*core, Memory::UB, ub_offset(address), shape, access, alignment);
}

// Where a copy to global memory goes. Under an atomic mode, other cores may update the same bytes.
inline uint8_t *target_span(void *address, const Shape &shape) {
  order::Accessing how(settings().atomic == Atomic::none ? order::Manner::plain : order::Manner::atomic);
  return global_span(address, shape, Access::write);
}

// Copies to global memory, or combines with what is there if an atomic mode is set.
void store_global(uint8_t *to, const uint8_t *from, int64_t bytes);

}  // namespace emu
