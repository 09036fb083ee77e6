"""The operator's kernels. Sizes and strides are run-time arguments."""

import functools
from typing import Any

import tilelang
import tilelang.ascend.language as T


def keep_order(*buffers: Any) -> None:
    """Says that all accesses to each buffer overlap. TileLang would take seconds to fail to prove the opposite."""
    for buffer in buffers:
        T.evaluate(T.assume_conflict(buffer))


def var(value: Any, dtype: str = "int64") -> Any:
    """A named scalar. TileLang would paste a plain expression into every use, and its bounds checks multiply that."""
    keep_order(scalar := T.alloc_var(dtype, init=value))
    return scalar


def ceil_div(total: Any, size: Any) -> Any:
    return T.truncdiv(total + size - 1, size)


def share(total: Any, most: Any, unit: int = 1) -> Any:
    """The size of equal pieces of `total`, each at most `most` and a multiple of `unit`."""
    return ceil_div(total, ceil_div(total, most) * unit) * unit


def spread(total: Any, most: Any, cores: int, unit: int = 1) -> Any:
    """Like `share`, but with about as many pieces for each core."""
    return ceil_div(total, ceil_div(total, most * cores) * cores * unit) * unit


def over_tile(storage: Any, rows: Any, pitch: Any) -> Any:
    """A flat UB buffer, seen as rows of a width that is known only at run time."""
    return T.Tensor((rows, pitch), storage.dtype, storage.data, scope=storage.scope())


LANES = 64  # float32 values in a register


