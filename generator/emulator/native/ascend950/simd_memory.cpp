// A load has no mask, so it need only start inside the kernel's allocation: lanes past the end get poison.
// A store must keep every active lane inside.
#include "ascend950/simd_memory.h"

#include <cstring>

#include "ascend950/lanes.h"
#include "ascend950/settings.h"

namespace emu {
namespace {

const uint8_t *load_span(const void *from, int element, int64_t bytes) {
  const uint8_t *ub = ub_span(from, {element}, Access::read, bytes < block_bytes ? bytes : block_bytes);
  if (ub_offset(from) + bytes > setup.memories[int(Memory::UB)].capacity) ub_span(from, {bytes}, Access::read);
  issue(Route::simd_load, bytes > register_bytes ? 2 : 1);
  return ub;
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
  const uint8_t *ub = load_span(from, element, register_bytes * numerator / denominator);
  for (int i = 0; i < register_bytes / element; ++i)
    memcpy(to.bytes + i * element, ub + i * numerator / denominator * element, element);
}

bool any_active(const Mask &mask, int block_start) { return memchr(mask.bytes + block_start, 1, block_bytes); }

uint32_t index_at(const Register &indices, int offset, int lane_bytes) {
  return lane_bytes == 2 ? lanes_of<uint16_t>(indices)[offset / 2] : lanes_of<uint32_t>(indices)[offset / 4];
}

}  // namespace

void load(Load how, int element, Register &to, const void *from) {
  switch (how) {
    case Load::whole: return void(memcpy(to.bytes, load_span(from, element, register_bytes), register_bytes));
    case Load::element:
      return by_width(element, [&]<class T>(T) { to = splat_bits(*(T *)load_span(from, element, element), element); });
    case Load::block: {
      const uint8_t *ub = load_span(from, element, block_bytes);
      for (int offset = 0; offset < register_bytes; offset += block_bytes) memcpy(to.bytes + offset, ub, block_bytes);
      return;
    }
    case Load::element_per_block: return resample(element, to, from, 1, block_bytes / element);
    case Load::repeat_twice: return resample(element, to, from, 1, 2);
    case Load::every_other: return resample(element, to, from, 2, 1);
    case Load::to_quarter_width: return extend<uint32_t, uint8_t>(to, load_span(from, element, register_bytes / 4));
    case Load::to_half_width: {
      auto unpack = element == 2   ? extend<uint32_t, uint16_t>
                    : element == 1 ? extend<uint16_t, uint8_t>
                                   : extend<uint64_t, uint32_t>;
      return unpack(to, load_span(from, element, register_bytes / 2));
    }
  }
}

void store(int element, int kept, void *to, const Register &from, const Mask &mask) {
  issue(Route::simd_store, 1);
  int lanes = register_bytes / element;
  while (lanes && !mask.bytes[(lanes - 1) * element]) --lanes;
  if (!lanes) return;
  uint8_t *ub = ub_span(to, {lanes * kept}, Access::write);
  if (kept == element) by_width(element, [&]<class T>(T) { blend<T, T>(ub, from, mask); });
  else if (element == 4)
    kept == 2 ? blend<uint32_t, uint16_t>(ub, from, mask) : blend<uint32_t, uint8_t>(ub, from, mask);
  else element == 2 ? blend<uint16_t, uint8_t>(ub, from, mask) : blend<uint64_t, uint32_t>(ub, from, mask);
}

void store_first(int element, void *to, const Register &from) {
  issue(Route::simd_store, 1);
  memcpy(ub_span(to, {element}, Access::write, element), from.bytes, element);
}

void store_blocks(int element, void *to, const Register &from, int block_stride, const Mask &mask) {
  issue(Route::simd_store, 1);
  by_width(element, [&]<class T>(T) {
    for (int block = 0; block < register_bytes; block += block_bytes) {
      if (!any_active(mask, block)) continue;
      T *ub = reinterpret_cast<T *>(ub_span((uint8_t *)to + block * block_stride, {block_bytes}, Access::write));
      for (int lane = 0; lane < block_bytes / element; ++lane)
        if (mask.bytes[block + lane * element]) ub[lane] = reinterpret_cast<const T *>(from.bytes + block)[lane];
    }
  });
}

void gather(int element, int lane_bytes, Register &to, const void *from, const Register &indices, const Mask &mask) {
  issue(Route::simd_load, 2 * register_bytes / block_bytes);
  Register result = {};
  by_width(element, [&]<class T>(T) {
    for (int offset = 0; offset < register_bytes; offset += lane_bytes)
      if (mask.bytes[offset])
        *(T *)(result.bytes + offset) =
            *(T *)ub_span((T *)from + index_at(indices, offset, lane_bytes), {element}, Access::read, element);
  });
  to = result;
}

void gather_blocks(int element, Register &to, const void *from, const Register &offsets, const Mask &mask) {
  issue(Route::simd_load, 2);
  Register result = {};
  for (int block = 0; block < register_bytes / block_bytes; ++block)
    if (any_active(mask, block * block_bytes))
      memcpy(result.bytes + block * block_bytes,
             ub_span((uint8_t *)from + lanes_of<uint32_t>(offsets)[block], {block_bytes}, Access::read), block_bytes);
  select(element, to, result, {}, mask);
}

// Indices are at least 16 bits wide, so only every other byte of a register of bytes can be scattered.
void scatter(int element, void *to, const Register &from, const Register &indices, const Mask &mask) {
  issue(Route::simd_store, register_bytes / block_bytes);
  int lane_bytes = element < 2 ? 2 : element;
  for (int offset = 0; offset < register_bytes; offset += lane_bytes)
    if (mask.bytes[offset])
      memcpy(ub_span((uint8_t *)to + int64_t(index_at(indices, offset, lane_bytes)) * element, {element}, Access::write,
                     element),
             from.bytes + offset, element);
}

void load_mask(Mask &to, const void *from, int numerator, int denominator) {
  const uint8_t *ub = load_span(from, 1, register_bytes / 8 * numerator / denominator);
  for (int i = 0; i < register_bytes; ++i) {
    int bit = i * numerator / denominator;
    to.bytes[i] = ub[bit / 8] >> bit % 8 & 1;
  }
}

void store_mask(void *to, const Mask &from, int step) {
  issue(Route::simd_store, 1);
  int bytes = register_bytes / 8 / step;
  uint8_t *ub = ub_span(to, {bytes}, Access::write, bytes);
  memset(ub, 0, bytes);
  for (int bit = 0; bit < bytes * 8; ++bit) ub[bit / 8] |= from.bytes[bit * step] << bit % 8;
}

}  // namespace emu
