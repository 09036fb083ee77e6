// A load has no mask, so it need only start inside its buffer: lanes past the end do not count as read.
// A store must keep every active lane inside.
#include "ascend950/simd_memory.h"

#include <cstring>

#include "ascend950/lanes.h"
#include "ascend950/settings.h"
#include "core/fences.h"
#include "core/neighbours.h"

namespace emu {
namespace {

uint64_t sample_of(const Register &value) { return *lanes_of<uint64_t>(value); }

// Checks a load of `bytes` bytes, which `unpack` then turns into a register.
template <class Unpack>
EMU_INLINE void load_with(Register &to, const void *from, int element, int64_t bytes, Unpack unpack) {
  int64_t offset = ub_offset(from), counted = neighbours::within_version(Memory::UB, offset, bytes);
  if (offset + bytes > setup.memories[int(Memory::UB)].capacity) counted = bytes;
  const uint8_t *ub =
      ub_span(from, {counted < element ? element : counted}, Access::read, bytes < block_bytes ? bytes : block_bytes);
  issue(Route::simd_load, bytes > register_bytes ? 2 : 1);
  unpack(ub);
  if (fences::watching()) fences::load(fences::vector_load, offset, counted, sample_of(to));
}

// For a load whose address comes from a register.
const uint8_t *gather_span(const void *from, int64_t bytes) {
  const uint8_t *ub = ub_span(from, {bytes}, Access::read, bytes);
  if (fences::watching()) fences::load(fences::vector_load, ub_offset(from), bytes), fences::use_loads();
  return ub;
}

// `value` is what the bytes will hold, where a register has them in a row.
uint8_t *store_span(void *to, int64_t bytes, int64_t alignment, const Register &from, const void *value) {
  uint8_t *ub = ub_span(to, {bytes}, Access::write, alignment);
  if (fences::watching()) fences::store(fences::vector_store, ub_offset(to), bytes, sample_of(from), value);
  return ub;
}

// Calls `visit` with the first lane and the length of each run of active lanes.
template <class Visitor> EMU_INLINE void each_run(const uint8_t *mask, int element, int lanes, Visitor visit) {
  for (int first = 0, end; first < lanes; first = end + 1) {
    for (end = first; end < lanes && mask[end * element];) ++end;
    if (end > first) visit(first, end - first);
  }
}

int count_active(int element, const Mask &mask) {
  int active = 0;
  by_width(element, [&]<class T>(T) {
    EMU_LANES(i, int(register_bytes / sizeof(T))) active += lanes_of<T>(mask)[i] & 1;
  });
  return active;
}

template <class Wide, class Thin> void extend(Register &to, const uint8_t *from) {
  EMU_LANES(i, int(register_bytes / sizeof(Wide))) lanes_of<Wide>(to)[i] = reinterpret_cast<const Thin *>(from)[i];
}

template <class Wide, class Thin> void blend(uint8_t *to, const Register &from, const Mask &mask) {
  Thin *target = reinterpret_cast<Thin *>(to);
  EMU_LANES(i, int(register_bytes / sizeof(Wide))) {
    Thin active = -(lanes_of<Wide>(mask)[i] & 1);
    target[i] = (lanes_of<Wide>(from)[i] & active) | (target[i] & ~active);
  }
}

// Element `i` of the register is element `i * numerator / denominator` in memory.
void resample(int element, Register &to, const void *from, int numerator, int denominator) {
  load_with(to, from, element, register_bytes * numerator / denominator, [&](const uint8_t *ub) {
    for (int i = 0; i < register_bytes / element; ++i)
      memcpy(to.bytes + i * element, ub + i * numerator / denominator * element, element);
  });
}

bool any_active(const Mask &mask, int block_start) { return memchr(mask.bytes + block_start, 1, block_bytes); }

uint32_t index_at(const Register &indices, int offset, int lane_bytes) {
  return lane_bytes == 2 ? lanes_of<uint16_t>(indices)[offset / 2] : lanes_of<uint32_t>(indices)[offset / 4];
}

}  // namespace

void load(Load how, int element, Register &to, const void *from) {
  core->site = EMU_CALLER;
  auto take = [&](int64_t bytes, auto unpack) { load_with(to, from, element, bytes, unpack); };
  switch (how) {
    case Load::whole: return take(register_bytes, [&](const uint8_t *ub) { memcpy(to.bytes, ub, register_bytes); });
    case Load::element:
      return take(element, [&](const uint8_t *ub) {
        by_width(element, [&]<class T>(T) { to = splat_bits(*(const T *)ub, element); });
      });
    case Load::block:
      return take(block_bytes, [&](const uint8_t *ub) {
        for (int offset = 0; offset < register_bytes; offset += block_bytes) memcpy(to.bytes + offset, ub, block_bytes);
      });
    case Load::element_per_block: return resample(element, to, from, 1, block_bytes / element);
    case Load::repeat_twice: return resample(element, to, from, 1, 2);
    case Load::every_other: return resample(element, to, from, 2, 1);
    case Load::to_quarter_width:
      return take(register_bytes / 4, [&](const uint8_t *ub) { extend<uint32_t, uint8_t>(to, ub); });
    case Load::to_half_width: {
      auto unpack = element == 2   ? extend<uint32_t, uint16_t>
                    : element == 1 ? extend<uint16_t, uint8_t>
                                   : extend<uint64_t, uint32_t>;
      return take(register_bytes / 2, [&](const uint8_t *ub) { unpack(to, ub); });
    }
  }
}

void store(int element, int kept, void *to, const Register &from, const Mask &mask) {
  core->site = EMU_CALLER;
  issue(Route::simd_store, 1);
  uint8_t *ub = static_cast<uint8_t *>(to);
  auto check = [&](int first, int count) {
    store_span(ub + first * kept, count * kept, 1, from, kept == element ? from.bytes + first * kept : nullptr);
  };
  int lanes = register_bytes / element, active = count_active(element, mask);
  if (!active) return;
  if (active == lanes) check(0, lanes);
  else each_run(mask.bytes, element, lanes, check);
  if (ub_offset(to) % block_bytes) check_aligned("an address", "UB", ub_offset(to), block_bytes);
  if (kept == element) by_width(element, [&]<class T>(T) { blend<T, T>(ub, from, mask); });
  else if (element == 4)
    kept == 2 ? blend<uint32_t, uint16_t>(ub, from, mask) : blend<uint32_t, uint8_t>(ub, from, mask);
  else element == 2 ? blend<uint16_t, uint8_t>(ub, from, mask) : blend<uint64_t, uint32_t>(ub, from, mask);
}

void store_first(int element, void *to, const Register &from) {
  core->site = EMU_CALLER;
  issue(Route::simd_store, 1);
  memcpy(store_span(to, element, element, from, from.bytes), from.bytes, element);
}

void store_blocks(int element, void *to, const Register &from, int block_stride, const Mask &mask) {
  core->site = EMU_CALLER;
  issue(Route::simd_store, 1);
  int lanes = block_bytes / element, active = count_active(element, mask);
  if (active && ub_offset(to) % block_bytes) check_aligned("an address", "UB", ub_offset(to), block_bytes);
  for (int block = 0; block < register_bytes; block += block_bytes) {
    auto copy = [&](int first, int count) {
      const uint8_t *value = from.bytes + block + first * element;
      uint8_t *target = (uint8_t *)to + block * block_stride + first * element;
      memcpy(store_span(target, count * element, 1, from, value), value, count * element);
    };
    if (active == register_bytes / element) copy(0, lanes);
    else each_run(mask.bytes + block, element, lanes, copy);
  }
}

void gather(int element, int lane_bytes, Register &to, const void *from, const Register &indices, const Mask &mask) {
  core->site = EMU_CALLER;
  issue(Route::simd_load, 2 * register_bytes / block_bytes);
  Register result = {};
  by_width(element, [&]<class T>(T) {
    for (int offset = 0; offset < register_bytes; offset += lane_bytes)
      if (mask.bytes[offset])
        *(T *)(result.bytes + offset) = *(T *)gather_span((T *)from + index_at(indices, offset, lane_bytes), element);
  });
  to = result;
}

void gather_blocks(int element, Register &to, const void *from, const Register &offsets, const Mask &mask) {
  core->site = EMU_CALLER;
  issue(Route::simd_load, 2);
  Register result = {};
  for (int block = 0; block < register_bytes / block_bytes; ++block)
    if (any_active(mask, block * block_bytes))
      memcpy(result.bytes + block * block_bytes,
             gather_span((uint8_t *)from + lanes_of<uint32_t>(offsets)[block], block_bytes), block_bytes);
  select(element, to, result, {}, mask);
}

// Indices are at least 16 bits wide, so only every other byte of a register of bytes can be scattered.
void scatter(int element, void *to, const Register &from, const Register &indices, const Mask &mask) {
  core->site = EMU_CALLER;
  issue(Route::simd_store, register_bytes / block_bytes);
  fences::use_loads();
  int lane_bytes = element < 2 ? 2 : element;
  for (int offset = 0; offset < register_bytes; offset += lane_bytes) {
    if (!mask.bytes[offset]) continue;
    uint8_t *target = (uint8_t *)to + int64_t(index_at(indices, offset, lane_bytes)) * element;
    // Lanes of one instruction may name the same element, which no barrier could order.
    memcpy(store_span(target, element, element, from, target), from.bytes + offset, element);
  }
}

void load_mask(Mask &to, const void *from, int numerator, int denominator) {
  core->site = EMU_CALLER;
  load_with(to, from, 1, register_bytes / 8 * numerator / denominator, [&](const uint8_t *ub) {
    for (int i = 0; i < register_bytes; ++i) {
      int bit = i * numerator / denominator;
      to.bytes[i] = ub[bit / 8] >> bit % 8 & 1;
    }
  });
  fences::use_loads();
}

void store_mask(void *to, const Mask &from, int step) {
  core->site = EMU_CALLER;
  issue(Route::simd_store, 1);
  int bytes = register_bytes / 8 / step;
  uint8_t *ub = store_span(to, bytes, bytes, from, nullptr);
  memset(ub, 0, bytes);
  for (int bit = 0; bit < bytes * 8; ++bit) ub[bit / 8] |= from.bytes[bit * step] << bit % 8;
}

}  // namespace emu

void asc_mem_bar(MemoryBarrier kind) {
  using namespace emu::fences;
  constexpr int VLD = 1 << vector_load, VST = 1 << vector_store, LD = 1 << scalar_load, ST = 1 << scalar_store;
  constexpr int V = VLD | VST, S = LD | ST;
  constexpr int streams[][2] = {{V, V}, {VST, VLD}, {VLD, VST}, {VST, VST}, {V, S}, {VST, LD}, {VLD, ST}, {VST, ST},
                                {S, V}, {ST, VLD},  {LD, VST},  {ST, VST},  {S, S}, {ST, LD},  {LD, ST},  {ST, ST}};
  barrier(streams[kind][0], streams[kind][1]);
}
