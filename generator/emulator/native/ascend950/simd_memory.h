// Loads and stores between UB and registers.
#pragma once

#include "ascend950/simd_permute.h"

namespace emu {

enum class Load {
  whole,
  element,
  block,
  element_per_block,
  repeat_twice,
  every_other,
  to_half_width,
  to_quarter_width
};

void load(Load how, int element, Register &to, const void *from);
// Stores the low `kept` bytes of each active lane, one after another.
void store(int element, int kept, void *to, const Register &from, const Mask &mask);
void store_first(int element, void *to, const Register &from);
void store_blocks(int element, void *to, const Register &from, int block_stride, const Mask &mask);
void gather(int element, int lane_bytes, Register &to, const void *from, const Register &indices, const Mask &mask);
void gather_blocks(int element, Register &to, const void *from, const Register &offsets, const Mask &mask);
void scatter(int element, void *to, const Register &from, const Register &indices, const Mask &mask);
// Bit `i` of the predicate is bit `i * numerator / denominator` in memory.
void load_mask(Mask &to, const void *from, int numerator, int denominator);
void store_mask(void *to, const Mask &from, int step);

}  // namespace emu

#define EMU_LOAD(name, how)                                                                                   \
  template <class T, class U> EMU_INLINE void name(emu::Vector<T> &to, const U *from, int64_t offset = 0) {   \
    emu::load(emu::Load::how, sizeof(T), to, from + offset);                                                  \
  }                                                                                                           \
  template <class T, class U> EMU_INLINE void name##_postupdate(emu::Vector<T> &to, U *&from, int64_t step) { \
    emu::load(emu::Load::how, sizeof(T), to, from);                                                           \
    from += step;                                                                                             \
  }
EMU_LOAD(asc_loadalign, whole)
EMU_LOAD(asc_loadalign_brc_elem, element)
EMU_LOAD(asc_loadalign_brc_datablock, block)
EMU_LOAD(asc_loadalign_brc_elem2datablock, element_per_block)
EMU_LOAD(asc_loadalign_upsample, repeat_twice)
EMU_LOAD(asc_loadalign_downsample, every_other)
EMU_LOAD(asc_loadalign_unpack, to_half_width)
EMU_LOAD(asc_loadalign_unpack4, to_quarter_width)

template <class T> EMU_INLINE void asc_loadalign_deintlv(emu::Vector<T> &even, emu::Vector<T> &odd, const T *from) {
  asc_loadalign(even, from);
  asc_loadalign(odd, from, emu::register_bytes / sizeof(T));
  asc_deintlv(even, odd, even, odd);
}

#define EMU_STORE(name, fraction)                                                                    \
  template <class U, class T>                                                                        \
  EMU_INLINE void name(U *to, const emu::Vector<T> &from, int64_t offset, const vector_bool &mask) { \
    emu::store(sizeof(T), sizeof(T) / fraction, to + offset, from, mask);                            \
  }
EMU_STORE(asc_storealign, 1)
EMU_STORE(asc_storealign_pack, 2)
EMU_STORE(asc_storealign_pack_quarter, 4)

template <class T> EMU_INLINE void asc_storealign_1st(T *to, const emu::Vector<T> &from, int64_t offset) {
  emu::store_first(sizeof(T), to + offset, from);
}

template <class T> EMU_INLINE void asc_storealign_intlv(T *to, emu::Vector<T> even, emu::Vector<T> odd) {
  vector_bool all = asc_create_mask_b8(PAT_ALL);
  asc_intlv(even, odd, even, odd);
  asc_storealign(to, even, 0, all);
  asc_storealign(to, odd, emu::register_bytes / sizeof(T), all);
}

// TileLang's `vsts` emits this form for its INTLV distributions. The reference has none with one register.
template <class T> void asc_storealign_intlv(T *, const emu::Vector<T> &, int64_t, const vector_bool &) {
  emu::not_modelled("asc_storealign_intlv of one register");
}

// Strides count 32-byte blocks.
template <class T>
EMU_INLINE void asc_storealign(T *to, const emu::Vector<T> &from, uint16_t block_stride, uint16_t offset,
                               const vector_bool &mask) {
  emu::store_blocks(sizeof(T), to + offset * 32 / sizeof(T), from, block_stride, mask);
}

template <class T>
EMU_INLINE void asc_storealign_postupdate(T *&to, const emu::Vector<T> &from, uint16_t block_stride, uint16_t step,
                                          const vector_bool &mask) {
  emu::store_blocks(sizeof(T), to, from, block_stride, mask);
  to += step * 32 / sizeof(T);
}

template <class R, class T, class I>
EMU_INLINE void asc_gather(emu::Vector<R> &to, const T *from, const emu::Vector<I> &indices, const vector_bool &mask) {
  static_assert(sizeof(I) == sizeof(R), "asc_gather takes indices as wide as its result's lanes");
  emu::gather(sizeof(T), sizeof(R), to, from, indices, mask);
}

template <class T>
EMU_INLINE void asc_gather_datablock(emu::Vector<T> &to, const T *from, const vector_u32 &offsets,
                                     const vector_bool &mask = asc_create_mask_b8(PAT_ALL)) {
  emu::gather_blocks(sizeof(T), to, from, offsets, mask);
}

template <class T, class I>
EMU_INLINE void asc_scatter(T *to, const emu::Vector<T> &from, const emu::Vector<I> &indices, const vector_bool &mask) {
  emu::scatter(sizeof(T), to, from, indices, mask);
}

// A predicate's offset is in bytes.
EMU_INLINE void asc_loadalign(vector_bool &to, const uint32_t *from, int offset) {
  emu::load_mask(to, (char *)from + offset, 1, 1);
}
EMU_INLINE void asc_loadalign_upsample(vector_bool &to, const uint32_t *from, int offset) {
  emu::load_mask(to, (char *)from + offset, 1, 2);
}
EMU_INLINE void asc_loadalign_downsample(vector_bool &to, const uint32_t *from, int offset) {
  emu::load_mask(to, (char *)from + offset, 2, 1);
}
EMU_INLINE void asc_storealign(uint32_t *to, const vector_bool &from, int offset) {
  emu::store_mask((char *)to + offset, from, 1);
}
EMU_INLINE void asc_storealign_pack(uint32_t *to, const vector_bool &from, int offset) {
  emu::store_mask((char *)to + offset, from, 2);
}

// Each names the accesses that must finish, then those that wait for them.
enum MemoryBarrier {
  VV_ALL,
  VST_VLD,
  VLD_VST,
  VST_VST,
  VS_ALL,
  VST_LD,
  VLD_ST,
  VST_ST,
  SV_ALL,
  ST_VLD,
  LD_VST,
  ST_VST,
  SS_ALL,
  ST_LD,
  LD_ST,
  ST_ST
};
void asc_mem_bar(MemoryBarrier kind);
