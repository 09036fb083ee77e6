// Finds an overrun from one on-chip buffer into the next. The source no longer names its buffers, but each of its
// expressions was made from one: so an access must lie in one buffer, and so must all the accesses from one site.
#pragma once

#include "core/machine.h"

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

inline void check(Bindings &bindings, Memory memory, int64_t offset, int64_t extent, Access access) {
  const Granule *granules = setup.memories[int(memory)].granules;
  int32_t end = granules[uint64_t(offset) / granule_bytes].buffer_end;
  if (offset + extent > end) overrun(memory, offset, offset + extent - 1, access);
  // A function from TileLang's headers may be given another buffer at each place that calls it.
  uint32_t call = core->operation ? uint64_t(core->operation->site) : 0, site = uint64_t(core->site) + call * 4100;
  uint32_t operand = int(memory) * 2 + int(access), key = site ^ operand << 28;
  Bindings::Binding &bound = bindings.of_site[(site / 4 + operand * 101) % Bindings::count];
  if (bound.key != key) bound = {key, int32_t(offset)};
  else if (granules[uint32_t(bound.offset) / granule_bytes].buffer_end != end)
    overrun(memory, bound.offset, offset, access);
}

// How many of `bytes` bytes at `offset` belong to the version of a buffer in which they start. At least one.
inline int64_t within_version(Memory memory, int64_t offset, int64_t bytes) {
  const OnChip &chip = setup.memories[int(memory)];
  if (offset < 0 || offset >= chip.allocated || offset >= chip.capacity) return 1;
  int64_t end = chip.granules ? chip.granules[uint64_t(offset) / granule_bytes].version_end : chip.allocated;
  end = end < chip.allocated ? end : chip.allocated;
  return offset + bytes < end ? bytes : end - offset;
}

}  // namespace emu::neighbours
