// Moves lanes within and between registers.
#pragma once

#include "ascend950/simd_arithmetic.h"

namespace emu {

void broadcast(int element, Register &to, const Register &from, int lane, const Mask &mask, Mode mode);
void interleave(int element, Register &low, Register &high, const Register &a, const Register &b);
void deinterleave(int element, Register &even, Register &odd, const Register &a, const Register &b);
// Keeps the low half of each element of `element` bytes, in one half of the result.
void pack(int element, Register &to, const Register &from, bool high);
void unpack(int element, bool sign_extend, Register &to, const Register &from, bool high);
void permute(int element, Register &to, const Register &from, const Register &indices);
void squeeze(int element, Register &to, const Register &from, const Mask &mask);
void count_before(int element, Register &to, const Mask &mask);

}  // namespace emu

template <class T, class S>
EMU_INLINE void vdup(emu::Vector<T> &to, S scalar, const vector_bool &mask, emu::Mode mode) {
  emu::broadcast(sizeof(T), to, emu::splat<T>(scalar), 0, mask, mode);
}

template <class T>
EMU_INLINE void vdup(emu::Vector<T> &to, const emu::Vector<T> &from, const vector_bool &mask, emu::Choice end,
                     emu::Mode mode) {
  emu::broadcast(sizeof(T), to, from, end == POS_LOWEST ? 0 : emu::register_bytes / sizeof(T) - 1, mask, mode);
}

template <class T, class S>
EMU_INLINE void asc_duplicate_scalar(emu::Vector<T> &to, S scalar, const vector_bool &mask) {
  vdup(to, scalar, mask, MODE_ZEROING);
}

template <class T>
EMU_INLINE void asc_duplicate(emu::Vector<T> &to, const emu::Vector<T> &from, const vector_bool &mask) {
  vdup(to, from, mask, POS_LOWEST, MODE_ZEROING);
}

template <class T>
EMU_INLINE void asc_duplicate_highest(emu::Vector<T> &to, const emu::Vector<T> &from, const vector_bool &mask) {
  vdup(to, from, mask, POS_HIGHEST, MODE_ZEROING);
}

template <class T, class I>
EMU_INLINE void asc_gather(emu::Vector<T> &to, const emu::Vector<T> &from, const emu::Vector<I> &indices) {
  emu::permute(sizeof(T), to, from, indices);
}

template <class T>
EMU_INLINE void asc_squeeze(emu::Vector<T> &to, const emu::Vector<T> &from, const vector_bool &mask) {
  emu::squeeze(sizeof(T), to, from, mask);
}

template <class T> EMU_INLINE void asc_unsqueeze(emu::Vector<T> &to, const vector_bool &mask) {
  emu::count_before(sizeof(T), to, mask);
}

#define EMU_INTERLEAVING(name, function)                                                                \
  template <class T>                                                                                    \
  EMU_INLINE void name(emu::Vector<T> &first, emu::Vector<T> &second, const emu::Vector<T> &a,          \
                       const emu::Vector<T> &b) {                                                       \
    emu::function(sizeof(T), first, second, a, b);                                                      \
  }                                                                                                     \
  template <class... Masks> EMU_INLINE void name##_b8(Masks &...masks) { emu::function(1, masks...); }  \
  template <class... Masks> EMU_INLINE void name##_b16(Masks &...masks) { emu::function(2, masks...); } \
  template <class... Masks> EMU_INLINE void name##_b32(Masks &...masks) { emu::function(4, masks...); }
EMU_INTERLEAVING(asc_intlv, interleave)
EMU_INTERLEAVING(asc_deintlv, deinterleave)

#define EMU_HALVES(pack_name, unpack_name, high)                                                            \
  template <class R, class T> EMU_INLINE void pack_name(emu::Vector<R> &to, const emu::Vector<T> &from) {   \
    emu::pack(sizeof(T), to, from, high);                                                                   \
  }                                                                                                         \
  template <class R, class T> EMU_INLINE void unpack_name(emu::Vector<R> &to, const emu::Vector<T> &from) { \
    emu::unpack(sizeof(T), std::is_signed_v<T>, to, from, high);                                            \
  }                                                                                                         \
  EMU_INLINE void pack_name(vector_bool &to, const vector_bool &from) { emu::pack(2, to, from, high); }     \
  EMU_INLINE void unpack_name(vector_bool &to, const vector_bool &from) { emu::unpack(1, false, to, from, high); }
EMU_HALVES(asc_pack_to_low, asc_unpack_lower, false)
EMU_HALVES(asc_pack_to_high, asc_unpack_upper, true)
