// Predicates, and moves of lanes. A result may be one of the operands, so each is built aside first.
#include "ascend950/simd_permute.h"

#include <cstring>

#include "ascend950/lanes.h"

namespace emu {

Mask first_lanes(uint32_t count, int element) {
  Mask mask;
  by_width(element, [&]<class T>(T) {
    EMU_LANES(i, int(register_bytes / sizeof(T))) lanes_of<T>(mask)[i] = uint32_t(i) < count;
  });
  return mask;
}

Mask pattern_mask(Pattern pattern, int element) {
  int lanes = register_bytes / element;
  if (pattern != PAT_M3 && pattern != PAT_M4)
    return first_lanes(pattern == PAT_H ? lanes / 2 : pattern == PAT_Q ? lanes / 4 : pattern, element);
  Mask mask = {};
  for (int lane = 0; lane < lanes; lane += pattern == PAT_M3 ? 3 : 4) mask.bytes[lane * element] = 1;
  return mask;
}

void broadcast(int element, Register &to, const Register &from, int lane, const Mask &mask, Mode mode) {
  static constexpr Register zeros = {};
  uint64_t bits = 0;
  by_width(element, [&]<class T>(T) { bits = lanes_of<T>(from)[lane]; });
  select(element, to, splat_bits(bits, element), mode == Mode::merging ? to : zeros, mask);
}

void interleave(int element, Register &low, Register &high, const Register &a, const Register &b) {
  issue_simd(2);
  Register pair[2];
  by_width(element, [&]<class T>(T) {
    T *mixed = reinterpret_cast<T *>(pair);
    EMU_LANES(i, int(register_bytes / sizeof(T)))
      mixed[2 * i] = lanes_of<T>(a)[i], mixed[2 * i + 1] = lanes_of<T>(b)[i];
  });
  low = pair[0], high = pair[1];
}

void deinterleave(int element, Register &even, Register &odd, const Register &a, const Register &b) {
  issue_simd(2);
  Register pair[2] = {a, b};
  by_width(element, [&]<class T>(T) {
    const T *mixed = reinterpret_cast<T *>(pair);
    EMU_LANES(i, int(register_bytes / sizeof(T)))
      lanes_of<T>(even)[i] = mixed[2 * i], lanes_of<T>(odd)[i] = mixed[2 * i + 1];
  });
}

void pack(int element, Register &to, const Register &from, bool high) {
  issue_simd();
  Register result = {};
  by_width(element / 2, [&]<class T>(T) {
    constexpr int count = register_bytes / sizeof(T) / 2;
    EMU_LANES(i, count) lanes_of<T>(result)[high * count + i] = lanes_of<T>(from)[2 * i];
  });
  to = result;
}

void unpack(int element, bool sign_extend, Register &to, const Register &from, bool high) {
  issue_simd();
  Register result;
  by_width(element, [&]<class T>(T) {
    constexpr int count = register_bytes / sizeof(T) / 2;
    EMU_LANES(i, count) {
      T value = lanes_of<T>(result)[2 * i] = lanes_of<T>(from)[high * count + i];
      lanes_of<T>(result)[2 * i + 1] = -T(sign_extend & value >> (sizeof(T) * 8 - 1));
    }
  });
  to = result;
}

void permute(int element, Register &to, const Register &from, const Register &indices) {
  issue_simd();
  Register source = from;
  by_width(element, [&]<class T>(T) {
    constexpr int count = register_bytes / sizeof(T);
    for (int i = 0; i < count; ++i) lanes_of<T>(to)[i] = lanes_of<T>(source)[lanes_of<T>(indices)[i] % count];
  });
}

void squeeze(int element, Register &to, const Register &from, const Mask &mask) {
  issue_simd(5);
  Register result = {};
  for (int offset = 0, used = 0; offset < register_bytes; offset += element)
    if (mask.bytes[offset]) memcpy(result.bytes + used, from.bytes + offset, element), used += element;
  to = result;
}

void count_before(int element, Register &to, const Mask &mask) {
  issue_simd();
  uint64_t count = 0;
  for (int offset = 0; offset < register_bytes; offset += element) {
    memcpy(to.bytes + offset, &count, element);
    count += mask.bytes[offset];
  }
}

}  // namespace emu

#define EMU_PREDICATE(expression) \
  emu::issue_simd();              \
  EMU_LANES(i, emu::register_bytes) to.bytes[i] = (expression) & mask.bytes[i]

void asc_and(vector_bool &to, const vector_bool &a, const vector_bool &b, const vector_bool &mask) {
  EMU_PREDICATE(a.bytes[i] & b.bytes[i]);
}
void asc_or(vector_bool &to, const vector_bool &a, const vector_bool &b, const vector_bool &mask) {
  EMU_PREDICATE(a.bytes[i] | b.bytes[i]);
}
void asc_xor(vector_bool &to, const vector_bool &a, const vector_bool &b, const vector_bool &mask) {
  EMU_PREDICATE(a.bytes[i] ^ b.bytes[i]);
}
void asc_not(vector_bool &to, const vector_bool &a, const vector_bool &mask) { EMU_PREDICATE(~a.bytes[i]); }
void asc_select(vector_bool &to, const vector_bool &a, const vector_bool &b, const vector_bool &mask) {
  emu::select(1, to, a, b, mask);
}
