// Moves a result out of L0C, where it lies in panels of 16 columns, to rows or to panels in global memory or UB.
#include <cstring>

#include "ascend950/cube.h"
#include "ascend950/settings.h"

namespace emu {
namespace {

constexpr int64_t panel = 16, panel_row_bytes = panel * sizeof(float), max_columns = 4095;

// The part of a result that goes to one place.
struct Window {
  int64_t rows, columns, first_row = 0, first_column = 0;
};

bool converts(const Drain &drain) {
  if (drain.quant == asc_quant_mode::none) return drain.type == drain.held;
  Type narrow = drain.quant == asc_quant_mode::to_half ? Type::f16 : Type::bf16;
  bool unscaled = drain.quant == asc_quant_mode::to_half || drain.quant == asc_quant_mode::to_bfloat16;
  return unscaled && drain.held == Type::f32 && drain.type == narrow;
}

// False if there is nothing to copy.
bool check_drain(const Drain &drain, const char *call) {
  if (!converts(drain)) fail("not_modelled", nullptr, "the emulator does not model %s with quantisation", call);
  if (!drain.plain || drain.relu > asc_relu_pre_mode::relu)
    fail("not_modelled", nullptr,
         "the emulator does not model %s with column-major output, a channel split, or a leaky or clipped ReLU", call);
  check_field("the copy's number of columns", drain.columns, max_columns);
  check_field("the copy's number of rows", drain.rows, drain.row_major ? 8192 : 65535);
  check_field("the copy's row stride", drain.to_stride, UINT32_MAX);
  check_field("the copy's stride in L0C", drain.from_stride, 65535);
  if (!drain.row_major && drain.columns % panel)
    fail("misaligned", "L0C", "a copy in the fractal layout needs a multiple of 16 columns");
  return drain.rows && drain.columns;
}

const float *drained_span(const Drain &drain) {
  Shape source{drain.rows * panel_row_bytes, round_up(drain.columns, panel) / panel,
               drain.from_stride * panel_row_bytes};
  return reinterpret_cast<float *>(
      local_span(*core, Memory::L0C, int64_t(drain.from), source, Access::read, panel_row_bytes));
}

Shape target_of(const Drain &drain, const Window &window) {
  int64_t element = bytes_of(drain.type), pitch = drain.to_stride * element;
  if (drain.row_major) return {window.columns * element, window.rows, pitch};
  return {window.rows * panel * element, window.columns / panel, pitch};
}

// One row of a window in the destination's type. It lasts until the next call.
const uint8_t *drain_row(const Drain &drain, const float *l0c, const Window &window, int64_t row) {
  alignas(64) thread_local float wide[max_columns + 1];
  alignas(64) thread_local uint16_t narrow[max_columns + 1];
  l0c += window.first_column * drain.from_stride + (window.first_row + row) * panel;
  for (int64_t column = 0; column < window.columns; column += panel) {
    float *group = wide + column;
    memcpy(group, l0c + column * drain.from_stride, panel_row_bytes);
    if (drain.relu == asc_relu_pre_mode::relu)
      for (int lane = 0; lane < panel; ++lane)
        if (drain.held == Type::s32 ? int32_t(bits_of(group[lane])) < 0 : group[lane] <= 0) group[lane] = 0;
    if (drain.type == Type::f16)
      for (int lane = 0; lane < panel; ++lane) narrow[column + lane] = half::Layout::encode(group[lane]);
    if (drain.type == Type::bf16)
      for (int lane = 0; lane < panel; ++lane) narrow[column + lane] = bfloat16_t::Layout::encode(group[lane]);
  }
  return drain.type == drain.held ? reinterpret_cast<uint8_t *>(wide) : reinterpret_cast<uint8_t *>(narrow);
}

template <class Store> void deliver(uint8_t *to, const Drain &drain, const float *l0c, Window window, Store store) {
  Shape target = target_of(drain, window);
  int64_t run = panel * bytes_of(drain.type);
  for (int64_t row = 0; row < window.rows; ++row) {
    const uint8_t *values = drain_row(drain, l0c, window, row);
    if (drain.row_major) store(to + row * target.pitch, values, target.bytes);
    else
      for (int64_t at = 0; at < target.rows; ++at) store(to + at * target.pitch + row * run, values + at * run, run);
  }
}

}  // namespace

void drain_to_gm(void *to, Drain drain) {
  if (!check_drain(drain, "asc_copy_l0c2gm")) return;
  Window whole{drain.rows, drain.columns};
  Shape target = target_of(drain, whole);
  order::Accessing how(unit_flag_manner(drain.unit_flag));
  Operation copy(Route::l0c_to_gm, target.rows * target.bytes, target.rows);
  const float *l0c = drained_span(drain);
  uint8_t *global = target_span(to, target);
  if (!setup.walking) deliver(global, drain, l0c, whole, store_global);
}

void drain_to_ub(void *to, Drain drain, asc_dual_dst_mode mode, bool second_core) {
  if (!check_drain(drain, "asc_copy_l0c2ub")) return;
  bool by_rows = mode == asc_dual_dst_mode::split_rows, by_columns = mode == asc_dual_dst_mode::split_columns;
  if ((by_rows && drain.rows % 2) || (by_columns && drain.columns % 32))
    fail("misaligned", "L0C", "a copy to both Vector cores needs an even number of rows, or a multiple of 32 columns");
  Window window{drain.rows >> by_rows, drain.columns >> by_columns};
  Shape target = target_of(drain, window);
  if (target.rows > 1) check_aligned("the copy's pitch", "UB", target.pitch, block_bytes);
  order::Accessing how(unit_flag_manner(drain.unit_flag));
  Operation copy(Route::l0c_to_ub, target.rows * target.bytes, target.rows);  // the two halves travel side by side
  const float *l0c = drained_span(drain);
  for (int part = 0; part <= (by_rows || by_columns); ++part) {
    Core *owner = core_of(core->block, (by_rows || by_columns ? part : second_core) ? Unit::vector1 : Unit::vector0);
    uint8_t *ub = local_span(owner ? *owner : *core, Memory::UB, ub_offset(to), target, Access::write, block_bytes);
    if (!setup.walking) deliver(ub, drain, l0c, window, memcpy);
    window.first_row = by_rows * window.rows, window.first_column = by_columns * window.columns;
  }
}

}  // namespace emu

void asc_set_l0c_copy_nz_para(int64_t matrices, int64_t, int64_t) {
  if (matrices != 1) emu::not_modelled("asc_set_l0c_copy_nz_para with several matrices");
}
