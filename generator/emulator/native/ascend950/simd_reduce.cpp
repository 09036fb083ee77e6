// Reductions across lanes. Sums add neighbours in a binary tree, which is the order that the device uses.
#include <cstring>

#include "ascend950/lanes.h"

namespace emu {
namespace {

template <class T> T identity(Op op) {
  if (op == Op::add) return T(0);
  if constexpr (std::is_integral_v<T>) {
    T most = std::make_unsigned_t<T>(-1) >> std::is_signed_v<T>;
    return op == Op::min ? most : ~most;
  } else {
    return op == Op::min ? __builtin_inff() : -__builtin_inff();
  }
}

// The first NaN wins, then the first extreme value; +0 is greater than -0.
template <class T> bool beats(Op op, T challenger, T best) {
  if constexpr (!std::is_integral_v<T>) {
    if (best != best || challenger != challenger) return best == best;
    if (challenger == best)
      return op == Op::max ? bits_of(challenger) < bits_of(best) : bits_of(challenger) > bits_of(best);
  }
  return op == Op::max ? challenger > best : challenger < best;
}

// Returns the number of bytes of the result that mean something.
template <class T, class Result>
int reduce_groups(Op op, int group_bytes, Register &to, const Register &from, const Mask &mask) {
  constexpr int lanes = register_bytes / sizeof(T);
  int group = group_bytes / sizeof(T), groups = lanes / group;
  Result values[lanes], neutral = identity<T>(op);
  for (int i = 0; i < lanes; ++i) values[i] = mask.bytes[i * sizeof(T)] ? Result(lanes_of<T>(from)[i]) : neutral;
  if (op == Op::add) {
    for (int count = lanes / 2; count >= groups; count /= 2)
      for (int i = 0; i < count; ++i) values[i] = values[2 * i] + values[2 * i + 1];
    memcpy(to.bytes, values, groups * sizeof(Result));
    return groups * sizeof(Result);
  }
  uint32_t best = 0;
  for (int first = 0; first < lanes; first += group) {
    best = first;
    for (int i = first + 1; i < first + group; ++i) best = beats(op, values[i], values[best]) ? i : best;
    lanes_of<T>(to)[first / group] = values[best];
  }
  if (groups == 1) memcpy(to.bytes + sizeof(T), &best, sizeof(T));  // the index follows the value
  return (groups + (groups == 1)) * sizeof(T);
}

}  // namespace

void reduce(Op op, Type type, int group_bytes, Register &to, const Register &from, const Mask &mask, Mode mode) {
  issue_simd();
  auto groups = type == Type::f32   ? reduce_groups<float, float>
                : type == Type::f16 ? reduce_groups<half, half>
                : type == Type::s32 ? reduce_groups<int32_t, int32_t>
                : type == Type::u32 ? reduce_groups<uint32_t, uint32_t>
                : type == Type::s16 ? reduce_groups<int16_t, int32_t>
                : type == Type::u16 ? reduce_groups<uint16_t, uint32_t>
                                    : nullptr;
  if (!groups) not_modelled("SIMD reductions of 64-bit integers");
  Register result = {};
  int used = groups(op, group_bytes, result, from, mask);
  if (mode == Mode::merging) memcpy(to.bytes, result.bytes, used);
  else to = result;
}

}  // namespace emu
