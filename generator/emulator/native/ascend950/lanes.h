// The runtime computes on 64 lanes of 32 bits at a time. Narrower types are widened to that, and narrowed back.
#pragma once

#include "ascend950/simd_arithmetic.h"

namespace emu {

constexpr int chunk_lanes = 64;

union alignas(64) Chunk {
  float f[chunk_lanes];
  int32_t s[chunk_lanes];
  uint32_t u[chunk_lanes];
};

// A result only ever aliases an operand exactly, lane for lane, so these loops are safe to vectorise.
#define EMU_LANES(lane, count) _Pragma("GCC ivdep") for (int lane = 0; lane < (count); ++lane)
#define EMU_EACH(lane) EMU_LANES(lane, chunk_lanes)

// Which elements of a register make up a chunk: those `shift` bits into each slot of the chunk's run of slots.
struct Slots {
  int bytes;
  int chunk;
  int shift = 0;
};

template <class T> T *lanes_of(Register &value) { return reinterpret_cast<T *>(value.bytes); }
template <class T> const T *lanes_of(const Register &value) { return reinterpret_cast<const T *>(value.bytes); }

// Calls `visit` with an unsigned integer as wide as an element.
template <class Visitor> EMU_INLINE void by_width(int element, Visitor visit) {
  if (element == 4) visit(uint32_t());
  else if (element == 2) visit(uint16_t());
  else if (element == 1) visit(uint8_t());
  else visit(uint64_t());
}

// The elements' values: floats as float32, integers extended to 32 bits.
void widen(Type type, const Register &from, Slots slots, Chunk &to);
// Turns float32 values into the bits of a narrower float type, in place. Integers need only truncating.
void narrow(Type type, Chunk &values, Round round = Round::nearest_even, bool saturate = false);
// Writes the low `element` bytes of each active lane into its slot. `mask_shift` finds the slot's deciding bit.
void commit(Register &to, const Chunk &bits, Slots slots, int element, const Mask &mask, int mask_shift, Mode mode);

// SIMD work is counted in issue slots, one for an instruction that handles a register per cycle.
inline void issue_simd(int slots = 1) { issue(Route::simd_compute, slots); }

}  // namespace emu
