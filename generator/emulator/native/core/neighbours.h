// Finds an overrun from one on-chip buffer into the next. The source no longer names its buffers, but each of its
// expressions was made from one: so an access must lie in one buffer, and so must all the accesses from one site.
#pragma once

#include "core/threads.h"

namespace emu::neighbours {

constexpr int64_t granule_bytes = 32;

// Where the buffer ends that holds a granule, and the version of it. Buffers that share bytes count as one.
struct Granule {
  int32_t buffer_end, version_end;
};

// Where each site first went. Two sites may displace each other, which can only hide an overrun.
struct Bindings {
  static constexpr int count = 1024;
  struct Binding {
    uint32_t key;
    int32_t offset;
  } of_site[count];
  int32_t strayed_from, strayed_to = -1;  // in UB, by a numbered access that is about to be made
};

[[noreturn, gnu::noinline]] inline void overrun(Memory memory, int64_t started, int64_t reached, Access access) {
  fail({.kind = "out_of_bounds",
        .hazard = "overrun",
        .buffer = setup.memories[int(memory)].name,
        .begin = started,
        .end = reached + 1,
        .side_count = 1,
        .sides = {side_now(access)}});
}

inline int32_t buffer_end(Memory memory, uint32_t offset) {
  return setup.memories[int(memory)].granules[offset / granule_bytes].buffer_end;
}

// Where a site first went, if that was another buffer; otherwise -1. `operand` tells one site's accesses apart.
inline int32_t elsewhere(Bindings &bindings, uint32_t site, uint32_t operand, Memory memory, int32_t offset) {
  Bindings::Binding &bound = bindings.of_site[(site / 4 + operand * 101) % Bindings::count];
  if (uint32_t key = site ^ operand << 27; bound.key != key) bound = {key, offset};
  return buffer_end(memory, bound.offset) == buffer_end(memory, offset) ? -1 : bound.offset;
}

inline void check(Bindings &bindings, Memory memory, int64_t offset, int64_t extent, Access access) {
  if (offset + extent > buffer_end(memory, offset)) overrun(memory, offset, offset + extent - 1, access);
  if (memory == Memory::UB && uint64_t(bindings.strayed_to - offset) < uint64_t(extent))
    overrun(memory, bindings.strayed_from, bindings.strayed_to, access);
  // A function from TileLang's headers may be given another buffer at each place that calls it.
  uint32_t call = core->operation ? uint64_t(core->operation->site) : 0, site = uint64_t(core->site) + call * 4100;
  if (int32_t first = elsewhere(bindings, site, int(memory) * 2 + int(access), memory, offset); first >= 0)
    overrun(memory, first, offset, access);
}

// How many of `bytes` bytes at `offset` belong to the version of a buffer in which they start. At least one.
inline int64_t within_version(Memory memory, int64_t offset, int64_t bytes) {
  const OnChip &chip = setup.memories[int(memory)];
  if (offset < 0 || offset >= chip.allocated || offset >= chip.capacity) return 1;
  int64_t end = chip.granules ? chip.granules[uint64_t(offset) / granule_bytes].version_end : chip.allocated;
  end = end < chip.allocated ? end : chip.allocated;
  return offset + bytes < end ? bytes : end - offset;
}

void note_numbered(int number, const void *address);

}  // namespace emu::neighbours

namespace emu {

// What neighbours.py wraps around a pointer to UB. One thread is enough to link the unrolled turns of a loop.
template <int number, class T> struct Numbered {
  T *base;
  [[gnu::always_inline]] T *operator+(int64_t index) const {
    if (!thread_now()) neighbours::note_numbered(number, base + index);
    return base + index;
  }
  [[gnu::always_inline]] T &operator[](int64_t index) const { return *(*this + index); }
};

template <int number, class T> [[gnu::always_inline]] inline Numbered<number, T> numbered(T *base) { return {base}; }

}  // namespace emu
