// Lane-wise arithmetic, comparisons, conversions and reductions. Each `asc_` call zeroes its inactive lanes;
// the `v` spelling beside it takes a mode.
#pragma once

#include "ascend950/simd.h"

namespace emu {

enum class Op {
  add,
  sub,
  mul,
  div,
  max,
  min,
  abs_sub,
  exp_sub,
  leaky_relu,
  shift_left,
  shift_right,
  multiply_add,
  abs,
  neg,
  relu,
  exp,
  ln,
  sqrt,
  bit_and,
  bit_or,
  bit_xor,
  bit_not,
  eq,
  ne,
  lt,
  le,
  gt,
  ge,
};

struct Conversion {
  Round round = Round::nearest_even;
  Saturation saturation = Saturation::off;
  Part part = Part::first;
  Mode mode = Mode::zeroing;

  constexpr void set(Round value) { round = value; }
  constexpr void set(Saturation value) { saturation = value; }
  constexpr void set(Part value) { part = value; }
  constexpr void set(Mode value) { mode = value; }
};

// Operands that an operation does not have are null. multiply_add is a * b + c.
void compute(Op op, Type type, Register &to, const Mask &mask, Mode mode, const Register *a,
             const Register *b = nullptr, const Register *c = nullptr);
void select(int element, Register &to, const Register &active, const Register &inactive, const Mask &mask);
void convert(Type to_type, Type from_type, Register &to, const Register &from, const Mask &mask, Conversion how);
// Reduces each run of `group_bytes` to one lane of the result.
void reduce(Op op, Type type, int group_bytes, Register &to, const Register &from, const Mask &mask, Mode mode);
void ramp(Type type, Register &to, double start, bool descending);
Register splat_bits(uint64_t bits, int element);

template <class T, class Scalar> EMU_INLINE Register splat(Scalar scalar) {
  using Bits = std::conditional_t<
      sizeof(T) == 1, uint8_t,
      std::conditional_t<sizeof(T) == 2, uint16_t, std::conditional_t<sizeof(T) == 4, uint32_t, uint64_t>>>;
  return splat_bits(__builtin_bit_cast(Bits, T(scalar)), sizeof(T));
}

// The element types that the device has each operation for.
template <class T> constexpr bool any = true;
template <class T> constexpr bool real = std::is_same_v<T, float> || std::is_same_v<T, half>;
template <class T> constexpr bool integer = std::is_integral_v<T>;
template <class T> constexpr bool not_bytes = sizeof(T) > 1;
template <class T> constexpr bool divisible = real<T> || (integer<T> && not_bytes<T>);
template <class T> constexpr bool negatable = real<T> || (integer<T> && std::is_signed_v<T>);

}  // namespace emu

#define EMU_REQUIRE(types, name) static_assert(emu::types<T>, #name " does not take this element type on the device")

#define EMU_UNARY(name, moded, op, types)                                                                         \
  template <class T>                                                                                              \
  EMU_INLINE void moded(emu::Vector<T> &to, const emu::Vector<T> &a, const vector_bool &mask, emu::Mode mode) {   \
    EMU_REQUIRE(types, name);                                                                                     \
    emu::compute(emu::Op::op, emu::type_of<T>, to, mask, mode, &a);                                               \
  }                                                                                                               \
  template <class T> EMU_INLINE void name(emu::Vector<T> &to, const emu::Vector<T> &a, const vector_bool &mask) { \
    moded(to, a, mask, MODE_ZEROING);                                                                             \
  }

