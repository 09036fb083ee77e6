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
def build_masked_softmax_f16_row():
    """Reduces rows of up to 16384 elements, which stay in UB for all passes."""
    CORES = 64
    STAGES = 2
    TILE = 16384
    MAX_ROWS = 256
    MAX_COLS = 16384
    batch = T.dynamic("batch", "int64")
    rows = T.dynamic("rows", "int64")
    cols = T.dynamic("cols", "int64")

    @T.prim_func
    def masked_softmax_f16_row(
        scores: T.Tensor((batch, rows, cols), "float16"),
        mask: T.Tensor((rows, cols), "float16"),
        out: T.Tensor((batch, rows, cols), "float16"),
    ):
        with T.Kernel(CORES) as core:
            scores_ub = T.alloc_shared((TILE,), "float16")
            mask_ub = T.alloc_shared((TILE,), "float16")
            out_ub = T.alloc_shared((TILE,), "float16")
            T.annotate_buffer_versions({scores_ub: STAGES, mask_ub: STAGES, out_ub: STAGES})
            with T.Task():
                pitch = var(ceil_div(cols, LANES) * LANES, "int32")
                tile_rows = var(share(rows, spread(batch * rows, T.min(T.truncdiv(TILE, pitch), MAX_ROWS), CORES)), "int32")
                row_tiles = var(ceil_div(rows, tile_rows))
                tiles = var(batch * row_tiles)
                width = var(cols, "int32")
            scores_tile = over_tile(scores_ub, tile_rows, pitch)
            mask_tile = over_tile(mask_ub, tile_rows, pitch)
            out_tile = over_tile(out_ub, tile_rows, pitch)
            for step in T.Pipelined(T.int32(T.ceildiv(tiles - core, CORES)), num_stages=STAGES):
                # No two tiles overlap, so one store need not wait for another.
                T.assume_no_conflict(out)
                keep_order(scores_ub, mask_ub, out_ub)
                with T.Task():
                    tile = var(T.int64(step) * CORES + core)
                    batch_index = var(T.truncdiv(tile, row_tiles))
                    row_start = var(T.truncmod(tile, row_tiles) * tile_rows)
                    height = var(T.min(rows - row_start, tile_rows), "int32")
                with T.Task():
                    T.copy(scores[batch_index, row_start : row_start + height, 0:width], scores_tile[0:height, 0:width])
                    T.copy(mask[row_start : row_start + height, 0:width], mask_tile[0:height, 0:width])
                # Compute the tile: the maximum, then the sum, then the result.
                with T.Stage(0), T.SimdVF():
                    full = T.simd.pset(32)
                    constant = T.simd.vdup(T.float32(1.0), "float32", full)
                    for row in T.serial(height):
                        # model.py:9: return torch.softmax(scores * 0.125 + mask, dim=-1)
                        softmax_max_lanes = T.simd.alloc_var("float32")
                        softmax_max_lanes = T.simd.vdup(T.float32(float("-inf")), "float32", full)
                        for reg in T.serial(T.ceildiv(width, LANES)):
                            tail = T.simd.update_mask(width - reg * LANES)
                            scores_value = T.simd.vcvt(T.simd.vld(scores_tile[row, reg * LANES], "UNPK_B16"), "float32", full)
                            mul_value = T.simd.vmuls(scores_value, T.float32(0.125), full)
                            mask_value = T.simd.vcvt(T.simd.vld(mask_tile[row, reg * LANES], "UNPK_B16"), "float32", full)
                            add_value = T.simd.vadd(mul_value, mask_value, full)
                            softmax_max_lanes = T.simd.vmax(softmax_max_lanes, add_value, tail, mode="MODE_MERGING")
                        softmax_max = T.simd.vdupv(T.simd.vcmax(softmax_max_lanes, full), full)
                        softmax_add_lanes = T.simd.alloc_var("float32")
                        softmax_add_lanes = T.simd.vdup(T.float32(0.0), "float32", full)
                        for reg in T.serial(T.ceildiv(width, LANES)):
                            tail = T.simd.update_mask(width - reg * LANES)
                            scores_value_2 = T.simd.vcvt(T.simd.vld(scores_tile[row, reg * LANES], "UNPK_B16"), "float32", full)
                            mul_value_2 = T.simd.vmuls(scores_value_2, T.float32(0.125), full)
                            mask_value_2 = T.simd.vcvt(T.simd.vld(mask_tile[row, reg * LANES], "UNPK_B16"), "float32", full)
                            add_value_2 = T.simd.vadd(mul_value_2, mask_value_2, full)
                            softmax_sub = T.simd.vsub(add_value_2, softmax_max, full)
                            softmax_exp = T.simd.vexp(softmax_sub, full)
                            softmax_add_lanes = T.simd.vadd(softmax_add_lanes, softmax_exp, tail, mode="MODE_MERGING")
                        softmax_total = T.simd.vdupv(T.simd.vcadd(softmax_add_lanes, full), full)
                        softmax_div = T.simd.vdiv(constant, softmax_total, full, precision="ftz_true")
                        for reg in T.serial(T.ceildiv(width, LANES)):
                            scores_value_3 = T.simd.vcvt(T.simd.vld(scores_tile[row, reg * LANES], "UNPK_B16"), "float32", full)
                            mul_value_3 = T.simd.vmuls(scores_value_3, T.float32(0.125), full)
                            mask_value_3 = T.simd.vcvt(T.simd.vld(mask_tile[row, reg * LANES], "UNPK_B16"), "float32", full)
                            add_value_3 = T.simd.vadd(mul_value_3, mask_value_3, full)
                            softmax_sub_2 = T.simd.vsub(add_value_3, softmax_max, full)
                            softmax_exp_2 = T.simd.vexp(softmax_sub_2, full)
                            softmax_mul = T.simd.vmul(softmax_exp_2, softmax_div, full)
                            T.simd.vsts(out_tile[row, reg * LANES], T.simd.vcvt(softmax_mul, "float16", full, sat=False), full, "PK_B32")
                T.copy(out_tile[0 : T.int64(height), 0 : T.int64(width)], out[batch_index, row_start : row_start + height, 0:width])

    return masked_softmax_f16_row


