// The matrix multiply: operands are widened to 32 bits in panels of 16 rows, then multiplied in host registers.
#include <cstring>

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
using Integers = int32_t __attribute__((vector_size(sizeof(Floats))));

constexpr int side = 16, side_vectors = side / host_lanes;
constexpr int64_t fractal_bytes = 512, max_elements = 128 << 10;  // L0A or L0B full of float4
constexpr int64_t scale_run = 32, scale_address_ratio = 16;

// HF32 keeps float32's exponent and ten bits of its fraction.
struct Hf32 {
  float value;
  using Layout = Format<8, 10>;
};

// Integers travel in the bits of a float.
template <class T> float widen(const uint8_t *fractal, int index, Round round) {
  const T *values = reinterpret_cast<const T *>(fractal);
  if constexpr (std::is_same_v<T, float>) return values[index];
  else if constexpr (std::is_same_v<T, int8_t>) return float_of(values[index]);
  else if constexpr (std::is_same_v<T, float4_e2m1x2_t>) return e2m1_values[fractal[index / 2] >> index % 2 * 4 & 15];
  else if constexpr (std::is_same_v<T, Hf32>) return T::Layout::decode(T::Layout::encode(values[index].value, round));
  else return T::Layout::decode(values[index].bits);
}

// Lays a fractal matrix out as [panel][k][row in the panel].
template <class T> void pack(float *__restrict to, const uint8_t *from, int64_t panels, int64_t groups) {
  constexpr int group = block_bytes / sizeof(T) * (std::is_same_v<T, float4_e2m1x2_t> ? 2 : 1);
  Round round = settings().hf32_away ? Round::nearest_away : Round::nearest_even;
  for (int64_t panel = 0; panel < panels; ++panel)
    for (int64_t column = 0; column < groups; ++column, to += side * group) {
      const uint8_t *fractal = from + (column * panels + panel) * fractal_bytes;
      float wide[side * group];
      for (int index = 0; index < side * group; ++index) wide[index] = widen<T>(fractal, index, round);
      for (int k = 0; k < group; ++k)
        for (int row = 0; row < side; ++row) to[k * side + row] = wide[row * group + k];
    }
}

// Scale factors are powers of two, stored as [panel][pair along K][row in the panel][2]. 255 is NaN.
void scale(float *values, const uint8_t *exponents, int64_t panels, int64_t depth) {
  int64_t pairs = round_up(depth, 2 * scale_run) / (2 * scale_run);
  for (int64_t panel = 0; panel < panels; ++panel)
    for (int64_t run = 0; run < depth / scale_run; ++run, values += scale_run * side) {
      float factors[side];
      for (int row = 0; row < side; ++row) {
        uint32_t exponent = exponents[((panel * pairs + run / 2) * side + row) * 2 + run % 2];
        factors[row] = float_of(exponent << 23 | (exponent == 0 || exponent == 255) << 22);
      }
      for (int k = 0; k < scale_run; ++k)
        for (int row = 0; row < side; ++row) values[k * side + row] *= factors[row];
    }
}

template <class Lanes> void multiply_tile(Lanes *c, const float *left, const Lanes *b, int64_t depth, bool clear) {
  auto a = reinterpret_cast<const std::remove_reference_t<decltype((*c)[0])> *>(left);
  Lanes sums[tile_rows * side_vectors] = {};
  for (int64_t k = 0; k < depth; ++k)
#pragma GCC unroll 16
    for (int index = 0; index < tile_rows * side_vectors; ++index)
      sums[index] += a[k * side + index / side_vectors] * b[k * side_vectors + index % side_vectors];
#pragma GCC unroll 16
  for (int index = 0; index < tile_rows * side_vectors; ++index)
    c[index] = clear ? sums[index] : c[index] + sums[index];
}

template <class Lanes>
void multiply_panels(float *c, const float *a, const float *b, int64_t depth, const Product &product) {
  int64_t rows = round_up(product.m, side);
  for (int64_t column = 0; column < product.n; column += side)
    for (int64_t row = 0; row < rows; row += tile_rows)
      multiply_tile(reinterpret_cast<Lanes *>(c + column * rows + row * side),
                    a + row / side * side * depth + row % side, reinterpret_cast<const Lanes *>(b + column * depth),
                    product.k, product.clear);
}

struct Reader {
  void (*pack)(float *, const uint8_t *, int64_t, int64_t);
  Route route;
};