@functools.cache
@tilelang.jit(target="ascend")
def build_add_rms_norm_bf16_row():
    """Reduces rows of up to 13312 elements, which stay in UB for all passes."""
    CORES = 64
    STAGES = 2
    TILE = 13312
    MAX_ROWS = 208
    MAX_COLS = 13312
    rows = T.dynamic("rows", "int64")
    cols = T.dynamic("cols", "int64")

    @T.prim_func
    def add_rms_norm_bf16_row(
        x: T.Tensor((rows, cols), "bfloat16"),
        residual: T.Tensor((rows, cols), "bfloat16"),
        weight: T.Tensor((cols,), "bfloat16"),
        out: T.Tensor((rows, cols), "bfloat16"),
        out_2: T.Tensor((rows, cols), "bfloat16"),
        count: T.float32,
    ):
        with T.Kernel(CORES) as core:
            x_ub = T.alloc_shared((TILE,), "bfloat16")
            residual_ub = T.alloc_shared((TILE,), "bfloat16")
            weight_ub = T.alloc_shared((MAX_COLS,), "bfloat16")
            out_ub = T.alloc_shared((TILE,), "bfloat16")
            out_2_ub = T.alloc_shared((TILE,), "bfloat16")
            T.annotate_buffer_versions({x_ub: STAGES, residual_ub: STAGES, weight_ub: 1, out_ub: STAGES, out_2_ub: STAGES})
            with T.Task():
                pitch = var(ceil_div(cols, LANES) * LANES, "int32")
                tile_rows = var(share(rows, spread(rows, T.min(T.truncdiv(TILE, pitch), MAX_ROWS), CORES)), "int32")
                row_tiles = var(ceil_div(rows, tile_rows))
                tiles = var(row_tiles)
                width = var(cols, "int32")
            x_tile = over_tile(x_ub, tile_rows, pitch)
            residual_tile = over_tile(residual_ub, tile_rows, pitch)
            out_tile = over_tile(out_ub, tile_rows, pitch)
            out_2_tile = over_tile(out_2_ub, tile_rows, pitch)
            T.copy(weight[0:width], weight_ub[0:width])
            for step in T.Pipelined(T.int32(T.ceildiv(tiles - core, CORES)), num_stages=STAGES):
                # No two tiles overlap, so one store need not wait for another.
                T.assume_no_conflict(out)
                T.assume_no_conflict(out_2)
                keep_order(x_ub, residual_ub, weight_ub, out_ub, out_2_ub)
                with T.Task():
                    tile = var(T.int64(step) * CORES + core)
                    row_start = var(tile * tile_rows)
                    height = var(T.min(rows - row_start, tile_rows), "int32")
                with T.Task():
                    T.copy(x[row_start : row_start + height, 0:width], x_tile[0:height, 0:width])
                    T.copy(residual[row_start : row_start + height, 0:width], residual_tile[0:height, 0:width])
                # Compute the tile: the sum, then the result.
                with T.Stage(0), T.SimdVF():
                    full = T.simd.pset(32)
                    constant = T.simd.vdup(T.float32(1.0), "float32", full)
                    count_lanes = T.simd.vdup(count, "float32", full)
                    for row in T.serial(height):
                        # model.py:10: scale = torch.rsqrt(total.pow(2).mean(-1, keepdim=True) + 1e-6)
                        mean_add_lanes = T.simd.alloc_var("float32")
                        mean_add_lanes = T.simd.vdup(T.float32(0.0), "float32", full)
                        for reg in T.serial(T.ceildiv(width, LANES)):
                            tail = T.simd.update_mask(width - reg * LANES)
                            x_value = T.simd.vcvt(T.simd.vld(x_tile[row, reg * LANES], "UNPK_B16"), "float32", full)
                            residual_value = T.simd.vcvt(T.simd.vld(residual_tile[row, reg * LANES], "UNPK_B16"), "float32", full)
                            # model.py:9: total = x.float() + residual.float()
                            add_value = T.simd.vadd(x_value, residual_value, full)
                            # model.py:10: scale = torch.rsqrt(total.pow(2).mean(-1, keepdim=True) + 1e-6)
                            pow_mul = T.simd.vmul(add_value, add_value, full)
                            mean_add_lanes = T.simd.vadd(mean_add_lanes, pow_mul, tail, mode="MODE_MERGING")
                        mean_total = T.simd.vdupv(T.simd.vcadd(mean_add_lanes, full), full)
                        mean_div = T.simd.vdiv(mean_total, count_lanes, full, precision="ftz_true")
                        add_value_2 = T.simd.vadds(mean_div, T.float32(1e-06), full)
                        rsqrt_sqrt = T.simd.vsqrt(add_value_2, full)
                        rsqrt_div = T.simd.vdiv(constant, rsqrt_sqrt, full, precision="ftz_true")
                        for reg in T.serial(T.ceildiv(width, LANES)):
                            x_value_2 = T.simd.vcvt(T.simd.vld(x_tile[row, reg * LANES], "UNPK_B16"), "float32", full)
                            residual_value_2 = T.simd.vcvt(T.simd.vld(residual_tile[row, reg * LANES], "UNPK_B16"), "float32", full)
                            # model.py:9: total = x.float() + residual.float()
                            add_value_3 = T.simd.vadd(x_value_2, residual_value_2, full)
                            T.simd.vsts(out_tile[row, reg * LANES], T.simd.vcvt(add_value_3, "bfloat16", full, sat=False), full, "PK_B32")
                            # model.py:11: return (total * scale * weight.float()).to(x.dtype), total.to(x.dtype)
                            mul_value = T.simd.vmul(add_value_3, rsqrt_div, full)
                            weight_value = T.simd.vcvt(T.simd.vld(weight_ub[reg * LANES], "UNPK_B16"), "float32", full)
                            mul_value_2 = T.simd.vmul(mul_value, weight_value, full)
                            T.simd.vsts(out_2_tile[row, reg * LANES], T.simd.vcvt(mul_value_2, "bfloat16", full, sat=False), full, "PK_B32")
                T.copy(out_tile[0 : T.int64(height), 0 : T.int64(width)], out[row_start : row_start + height, 0:width])
                T.copy(out_2_tile[0 : T.int64(height), 0 : T.int64(width)], out_2[row_start : row_start + height, 0:width])

    return add_rms_norm_bf16_row