#define EMU_BINARY(name, moded, op, types)                                                                             \
  template <class T, class U>                                                                                          \
  EMU_INLINE void moded(emu::Vector<T> &to, const emu::Vector<T> &a, const emu::Vector<U> &b, const vector_bool &mask, \
                        emu::Mode mode) {                                                                              \
    EMU_REQUIRE(types, name);                                                                                          \
    static_assert(std::is_same_v<T, U> || (emu::Op::op == emu::Op::shift_left || emu::Op::op == emu::Op::shift_right), \
                  #name " takes operands of one type");                                                                \
    emu::compute(emu::Op::op, emu::type_of<T>, to, mask, mode, &a, &b);                                                \
  }                                                                                                                    \
  template <class T, class U>                                                                                          \
  EMU_INLINE void name(emu::Vector<T> &to, const emu::Vector<T> &a, const emu::Vector<U> &b,                           \
                       const vector_bool &mask) {                                                                      \
    moded(to, a, b, mask, MODE_ZEROING);                                                                               \
  }

#define EMU_WITH_SCALAR(name, moded, op, types)                                                          \
  template <class T, class S>                                                                            \
  EMU_INLINE void moded(emu::Vector<T> &to, const emu::Vector<T> &a, S scalar, const vector_bool &mask,  \
                        emu::Mode mode) {                                                                \
    EMU_REQUIRE(types, name);                                                                            \
    emu::Register b = emu::splat<T>(scalar);                                                             \
    emu::compute(emu::Op::op, emu::type_of<T>, to, mask, mode, &a, &b);                                  \
  }                                                                                                      \
  template <class T, class S>                                                                            \
  EMU_INLINE void name(emu::Vector<T> &to, const emu::Vector<T> &a, S scalar, const vector_bool &mask) { \
    moded(to, a, scalar, mask, MODE_ZEROING);                                                            \
  }

#define EMU_COMPARISON(op)                                                                                         \
  template <class T>                                                                                               \
  EMU_INLINE void asc_##op(vector_bool &to, const emu::Vector<T> &a, const emu::Vector<T> &b,                      \
                           const vector_bool &mask) {                                                              \
    emu::compute(emu::Op::op, emu::type_of<T>, to, mask, MODE_ZEROING, &a, &b);                                    \
  }                                                                                                                \
  template <class T, class S>                                                                                      \
  EMU_INLINE void asc_##op##_scalar(vector_bool &to, const emu::Vector<T> &a, S scalar, const vector_bool &mask) { \
    emu::Register b = emu::splat<T>(scalar);                                                                       \
    emu::compute(emu::Op::op, emu::type_of<T>, to, mask, MODE_ZEROING, &a, &b);                                    \
  }

#define EMU_REDUCTION(name, moded, op, group_bytes)                                                             \
  template <class R, class T>                                                                                   \
  EMU_INLINE void moded(emu::Vector<R> &to, const emu::Vector<T> &a, const vector_bool &mask, emu::Mode mode) { \
    EMU_REQUIRE(divisible, name);                                                                               \
    emu::reduce(emu::Op::op, emu::type_of<T>, group_bytes, to, a, mask, mode);                                  \
  }                                                                                                             \
  template <class R, class T>                                                                                   \
  EMU_INLINE void name(emu::Vector<R> &to, const emu::Vector<T> &a, const vector_bool &mask) {                  \
    moded(to, a, mask, MODE_ZEROING);                                                                           \
  }

EMU_UNARY(asc_abs, vabs, abs, negatable)
EMU_UNARY(asc_neg, vneg, neg, negatable)
EMU_UNARY(asc_relu, vrelu, relu, negatable)
EMU_UNARY(asc_exp, vexp, exp, real)
EMU_UNARY(asc_ln, vln, ln, real)
EMU_UNARY(asc_sqrt, vsqrt, sqrt, real)
EMU_UNARY(asc_not, vnot, bit_not, any)
EMU_BINARY(asc_add, vadd, add, any)
EMU_BINARY(asc_sub, vsub, sub, any)
EMU_BINARY(asc_mul, vmul, mul, not_bytes)
EMU_BINARY(asc_div, vdiv, div, divisible)
EMU_BINARY(asc_max, vmax, max, any)
EMU_BINARY(asc_min, vmin, min, any)
EMU_BINARY(asc_abs_sub, vabsdif, abs_sub, real)
EMU_BINARY(asc_exp_sub, vexpdif, exp_sub, real)
EMU_BINARY(asc_prelu, vprelu, leaky_relu, real)
EMU_BINARY(asc_and, vand, bit_and, any)
EMU_BINARY(asc_or, vor, bit_or, any)
EMU_BINARY(asc_xor, vxor, bit_xor, any)
EMU_BINARY(asc_shiftleft, vshl, shift_left, integer)
EMU_BINARY(asc_shiftright, vshr, shift_right, integer)
EMU_WITH_SCALAR(asc_add_scalar, vadds, add, any)
EMU_WITH_SCALAR(asc_mul_scalar, vmuls, mul, not_bytes)
EMU_WITH_SCALAR(asc_max_scalar, vmaxs, max, any)
EMU_WITH_SCALAR(asc_min_scalar, vmins, min, any)
EMU_WITH_SCALAR(asc_leakyrelu, vlrelu, leaky_relu, real)
EMU_WITH_SCALAR(asc_shiftleft_scalar, vshls, shift_left, integer)
EMU_WITH_SCALAR(asc_shiftright_scalar, vshrs, shift_right, integer)
EMU_COMPARISON(eq)
EMU_COMPARISON(ne)
EMU_COMPARISON(lt)
EMU_COMPARISON(le)
EMU_COMPARISON(gt)
EMU_COMPARISON(ge)
EMU_REDUCTION(asc_reduce_sum, vcadd, add, 256)
EMU_REDUCTION(asc_reduce_max, vcmax, max, 256)
EMU_REDUCTION(asc_reduce_min, vcmin, min, 256)
EMU_REDUCTION(asc_reduce_sum_datablock, vcgadd, add, 32)
EMU_REDUCTION(asc_reduce_max_datablock, vcgmax, max, 32)
EMU_REDUCTION(asc_reduce_min_datablock, vcgmin, min, 32)
EMU_REDUCTION(asc_pair_reduce_sum, vcpadd, add, 2 * sizeof(T))