@functools.cache
@tilelang.jit(target="ascend")
def build_masked_softmax_f16_row_streamed():
    """Reduces rows of any length, which stream through UB once for each pass."""
    CORES = 64
    STAGES = 2
    TILE = 16384
    MAX_ROWS = 16
    MAX_COLS = 16384
    batch = T.dynamic("batch", "int64")
    rows = T.dynamic("rows", "int64")
    cols = T.dynamic("cols", "int64")

    @T.prim_func
    def masked_softmax_f16_row_streamed(
        scores: T.Tensor((batch, rows, cols), "float16"),
        mask: T.Tensor((rows, cols), "float16"),
        out: T.Tensor((batch, rows, cols), "float16"),
    ):
        with T.Kernel(CORES) as core:
            scores_ub = T.alloc_shared((TILE,), "float16")
            mask_ub = T.alloc_shared((TILE,), "float16")
            out_ub = T.alloc_shared((TILE,), "float16")
            softmax_max_ub = T.alloc_shared((MAX_ROWS * LANES,), "float32")
            softmax_add_ub = T.alloc_shared((MAX_ROWS * LANES,), "float32")
            T.annotate_buffer_versions({scores_ub: STAGES, mask_ub: STAGES, out_ub: STAGES, softmax_max_ub: 1, softmax_add_ub: 1})
            with T.Task():
                pitch = var(share(cols, TILE, LANES), "int32")
                col_tiles = var(ceil_div(cols, pitch))
                tile_rows = var(share(rows, spread(batch * rows, T.min(T.truncdiv(TILE, pitch), MAX_ROWS), CORES)), "int32")
                row_tiles = var(ceil_div(rows, tile_rows))
                tiles = var(batch * row_tiles)
                chunks = var(col_tiles, "int32")
            scores_tile = over_tile(scores_ub, tile_rows, pitch)
            mask_tile = over_tile(mask_ub, tile_rows, pitch)
            out_tile = over_tile(out_ub, tile_rows, pitch)
            for step in T.serial(T.int32(T.ceildiv(tiles - core, CORES))):
                # No two tiles overlap, so one store need not wait for another.
                T.assume_no_conflict(out)
                keep_order(scores_ub, mask_ub, out_ub, softmax_max_ub, softmax_add_ub)
                with T.Task():
                    tile = var(T.int64(step) * CORES + core)
                    batch_index = var(T.truncdiv(tile, row_tiles))
                    row_start = var(T.truncmod(tile, row_tiles) * tile_rows)
                    height = var(T.min(rows - row_start, tile_rows), "int32")
                # Clear the running totals.
                with T.Stage(0), T.SimdVF():
                    full = T.simd.pset(32)
                    for row in T.serial(height):
                        T.simd.vsts(softmax_max_ub[row * LANES], T.simd.vdup(T.float32(float("-inf")), "float32", full), full)
                        T.simd.vsts(softmax_add_ub[row * LANES], T.simd.vdup(T.float32(0.0), "float32", full), full)
                for chunk in T.Pipelined(chunks, num_stages=STAGES):
                    keep_order(scores_ub, mask_ub, out_ub, softmax_max_ub, softmax_add_ub)
                    with T.Task():
                        col_start = var(T.int64(chunk) * pitch)
                        width = var(T.min(cols - col_start, pitch), "int32")
                    with T.Task():
                        T.copy(scores[batch_index, row_start : row_start + height, col_start : col_start + width], scores_tile[0:height, 0:width])
                        T.copy(mask[row_start : row_start + height, col_start : col_start + width], mask_tile[0:height, 0:width])
                    # Add this chunk to the maximum.
                    with T.Stage(0), T.SimdVF():
                        full = T.simd.pset(32)
                        for row in T.serial(height):
                            # model.py:9: return torch.softmax(scores * 0.125 + mask, dim=-1)
                            softmax_max_lanes = T.simd.alloc_var("float32")
                            softmax_max_lanes = T.simd.vdup(T.float32(float("-inf")), "float32", full)
                            for reg in T.serial(T.ceildiv(width, LANES)):
                                tail = T.simd.update_mask(width - reg * LANES)
                                scores_value = T.simd.vcvt(T.simd.vld(scores_tile[row, reg * LANES], "UNPK_B16"), "float32", full)
                                mul_value = T.simd.vmuls(scores_value, T.float32(0.125), full)
                                mask_value = T.simd.vcvt(T.simd.vld(mask_tile[row, reg * LANES], "UNPK_B16"), "float32", full)
                                add_value = T.simd.vadd(mul_value, mask_value, full)
                                softmax_max_lanes = T.simd.vmax(softmax_max_lanes, add_value, tail, mode="MODE_MERGING")
                            T.simd.vsts(softmax_max_ub[row * LANES], T.simd.vmax(T.simd.vld(softmax_max_ub[row * LANES]), softmax_max_lanes, full), full)
                for chunk in T.Pipelined(chunks, num_stages=STAGES):
                    keep_order(scores_ub, mask_ub, out_ub, softmax_max_ub, softmax_add_ub)
                    with T.Task():
                        col_start = var(T.int64(chunk) * pitch)
                        width = var(T.min(cols - col_start, pitch), "int32")
                    with T.Task():
                        T.copy(scores[batch_index, row_start : row_start + height, col_start : col_start + width], scores_tile[0:height, 0:width])
                        T.copy(mask[row_start : row_start + height, col_start : col_start + width], mask_tile[0:height, 0:width])
                    # Add this chunk to the sum.
                    with T.Stage(0), T.SimdVF():
                        full = T.simd.pset(32)
                        for row in T.serial(height):
                            softmax_max = T.simd.vdupv(T.simd.vcmax(T.simd.vld(softmax_max_ub[row * LANES]), full), full)
                            # model.py:9: return torch.softmax(scores * 0.125 + mask, dim=-1)
                            softmax_add_lanes = T.simd.alloc_var("float32")
                            softmax_add_lanes = T.simd.vdup(T.float32(0.0), "float32", full)
                            for reg in T.serial(T.ceildiv(width, LANES)):
                                tail = T.simd.update_mask(width - reg * LANES)
                                scores_value_2 = T.simd.vcvt(T.simd.vld(scores_tile[row, reg * LANES], "UNPK_B16"), "float32", full)
                                mul_value_2 = T.simd.vmuls(scores_value_2, T.float32(0.125), full)
                                mask_value_2 = T.simd.vcvt(T.simd.vld(mask_tile[row, reg * LANES], "UNPK_B16"), "float32", full)
                                add_value_2 = T.simd.vadd(mul_value_2, mask_value_2, full)
                                softmax_sub = T.simd.vsub(add_value_2, softmax_max, full)
                                softmax_exp = T.simd.vexp(softmax_sub, full)
                                softmax_add_lanes = T.simd.vadd(softmax_add_lanes, softmax_exp, tail, mode="MODE_MERGING")
                            T.simd.vsts(softmax_add_ub[row * LANES], T.simd.vadd(T.simd.vld(softmax_add_ub[row * LANES]), softmax_add_lanes, full), full)
                for chunk in T.Pipelined(chunks, num_stages=STAGES):
                    keep_order(scores_ub, mask_ub, out_ub, softmax_max_ub, softmax_add_ub)
                    with T.Task():
                        col_start = var(T.int64(chunk) * pitch)
                        width = var(T.min(cols - col_start, pitch), "int32")
                    with T.Task():
                        T.copy(scores[batch_index, row_start : row_start + height, col_start : col_start + width], scores_tile[0:height, 0:width])
                        T.copy(mask[row_start : row_start + height, col_start : col_start + width], mask_tile[0:height, 0:width])
                    # Compute the result from the totals.
                    with T.Stage(0), T.SimdVF():
                        full = T.simd.pset(32)
                        constant = T.simd.vdup(T.float32(1.0), "float32", full)
                        for row in T.serial(height):
                            softmax_max_2 = T.simd.vdupv(T.simd.vcmax(T.simd.vld(softmax_max_ub[row * LANES]), full), full)
                            softmax_total = T.simd.vdupv(T.simd.vcadd(T.simd.vld(softmax_add_ub[row * LANES]), full), full)
                            # model.py:9: return torch.softmax(scores * 0.125 + mask, dim=-1)
                            softmax_div = T.simd.vdiv(constant, softmax_total, full, precision="ftz_true")
                            for reg in T.serial(T.ceildiv(width, LANES)):
                                scores_value_3 = T.simd.vcvt(T.simd.vld(scores_tile[row, reg * LANES], "UNPK_B16"), "float32", full)
                                mul_value_3 = T.simd.vmuls(scores_value_3, T.float32(0.125), full)
                                mask_value_3 = T.simd.vcvt(T.simd.vld(mask_tile[row, reg * LANES], "UNPK_B16"), "float32", full)
                                add_value_3 = T.simd.vadd(mul_value_3, mask_value_3, full)
                                softmax_sub_2 = T.simd.vsub(add_value_3, softmax_max_2, full)
                                softmax_exp_2 = T.simd.vexp(softmax_sub_2, full)
                                softmax_mul = T.simd.vmul(softmax_exp_2, softmax_div, full)
                                T.simd.vsts(out_tile[row, reg * LANES], T.simd.vcvt(softmax_mul, "float16", full, sat=False), full, "PK_B32")
                    T.copy(out_tile[0 : T.int64(height), 0 : T.int64(width)], out[batch_index, row_start : row_start + height, col_start : col_start + width])

    return masked_softmax_f16_row_streamed