@functools.cache
@tilelang.jit(target="ascend")
def build_add_rms_norm_bf16_row_streamed():
    """Reduces rows of any length, which stream through UB once for each pass."""
    CORES = 64
    STAGES = 2
    TILE = 12288
    MAX_ROWS = 16
    MAX_COLS = 12288
    rows = T.dynamic("rows", "int64")
    cols = T.dynamic("cols", "int64")

    @T.prim_func
    def add_rms_norm_bf16_row_streamed(
        x: T.Tensor((rows, cols), "bfloat16"),
        residual: T.Tensor((rows, cols), "bfloat16"),
        weight: T.Tensor((cols,), "bfloat16"),
        out: T.Tensor((rows, cols), "bfloat16"),
        out_2: T.Tensor((rows, cols), "bfloat16"),
        count: T.float32,
    ):
        with T.Kernel(CORES) as core:
            x_ub = T.alloc_shared((TILE,), "bfloat16")
            residual_ub = T.alloc_shared((TILE,), "bfloat16")
            weight_ub = T.alloc_shared((MAX_COLS,), "bfloat16")
            out_ub = T.alloc_shared((TILE,), "bfloat16")
            out_2_ub = T.alloc_shared((TILE,), "bfloat16")
            mean_add_ub = T.alloc_shared((MAX_ROWS * LANES,), "float32")
            T.annotate_buffer_versions({x_ub: STAGES, residual_ub: STAGES, weight_ub: STAGES, out_ub: STAGES, out_2_ub: STAGES, mean_add_ub: 1})
            with T.Task():
                pitch = var(share(cols, TILE, LANES), "int32")
                col_tiles = var(ceil_div(cols, pitch))
                tile_rows = var(share(rows, spread(rows, T.min(T.truncdiv(TILE, pitch), MAX_ROWS), CORES)), "int32")
                row_tiles = var(ceil_div(rows, tile_rows))
                tiles = var(row_tiles)
                chunks = var(col_tiles, "int32")
            x_tile = over_tile(x_ub, tile_rows, pitch)
            residual_tile = over_tile(residual_ub, tile_rows, pitch)
            out_tile = over_tile(out_ub, tile_rows, pitch)
            out_2_tile = over_tile(out_2_ub, tile_rows, pitch)
            for step in T.serial(T.int32(T.ceildiv(tiles - core, CORES))):
                # No two tiles overlap, so one store need not wait for another.
                T.assume_no_conflict(out)
                T.assume_no_conflict(out_2)
                keep_order(x_ub, residual_ub, weight_ub, out_ub, out_2_ub, mean_add_ub)
                with T.Task():
                    tile = var(T.int64(step) * CORES + core)
                    row_start = var(tile * tile_rows)
                    height = var(T.min(rows - row_start, tile_rows), "int32")
                # Clear the running totals.
                with T.Stage(0), T.SimdVF():
                    full = T.simd.pset(32)
                    for row in T.serial(height):
                        T.simd.vsts(mean_add_ub[row * LANES], T.simd.vdup(T.float32(0.0), "float32", full), full)
                for chunk in T.Pipelined(chunks, num_stages=STAGES):
                    keep_order(x_ub, residual_ub, weight_ub, out_ub, out_2_ub, mean_add_ub)
                    with T.Task():
                        col_start = var(T.int64(chunk) * pitch)
                        width = var(T.min(cols - col_start, pitch), "int32")
                    with T.Task():
                        T.copy(x[row_start : row_start + height, col_start : col_start + width], x_tile[0:height, 0:width])
                        T.copy(residual[row_start : row_start + height, col_start : col_start + width], residual_tile[0:height, 0:width])
                    # Add this chunk to the sum.
                    with T.Stage(0), T.SimdVF():
                        full = T.simd.pset(32)
                        for row in T.serial(height):
                            # model.py:10: scale = torch.rsqrt(total.pow(2).mean(-1, keepdim=True) + 1e-6)
                            mean_add_lanes = T.simd.alloc_var("float32")
                            mean_add_lanes = T.simd.vdup(T.float32(0.0), "float32", full)
                            for reg in T.serial(T.ceildiv(width, LANES)):
                                tail = T.simd.update_mask(width - reg * LANES)
                                x_value = T.simd.vcvt(T.simd.vld(x_tile[row, reg * LANES], "UNPK_B16"), "float32", full)
                                residual_value = T.simd.vcvt(T.simd.vld(residual_tile[row, reg * LANES], "UNPK_B16"), "float32", full)
                                # model.py:9: total = x.float() + residual.float()
                                add_value = T.simd.vadd(x_value, residual_value, full)
                                # model.py:10: scale = torch.rsqrt(total.pow(2).mean(-1, keepdim=True) + 1e-6)
                                pow_mul = T.simd.vmul(add_value, add_value, full)
                                mean_add_lanes = T.simd.vadd(mean_add_lanes, pow_mul, tail, mode="MODE_MERGING")
                            T.simd.vsts(mean_add_ub[row * LANES], T.simd.vadd(T.simd.vld(mean_add_ub[row * LANES]), mean_add_lanes, full), full)
                for chunk in T.Pipelined(chunks, num_stages=STAGES):
                    keep_order(x_ub, residual_ub, weight_ub, out_ub, out_2_ub, mean_add_ub)
                    with T.Task():
                        col_start = var(T.int64(chunk) * pitch)
                        width = var(T.min(cols - col_start, pitch), "int32")
                    with T.Task():
                        T.copy(x[row_start : row_start + height, col_start : col_start + width], x_tile[0:height, 0:width])
                        T.copy(residual[row_start : row_start + height, col_start : col_start + width], residual_tile[0:height, 0:width])
                        T.copy(weight[col_start : col_start + width], weight_ub[0:width])
                    # Compute the result from the totals.
                    with T.Stage(0), T.SimdVF():
                        full = T.simd.pset(32)
                        constant = T.simd.vdup(T.float32(1.0), "float32", full)
                        count_lanes = T.simd.vdup(count, "float32", full)
                        for row in T.serial(height):
                            mean_total = T.simd.vdupv(T.simd.vcadd(T.simd.vld(mean_add_ub[row * LANES]), full), full)
                            # model.py:10: scale = torch.rsqrt(total.pow(2).mean(-1, keepdim=True) + 1e-6)
                            mean_div = T.simd.vdiv(mean_total, count_lanes, full, precision="ftz_true")
                            add_value_2 = T.simd.vadds(mean_div, T.float32(1e-06), full)
                            rsqrt_sqrt = T.simd.vsqrt(add_value_2, full)
                            rsqrt_div = T.simd.vdiv(constant, rsqrt_sqrt, full, precision="ftz_true")
                            for reg in T.serial(T.ceildiv(width, LANES)):
                                x_value_2 = T.simd.vcvt(T.simd.vld(x_tile[row, reg * LANES], "UNPK_B16"), "float32", full)
                                residual_value_2 = T.simd.vcvt(T.simd.vld(residual_tile[row, reg * LANES], "UNPK_B16"), "float32", full)
                                # model.py:9: total = x.float() + residual.float()
                                add_value_3 = T.simd.vadd(x_value_2, residual_value_2, full)
                                T.simd.vsts(out_tile[row, reg * LANES], T.simd.vcvt(add_value_3, "bfloat16", full, sat=False), full, "PK_B32")
                                # model.py:11: return (total * scale * weight.float()).to(x.dtype), total.to(x.dtype)
                                mul_value = T.simd.vmul(add_value_3, rsqrt_div, full)
                                weight_value = T.simd.vcvt(T.simd.vld(weight_ub[reg * LANES], "UNPK_B16"), "float32", full)
                                mul_value_2 = T.simd.vmul(mul_value, weight_value, full)
                                T.simd.vsts(out_2_tile[row, reg * LANES], T.simd.vcvt(mul_value_2, "bfloat16", full, sat=False), full, "PK_B32")
                    T.copy(out_tile[0 : T.int64(height), 0 : T.int64(width)], out[row_start : row_start + height, col_start : col_start + width])
                    T.copy(out_2_tile[0 : T.int64(height), 0 : T.int64(width)], out_2[row_start : row_start + height, col_start : col_start + width])

    return add_rms_norm_bf16_row_streamed
