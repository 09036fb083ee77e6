// The matrix multiply: operands are widened to float32 in panels of 16 rows, then multiplied in host registers.
#include "ascend950/cube.h"
#include "ascend950/settings.h"

namespace emu {
namespace {

#if defined(__AVX512F__)
constexpr int host_lanes = 16, tile_rows = 8;
#elif defined(__AVX__)
constexpr int host_lanes = 8, tile_rows = 4;
#else
constexpr int host_lanes = 4, tile_rows = 4;
#endif
using Floats = float __attribute__((vector_size(host_lanes * sizeof(float))));

constexpr int side = 16, side_vectors = side / host_lanes;
constexpr int64_t fractal_bytes = 512, max_elements = 64 << 10;  // L0A or L0B full of one-byte elements

// HF32 keeps float32's exponent and ten bits of its fraction.
struct Hf32 {
  float value;
  using Layout = Format<8, 10>;
};

template <class T> float widen(T value, Round round) {
  if constexpr (std::is_same_v<T, float>) return value;
  else if constexpr (std::is_same_v<T, Hf32>) return T::Layout::decode(T::Layout::encode(value.value, round));
  else return T::Layout::decode(value.bits);
}

// Lays a fractal matrix out as [panel][k][row in the panel].
template <class T> void pack(float *__restrict to, const uint8_t *from, int64_t panels, int64_t groups) {
  constexpr int group = block_bytes / sizeof(T);
  Round round = settings().hf32_away ? Round::nearest_away : Round::nearest_even;
  for (int64_t panel = 0; panel < panels; ++panel)
    for (int64_t column = 0; column < groups; ++column, to += side * group) {
      const T *fractal = reinterpret_cast<const T *>(from + (column * panels + panel) * fractal_bytes);
      float wide[side * group];
      for (int index = 0; index < side * group; ++index) wide[index] = widen(fractal[index], round);
      for (int k = 0; k < group; ++k)
        for (int row = 0; row < side; ++row) to[k * side + row] = wide[row * group + k];
    }
}

void multiply_tile(Floats *c, const float *a, const Floats *b, int64_t depth, bool clear) {
  Floats sums[tile_rows * side_vectors] = {};
  for (int64_t k = 0; k < depth; ++k)
#pragma GCC unroll 16
    for (int index = 0; index < tile_rows * side_vectors; ++index)
      sums[index] += a[k * side + index / side_vectors] * b[k * side_vectors + index % side_vectors];
#pragma GCC unroll 16
  for (int index = 0; index < tile_rows * side_vectors; ++index)
    c[index] = clear ? sums[index] : c[index] + sums[index];
}

struct Operands {
  void (*pack)(float *, const uint8_t *, int64_t, int64_t);
  Route route;
};

Operands operands_of(Type type) {
  switch (type) {
    case Type::f32:
      return settings().hf32 ? Operands{pack<Hf32>, Route::cube_hf32} : Operands{pack<float>, Route::cube_float32};
    case Type::f16: return {pack<half>, Route::cube_16bit};
    case Type::bf16: return {pack<bfloat16_t>, Route::cube_16bit};
    case Type::e4m3: return {pack<float8_e4m3_t>, Route::cube_8bit};
    case Type::e5m2: return {pack<float8_e5m2_t>, Route::cube_8bit};
    default: not_modelled("asc_mmad on integers or float4");
  }
}

}  // namespace

// Whole fractals of the result are written, as on the device; only the depth is exact.
void multiply(Type result, Type type, void *c, const void *a, const void *b, int64_t m, int64_t k, int64_t n, bool gemv,
              bool bias, bool clear) {
  if (result != Type::f32 || (gemv && m == 1) || (bias && !clear))
    not_modelled("asc_mmad with a bias table, in GEMV mode or on integers");
  check_field("the multiply's M", m, 4095);
  check_field("the multiply's K", k, 4095);
  check_field("the multiply's N", n, 4095);
  if (!m || !k || !n) return;
  Operands operands = operands_of(type);
  int64_t group = block_bytes / bytes_of(type), depth = round_up(k, group), rows = round_up(m, side),
          columns = round_up(n, side);
  Operation product(operands.route, 2 * rows * columns * depth);
  const uint8_t *l0a =
      local_span(*core, Memory::L0A, int64_t(a), {rows * depth * bytes_of(type)}, Access::read, fractal_bytes);
  const uint8_t *l0b =
      local_span(*core, Memory::L0B, int64_t(b), {columns * depth * bytes_of(type)}, Access::read, fractal_bytes);
  if (!clear) local_span(*core, Memory::L0C, int64_t(c), {rows * columns * 4}, Access::read, 64);
  float *l0c =
      reinterpret_cast<float *>(local_span(*core, Memory::L0C, int64_t(c), {rows * columns * 4}, Access::write, 64));
  if (setup.walking) return;
  alignas(64) thread_local float left[max_elements], right[max_elements];
  operands.pack(left, l0a, rows / side, depth / group);
  operands.pack(right, l0b, columns / side, depth / group);
  for (int64_t column = 0; column < columns; column += side)
    for (int64_t row = 0; row < rows; row += tile_rows)
      multiply_tile(reinterpret_cast<Floats *>(l0c + column * rows + row * side),
                    left + row / side * side * depth + row % side,
                    reinterpret_cast<const Floats *>(right + column * depth), k, clear);
}

}  // namespace emu

void asc_enable_hf32() { emu::settings().hf32 = true; }
void asc_disable_hf32() { emu::settings().hf32 = false; }
void asc_set_hf32_round_mode(asc_hf32_round_mode mode) {
  emu::settings().hf32_away = mode == asc_hf32_round_mode::NEAREST_AWAY;
}
