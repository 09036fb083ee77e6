// A result may be one of the operands, so each lane is read before it is written.
#include "ascend950/simd_integers.h"

#include "ascend950/lanes.h"

namespace emu {

void add_with_carry(bool subtract, Mask &carry, Register &to, const Register &a, const Register &b, const Mask *carried,
                    const Mask &mask) {
  issue_simd(2);
  for (int lane = 0; lane < chunk_lanes; ++lane) {
    uint64_t sum = uint64_t(lanes_of<uint32_t>(a)[lane]) + (lanes_of<uint32_t>(b)[lane] ^ -uint32_t(subtract));
    sum += carried ? carried->bytes[4 * lane] : subtract;
    if (!mask.bytes[4 * lane]) sum = 0;
    lanes_of<uint32_t>(to)[lane] = sum;
    lanes_of<uint32_t>(carry)[lane] = sum >> 32;
  }
}

void multiply_long(bool is_signed, Register &low, Register &high, const Register &a, const Register &b,
                   const Mask &mask) {
  issue_simd(2);
  for (int lane = 0; lane < chunk_lanes; ++lane) {
    uint64_t product = is_signed ? int64_t(lanes_of<int32_t>(a)[lane]) * lanes_of<int32_t>(b)[lane]
                                 : uint64_t(lanes_of<uint32_t>(a)[lane]) * lanes_of<uint32_t>(b)[lane];
    if (!mask.bytes[4 * lane]) product = 0;
    lanes_of<uint32_t>(low)[lane] = product;
    lanes_of<uint32_t>(high)[lane] = product >> 32;
  }
}

void histogram(bool cumulative, int first, Register &counts, const Register &values, const Mask &mask) {
  issue_simd(2);
  uint16_t seen[256] = {};
  for (int lane = 0; lane < register_bytes; ++lane) seen[values.bytes[lane]] += mask.bytes[lane];
  for (int value = 1; cumulative && value < 256; ++value) seen[value] += seen[value - 1];
  EMU_LANES(bin, register_bytes / 2) lanes_of<uint16_t>(counts)[bin] += seen[first + bin];
}

}  // namespace emu