Reader reader_of(Type type) {
  switch (type) {
    case Type::f32:
      return settings().hf32 ? Reader{pack<Hf32>, Route::cube_hf32} : Reader{pack<float>, Route::cube_float32};
    case Type::f16: return {pack<half>, Route::cube_16bit};
    case Type::bf16: return {pack<bfloat16_t>, Route::cube_16bit};
    case Type::e4m3: return {pack<float8_e4m3_t>, Route::cube_8bit};
    case Type::e5m2: return {pack<float8_e5m2_t>, Route::cube_8bit};
    case Type::e2m1: return {pack<float4_e2m1x2_t>, Route::cube_8bit};
    case Type::s8: return {pack<int8_t>, Route::cube_8bit};
    default: not_modelled("asc_mmad on this element type");
  }
}

void check_product(const Product &product) {
  auto float8 = [](Type type) { return type == Type::e4m3 || type == Type::e5m2; };
  Type type = product.a_type;
  bool pair = type == product.b_type || (float8(type) && float8(product.b_type));
  bool suits = float8(type) || product.scaled == (type == Type::e2m1);
  if (!pair || !suits || product.c_type != (type == Type::s8 ? Type::s32 : Type::f32))
    not_modelled(product.scaled ? "asc_mmad_mx on these element types" : "asc_mmad on these element types");
  if (product.bias && !product.clear) not_modelled("asc_mmad with a bias table");
  if (product.gemv && product.scaled) not_modelled("asc_mmad_mx in GEMV mode");
  check_field("the multiply's M", product.m, 4095);
  check_field("the multiply's K", product.k, 4095);
  check_field("the multiply's N", product.n, 4095);
}

// Checks an operand and its scale factors, and widens it. A `vector` is one row that lies in L0 as it is.
void read_operand(float *to, Memory memory, Type type, const void *from, int64_t rows, int64_t depth, bool scaled,
                  bool vector) {
  int64_t panels = round_up(rows, side) / side, groups = depth * width_of(type) / (8 * block_bytes);
  Shape operand{vector ? groups * block_bytes : panels * groups * fractal_bytes};
  const uint8_t *l0 = local_span(*core, memory, int64_t(from), operand, Access::read, fractal_bytes),
                *exponents = nullptr;
  if (scaled)
    exponents =
        local_span(*core, memory == Memory::L0A ? Memory::L0A_MX : Memory::L0B_MX, int64_t(from) / scale_address_ratio,
                   {panels * side * round_up(depth, 2 * scale_run) / scale_run}, Access::read, block_bytes);
  if (setup.walking) return;
  if (!vector) reader_of(type).pack(to, l0, panels, groups);
  for (int64_t group = 0; vector && group < groups; ++group) {
    alignas(64) uint8_t fractal[fractal_bytes] = {};
    memcpy(fractal, l0 + group * block_bytes, block_bytes);
    reader_of(type).pack(to + group * side * (depth / groups), fractal, 1, 1);
  }
  if (scaled) scale(to, exponents, panels, depth);
}

}  // namespace

// Whole fractals of the result are written, as on the device; only the depth is exact.
void multiply(Product product) {
  check_product(product);
  if (!product.m || !product.k || !product.n) return;
  int64_t depth = round_up(product.k, 8 * block_bytes / width_of(product.a_type));
  int64_t results = round_up(product.m, side) * round_up(product.n, side);
  // float4 runs at twice the rate of the 8-bit types.
  order::Accessing how(unit_flag_manner(product.unit_flag));
  Operation operation(reader_of(product.a_type).route, (product.a_type == Type::e2m1 ? 1 : 2) * results * depth);
  alignas(64) thread_local float left[max_elements], right[max_elements];
  read_operand(left, Memory::L0A, product.a_type, product.a, product.m, depth, product.scaled, product.gemv);
  read_operand(right, Memory::L0B, product.b_type, product.b, product.n, depth, product.scaled, false);
  if (!product.clear) local_span(*core, Memory::L0C, int64_t(product.c), {results * 4}, Access::read, 64);
  auto l0c =
      reinterpret_cast<float *>(local_span(*core, Memory::L0C, int64_t(product.c), {results * 4}, Access::write, 64));
  if (setup.walking) return;
  if (product.c_type == Type::s32) multiply_panels<Integers>(l0c, left, right, depth, product);
  else multiply_panels<Floats>(l0c, left, right, depth, product);
}

}  // namespace emu

void asc_enable_hf32() { emu::settings().hf32 = true; }
void asc_disable_hf32() { emu::settings().hf32 = false; }
void asc_set_hf32_round_mode(asc_hf32_round_mode mode) {
  emu::settings().hf32_away = mode == asc_hf32_round_mode::NEAREST_AWAY;
}
