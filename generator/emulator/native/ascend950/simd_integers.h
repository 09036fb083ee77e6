// Instructions for long integers (carries and the full product) and for histograms of bytes.
#pragma once

#include "ascend950/simd.h"

namespace emu {

// A subtraction adds the complement, so its carry means "no borrow". Without `carried`, nothing is carried or borrowed.
void add_with_carry(bool subtract, Mask &carry, Register &to, const Register &a, const Register &b, const Mask *carried,
                    const Mask &mask);
void multiply_long(bool is_signed, Register &low, Register &high, const Register &a, const Register &b,
                   const Mask &mask);
// Adds to 128 counts, for the values from `first` up.
void histogram(bool cumulative, int first, Register &counts, const Register &values, const Mask &mask);

}  // namespace emu

#define EMU_CARRYING(name, subtract)                                                                    \
  EMU_INLINE void name(vector_bool &carry, vector_u32 &to, const vector_u32 &a, const vector_u32 &b,    \
                       const vector_bool &mask) {                                                       \
    emu::add_with_carry(subtract, carry, to, a, b, nullptr, mask);                                      \
  }                                                                                                     \
  EMU_INLINE void name##c(vector_bool &carry, vector_u32 &to, const vector_u32 &a, const vector_u32 &b, \
                          const vector_bool &carried, const vector_bool &mask) {                        \
    emu::add_with_carry(subtract, carry, to, a, b, &carried, mask);                                     \
  }
EMU_CARRYING(asc_add, false)
EMU_CARRYING(asc_sub, true)

template <class T>
EMU_INLINE void asc_mull(emu::Vector<T> &low, emu::Vector<T> &high, const emu::Vector<T> &a, const emu::Vector<T> &b,
                         const vector_bool &mask) {
  static_assert(std::is_integral_v<T> && sizeof(T) == 4, "asc_mull does not take this element type on the device");
  emu::multiply_long(std::is_signed_v<T>, low, high, a, b, mask);
}

#define EMU_HISTOGRAM(name, cumulative, first)                                                 \
  EMU_INLINE void name(vector_u16 &counts, const vector_u8 &values, const vector_bool &mask) { \
    emu::histogram(cumulative, first, counts, values, mask);                                   \
  }
EMU_HISTOGRAM(asc_frequency_histogram_bin0, false, 0)
EMU_HISTOGRAM(asc_frequency_histogram_bin1, false, 128)
EMU_HISTOGRAM(asc_cumulative_histogram_bin0, true, 0)
EMU_HISTOGRAM(asc_cumulative_histogram_bin1, true, 128)
