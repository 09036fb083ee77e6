// Moves matrices into and out of the fractal layout: columns in groups of 32 bytes (16 floats in L0C), and
// within a group one row after another. Sixteen rows of a group make a fractal.
#include <cstring>

#include "ascend950/cube.h"
#include "ascend950/settings.h"

namespace emu {
namespace {

constexpr int64_t fractal_rows = 16, fractal_bytes = 512, l0c_group = 16, max_columns = 4095;

template <class T> void gather_strided(uint8_t *to, const uint8_t *from, int64_t pitch, int64_t count) {
  for (int64_t index = 0; index < count; ++index) memcpy(to + index * sizeof(T), from + index * pitch, sizeof(T));
}

void gather_strided(uint8_t *to, const uint8_t *from, int64_t pitch, int64_t count, int element) {
  if (element == 1) gather_strided<uint8_t>(to, from, pitch, count);
  else if (element == 2) gather_strided<uint16_t>(to, from, pitch, count);
  else gather_strided<uint32_t>(to, from, pitch, count);
}

// The last group of columns is filled with zeros.
void load_matrix(int64_t to, const void *from, int element, bool transposed, int64_t pitch, int64_t rows,
                 int64_t columns) {
  Shape source = transposed ? Shape{rows * element, columns, pitch} : Shape{columns * element, rows, pitch};
  int64_t group = block_bytes / element, row_pitch = settings().row_stride * block_bytes;
  Shape target{(rows - 1) * row_pitch + block_bytes, round_up(columns, group) / group,
               settings().column_stride * block_bytes};
  const uint8_t *global = global_span(from, source, Access::read);
  uint8_t *l1 = local_span(*core, Memory::L1, to, target, Access::write, block_bytes);
  if (setup.walking) return;
  for (int64_t band = 0; band < rows; band += fractal_rows)
    for (int64_t column = 0, offset = 0; column < columns; column += group, offset += target.pitch)
      for (int64_t row = band; row < rows && row < band + fractal_rows; ++row) {
        int64_t count = columns - column < group ? columns - column : group;
        uint8_t *block = l1 + offset + row * row_pitch;
        memset(block, 0, block_bytes);
        if (transposed) gather_strided(block, global + column * pitch + row * element, pitch, count, element);
        else if (count == group) memcpy(block, global + row * pitch + column * element, block_bytes);
        else memcpy(block, global + row * pitch + column * element, count * element);
      }
}

void transpose_fractals(uint8_t *to, const uint8_t *from, int element, const Fractals &tile) {
  int64_t group = block_bytes / element;
  for (int64_t row = 0; row < tile.rows * fractal_rows; row += group)
    for (int64_t column = 0; column < tile.columns * group; ++column)
      gather_strided(
          to + row / group * tile.to_stride * fractal_bytes + column * block_bytes,
          from + column / group * tile.from_stride * fractal_bytes + row * block_bytes + column % group * element,
          block_bytes, group, element);
}

// False if there is nothing to copy.
bool check_drain(const Drain &drain, const char *call) {
  bool converts = drain.type == Type::f32   ? drain.quant == asc_quant_mode::none
                  : drain.type == Type::f16 ? drain.quant == asc_quant_mode::to_half
                                            : drain.type == Type::bf16 && drain.quant == asc_quant_mode::to_bfloat16;
  if (!drain.plain || !converts || drain.relu > asc_relu_pre_mode::relu) not_modelled(call);
  check_field("the copy's number of columns", drain.columns, max_columns);
  check_field("the copy's number of rows", drain.rows, 8192);
  check_field("the copy's row stride", drain.to_stride, UINT32_MAX);
  check_field("the copy's stride in L0C", drain.from_stride, 65535);
  return drain.rows && drain.columns;
}

const float *drained_span(const Drain &drain) {
  constexpr int64_t row_bytes = l0c_group * sizeof(float);
  Shape source{drain.rows * row_bytes, round_up(drain.columns, l0c_group) / l0c_group, drain.from_stride * row_bytes};
  return reinterpret_cast<float *>(
      local_span(*core, Memory::L0C, int64_t(drain.from), source, Access::read, row_bytes));
}

// One row of the result in the destination's type. It lasts until the next call.
const uint8_t *drain_row(const Drain &drain, const float *l0c, int64_t row) {
  alignas(64) thread_local float wide[max_columns + 1];
  alignas(64) thread_local uint16_t narrow[max_columns + 1];
  for (int64_t column = 0; column < drain.columns; column += l0c_group) {
    float *group = wide + column;
    memcpy(group, l0c + column * drain.from_stride + row * l0c_group, l0c_group * sizeof(float));
    if (drain.relu == asc_relu_pre_mode::relu)
      for (int lane = 0; lane < l0c_group; ++lane) group[lane] = group[lane] <= 0 ? 0 : group[lane];
    if (drain.type == Type::f16)
      for (int lane = 0; lane < l0c_group; ++lane) narrow[column + lane] = half::Layout::encode(group[lane]);
    if (drain.type == Type::bf16)
      for (int lane = 0; lane < l0c_group; ++lane) narrow[column + lane] = bfloat16_t::Layout::encode(group[lane]);
  }
  return drain.type == Type::f32 ? reinterpret_cast<uint8_t *>(wide) : reinterpret_cast<uint8_t *>(narrow);
}

}  // namespace

void copy_gm_to_l1(void *to, const void *from, int element, bool transposed, int64_t pitch, int64_t rows,
                   int64_t columns, int64_t matrix_pitch, bool small_c0) {
  if (small_c0) not_modelled("the small C0 mode of copies into L1");
  check_field("the copy's number of rows", rows, 65535);
  check_field("the copy's number of columns", columns, UINT32_MAX);
  check_field("the copy's pitch in global memory", pitch, (int64_t(1) << 40) - 1);
  if (!rows || !columns) return;
  Operation copy(Route::gm_to_l1, settings().matrices * rows * columns * element,
                 settings().matrices * (transposed ? columns : rows));
  for (int64_t matrix = 0; matrix < settings().matrices; ++matrix)
    load_matrix(int64_t(to) + matrix * settings().matrix_stride * block_bytes,
                static_cast<const uint8_t *>(from) + matrix * matrix_pitch, element, transposed, pitch, rows, columns);
}

void fill_l1(void *to, uint32_t word, asc_fill_value_config config) {
  check_field("the fill's repeat count", config.repeat, 32767);
  check_field("the fill's number of blocks", config.blk_num, 32767);
  check_field("the fill's gap", config.dst_gap, 32767);
  if (!config.repeat || !config.blk_num) return;
  Shape target{int64_t(config.blk_num) * block_bytes, int64_t(config.repeat),
               int64_t(config.blk_num + config.dst_gap) * block_bytes};
  Operation fill(Route::l1_fill, target.rows * target.bytes, target.rows);
  uint8_t *l1 = local_span(*core, Memory::L1, int64_t(to), target, Access::write, block_bytes);
  if (setup.walking) return;
  for (int64_t row = 0; row < target.rows; ++row)
    for (int64_t offset = 0; offset < target.bytes; offset += 4) memcpy(l1 + row * target.pitch + offset, &word, 4);
}

void copy_l1_to_l0(Memory memory, void *to, const void *from, int element, bool transposed, Fractals tile) {
  check_field("the load's number of fractal rows", tile.rows, 255);
  check_field("the load's number of fractal columns", tile.columns, 255);
  check_field("the load's stride in L1", tile.from_stride, 65535);
  check_field("the load's stride in L0", tile.to_stride, 65535);
  if (!tile.rows || !tile.columns) return;
  if (transposed && element != 2 && (element == 1 ? tile.rows : tile.columns) % 2)
    fail("misaligned", "L1", "a transposing load of %d-byte elements must take its fractals in pairs", element);
  Shape source{tile.rows * fractal_bytes, tile.columns, tile.from_stride * fractal_bytes};
  Shape target{source.bytes, source.rows, tile.to_stride * fractal_bytes};
  if (transposed) target = {tile.columns * 2 * fractal_bytes / element, tile.rows * element / 2, target.pitch};
  int64_t start = int64_t(from) + tile.column_start * source.pitch + tile.row_start * fractal_bytes;
  Operation copy(Route::l1_to_l0, source.rows * source.bytes, source.rows);
  const uint8_t *l1 = local_span(*core, Memory::L1, start, source, Access::read, block_bytes);
  uint8_t *l0 = local_span(*core, memory, int64_t(to), target, Access::write, fractal_bytes);
  if (setup.walking) return;
  if (transposed) transpose_fractals(l0, l1, element, tile);
  else
    for (int64_t column = 0; column < tile.columns; ++column)
      memcpy(l0 + column * target.pitch, l1 + column * source.pitch, source.bytes);
}

void drain_to_gm(void *to, Drain drain) {
  if (!check_drain(drain, "this mode of asc_copy_l0c2gm")) return;
  Shape target{drain.columns * bytes_of(drain.type), drain.rows, drain.to_stride * bytes_of(drain.type)};
  Operation copy(Route::l0c_to_gm, target.rows * target.bytes, target.rows);
  const float *l0c = drained_span(drain);
  uint8_t *global = global_span(to, target, Access::write);
  if (setup.walking) return;
  for (int64_t row = 0; row < drain.rows; ++row)
    store_global(global + row * target.pitch, drain_row(drain, l0c, row), target.bytes);
}

void drain_to_ub(void *to, Drain drain, asc_dual_dst_mode mode, bool second_core) {
  if (!check_drain(drain, "this mode of asc_copy_l0c2ub")) return;
  bool by_rows = mode == asc_dual_dst_mode::split_rows, by_columns = mode == asc_dual_dst_mode::split_columns;
  if ((by_rows && drain.rows % 2) || (by_columns && drain.columns % 32))
    fail("misaligned", "L0C", "a copy to both Vector cores needs an even number of rows, or a multiple of 32 columns");
  Shape target{(drain.columns >> by_columns) * bytes_of(drain.type), drain.rows >> by_rows,
               drain.to_stride * bytes_of(drain.type)};
  if (target.rows > 1) check_aligned("the copy's pitch", "UB", target.pitch, block_bytes);
  Operation copy(Route::l0c_to_ub, target.rows * target.bytes, target.rows);  // the two halves travel side by side
  const float *l0c = drained_span(drain);
  for (int part = 0; part <= (by_rows || by_columns); ++part) {
    Core *owner = core_of(core->block, (by_rows || by_columns ? part : second_core) ? Unit::vector1 : Unit::vector0);
    uint8_t *ub = local_span(owner ? *owner : *core, Memory::UB, ub_offset(to), target, Access::write, block_bytes);
    if (setup.walking) continue;
    for (int64_t row = 0; row < target.rows; ++row)
      memcpy(ub + row * target.pitch,
             drain_row(drain, l0c, row + part * by_rows * target.rows) + part * by_columns * target.bytes,
             target.bytes);
  }
}

}  // namespace emu

using namespace emu;

void asc_set_gm2l1_nz_para(int64_t matrices, int64_t row_stride, int64_t column_stride, int64_t matrix_stride) {
  check_field("a stride or count of the copy into L1", matrices | row_stride | column_stride | matrix_stride, 65535);
  settings().matrices = matrices;
  settings().row_stride = row_stride;
  settings().column_stride = column_stride;
  settings().matrix_stride = matrix_stride;
}

void asc_set_l0c_copy_nz_para(int64_t matrices, int64_t, int64_t) {
  if (matrices != 1) not_modelled("asc_set_l0c_copy_nz_para with several matrices");
}