template <class T>
EMU_INLINE void vmula(emu::Vector<T> &to, const emu::Vector<T> &a, const emu::Vector<T> &b, const vector_bool &mask,
                      emu::Mode mode) {
  emu::compute(emu::Op::multiply_add, emu::type_of<T>, to, mask, mode, &a, &b, &to);
}

template <class T>
EMU_INLINE void vmadd(emu::Vector<T> &to, const emu::Vector<T> &a, const emu::Vector<T> &b, const vector_bool &mask,
                      emu::Mode mode) {
  emu::compute(emu::Op::multiply_add, emu::type_of<T>, to, mask, mode, &to, &a, &b);
}

template <class T, class S>
EMU_INLINE void vaxpy(emu::Vector<T> &to, const emu::Vector<T> &a, S scalar, const vector_bool &mask, emu::Mode mode) {
  emu::Register b = emu::splat<T>(scalar);
  emu::compute(emu::Op::multiply_add, emu::type_of<T>, to, mask, mode, &a, &b, &to);
}

template <class T>
EMU_INLINE void asc_madd(emu::Vector<T> &to, const emu::Vector<T> &a, const emu::Vector<T> &b,
                         const vector_bool &mask) {
  vmadd(to, a, b, mask, MODE_ZEROING);
}

template <class T, class S>
EMU_INLINE void asc_axpy(emu::Vector<T> &to, const emu::Vector<T> &a, S scalar, const vector_bool &mask) {
  vaxpy(to, a, scalar, mask, MODE_ZEROING);
}

template <class To, class From, class... Controls>
EMU_INLINE void vcvt(emu::Vector<To> &to, const emu::Vector<From> &from, const vector_bool &mask, Controls...) {
  constexpr emu::Conversion how = [] {
    emu::Conversion chosen;
    (chosen.set(Controls::value), ...);
    return chosen;
  }();
  emu::convert(emu::type_of<To>, emu::type_of<From>, to, from, mask, how);
}

template <class T>
EMU_INLINE void asc_select(emu::Vector<T> &to, const emu::Vector<T> &a, const emu::Vector<T> &b,
                           const vector_bool &mask) {
  emu::select(sizeof(T), to, a, b, mask);
}

template <class T> EMU_INLINE void asc_arange(emu::Vector<T> &to, T start) {
  emu::ramp(emu::type_of<T>, to, start, false);
}
template <class T> EMU_INLINE void asc_arange_descend(emu::Vector<T> &to, T start) {
  emu::ramp(emu::type_of<T>, to, start, true);
}

// Predicates combine bit by bit, whatever the width of their lanes.
void asc_and(vector_bool &to, const vector_bool &a, const vector_bool &b, const vector_bool &mask);
void asc_or(vector_bool &to, const vector_bool &a, const vector_bool &b, const vector_bool &mask);
void asc_xor(vector_bool &to, const vector_bool &a, const vector_bool &b, const vector_bool &mask);
void asc_not(vector_bool &to, const vector_bool &a, const vector_bool &mask);
void asc_select(vector_bool &to, const vector_bool &a, const vector_bool &b, const vector_bool &mask);
