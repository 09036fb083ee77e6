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


def spread(total: Any, most: Any, cores: int, unit: int = 1) -> Any:
    """Like `share`, but with about as many pieces for each core."""
    return ceil_div(total, ceil_div(total, most * cores) * cores * unit) * unit


LANES = 64  # float32 values in a register


@functools.cache
@tilelang.jit(target="ascend")
def build_grouped_query_atte_bf16_attention():
    """Attention with an online softmax. The scores never leave the chip."""
    CORES = 32
    STAGES = 2
    TILE_M = 128
    TILE_N = 128
    TILE_K = 128
    MAX_WIDTH = 512
    HALF_M = 64
    batch = T.dynamic("batch", "int32")
    batch1 = T.dynamic("batch1", "int32")
    group = T.dynamic("group", "int32")
    rows = T.dynamic("rows", "int32")
    depth = T.dynamic("depth", "int32")
    query_stride0 = T.dynamic("query_stride0", "int64")
    query_stride1 = T.dynamic("query_stride1", "int64")
    query_stride2 = T.dynamic("query_stride2", "int64")
    query_stride3 = T.dynamic("query_stride3", "int64")
    keys = T.dynamic("keys", "int32")
    key_stride0 = T.dynamic("key_stride0", "int64")
    key_stride1 = T.dynamic("key_stride1", "int64")
    key_stride2 = T.dynamic("key_stride2", "int64")
    width = T.dynamic("width", "int32")
    value_stride0 = T.dynamic("value_stride0", "int64")
    value_stride1 = T.dynamic("value_stride1", "int64")
    value_stride2 = T.dynamic("value_stride2", "int64")
    out_stride0 = T.dynamic("out_stride0", "int64")
    out_stride1 = T.dynamic("out_stride1", "int64")
    out_stride2 = T.dynamic("out_stride2", "int64")
    out_stride3 = T.dynamic("out_stride3", "int64")

    @T.prim_func
    def grouped_query_atte_bf16_attention(
        query: T.StridedTensor((batch, batch1, group, rows, depth), (query_stride0, query_stride1, query_stride2, query_stride3, 1), "bfloat16"),
        key: T.StridedTensor((batch, batch1, keys, depth), (key_stride0, key_stride1, key_stride2, 1), "bfloat16"),
        value: T.StridedTensor((batch, batch1, keys, width), (value_stride0, value_stride1, value_stride2, 1), "bfloat16"),
        out: T.StridedTensor((batch, batch1, group, rows, width), (out_stride0, out_stride1, out_stride2, out_stride3, 1), "bfloat16"),
        end_key: T.int64,
        end_per_row: T.int32,
        end_per_group: T.int64,
        number: T.float32,
    ):
        with T.MixedKernel(CORES, sids=2) as (core, vector):
            query_l1 = T.alloc_l1((TILE_M, TILE_K), "bfloat16")
            key_l1 = T.alloc_l1((TILE_N, TILE_K), "bfloat16")
            weights_l1 = T.alloc_l1((TILE_M, TILE_N), "bfloat16")
            value_l1 = T.alloc_l1((TILE_K, TILE_N), "bfloat16")
            scores_l0c = T.alloc_l0c((TILE_M, TILE_N), "float32")
            update_l0c = T.alloc_l0c((TILE_M, TILE_K), "float32")
            scores_ub = T.alloc_shared((HALF_M, TILE_N), "float32")
            weights_ub = T.alloc_shared((HALF_M, TILE_N), "bfloat16")
            fractals_ub = T.alloc_shared((HALF_M + 1, TILE_N), "bfloat16")
            update_ub = T.alloc_shared((HALF_M, TILE_K), "float32")
            weighted_ub = T.alloc_shared((HALF_M, MAX_WIDTH), "float32")
            out_ub = T.alloc_shared((HALF_M, TILE_K), "bfloat16")
            peak_ub = T.alloc_shared((LANES,), "float32")
            decay_ub = T.alloc_shared((LANES,), "float32")
            total_ub = T.alloc_shared((LANES,), "float32")
            T.annotate_layout({fractals_ub: tilelang.layout.make_ascend_compact_nz_layout(fractals_ub)})
            T.annotate_buffer_versions({query_l1: STAGES, key_l1: STAGES, weights_l1: 1, value_l1: STAGES, scores_ub: 1, weights_ub: 1, fractals_ub: 1, update_ub: 1, weighted_ub: 1, out_ub: 1, peak_ub: 1, decay_ub: 1, total_ub: 1})
            row_tiles = var(T.ceildiv(rows, TILE_M))
            col_tiles = var(T.ceildiv(width, MAX_WIDTH))
            tiles = var(row_tiles * batch * batch1 * group * col_tiles)
            for step in T.serial(T.int32(T.ceildiv(tiles - core, CORES))):
                # No two tiles overlap, so one store need not wait for another.
                T.assume_no_conflict(out)
                tile = var(T.int64(step) * CORES + core)
                row_start = var(T.truncdiv(tile, batch * batch1 * group * col_tiles) * TILE_M, "int32")
                batch_index = var(T.truncmod(T.truncdiv(tile, batch1 * group * col_tiles), batch), "int32")
                batch1_index = var(T.truncmod(T.truncdiv(tile, group * col_tiles), batch1), "int32")
                group_index = var(T.truncmod(T.truncdiv(tile, col_tiles), group), "int32")
                col_start = var(T.truncmod(tile, col_tiles) * MAX_WIDTH, "int32")
                half_start = var(row_start + vector * HALF_M, "int32")
                height = var(T.max(T.min(rows - half_start, HALF_M), 0), "int32")
                tile_width = var(T.min(width - col_start, MAX_WIDTH), "int32")
                # No key has been seen.
                with T.Stage(0), T.SimdVF():
                    full = T.simd.pset(32)
                    # A finite peak gives a masked score the weight 0, where minus infinity would give NaN.
                    T.simd.vsts(peak_ub[0], T.simd.vdup(T.min_value("float32"), "float32", full), full)
                    zero = T.simd.vdup(T.float32(0), "float32", full)
                    T.simd.vsts(total_ub[0], zero, full)
                    for row in T.serial(height):
                        for reg in T.serial(T.ceildiv(tile_width, LANES)):
                            T.simd.vsts(weighted_ub[row, reg * LANES], zero, full)
                # The keys that any row of this tile sees. Without a mask, every row ends at the last key.
                last_row = var(T.min(row_start + TILE_M, rows) - 1)
                end_of_row_0 = var(end_key + group_index * end_per_group)
                end_seen = var(T.max(T.min(end_of_row_0 + T.max(T.int64(row_start) * end_per_row, last_row * end_per_row), keys), 0), "int32")
                for key_tile in T.serial(T.ceildiv(end_seen, TILE_N)):
                    key_start = var(key_tile * TILE_N, "int32")
                    key_count = var(T.min(keys - key_start, TILE_N), "int32")
                    end_lane = var(T.max(T.min(end_of_row_0 + T.int64(half_start) * end_per_row - key_start, 131072), -131072), "int32")
                    # model.py:15: scores = (query @ key.mT * size**-0.5).masked_fill(future, -torch.inf)
                    for chunk in T.Pipelined(T.ceildiv(depth, TILE_K), num_stages=STAGES):
                        keep_order(query_l1, key_l1, value_l1, scores_l0c, update_l0c, scores_ub, weights_ub, fractals_ub, update_ub, weighted_ub, out_ub, peak_ub, decay_ub, total_ub)
                        with T.Stage(0):
                            T.copy(query[batch_index, batch1_index, group_index, row_start : row_start + TILE_M, chunk * TILE_K : (chunk + 1) * TILE_K], query_l1)
                            T.copy(key[batch_index, batch1_index, key_start : key_start + TILE_N, chunk * TILE_K : (chunk + 1) * TILE_K], key_l1)
                            T.gemm(query_l1, key_l1, scores_l0c, transpose_B=True, clear_accum=chunk == 0)
                    T.dual_copy(scores_l0c, scores_ub)
                    # Turn the products into scores, and raise each row's peak.
                    with T.Stage(0), T.SimdVF():
                        full = T.simd.pset(32)
                        masked = T.simd.vdup(-T.infinity("float32"), "float32", full)
                        for row in T.serial(height):
                            old_peak = T.simd.vld(peak_ub[row], "BRC_B32")
                            peaks = T.simd.alloc_var("float32")
                            peaks = old_peak
                            for reg in T.serial(TILE_N // LANES):
                                product = T.simd.vld(scores_ub[row, reg * LANES])
                                # model.py:15: scores = (query @ key.mT * size**-0.5).masked_fill(future, -torch.inf)
                                mul_value = T.simd.vmuls(product, number, full)
                                lane = T.simd.vci(reg * LANES, "int32")
                                exists = T.simd.vcmps(lane, key_count, full, "lt")
                                before_end = T.simd.vcmps(lane, end_lane + row * end_per_row, exists, "lt")
                                score = T.simd.vsel(mul_value, masked, before_end)
                                T.simd.vsts(scores_ub[row, reg * LANES], score, full)
                                peaks = T.simd.vmax(peaks, score, full)
                            peak = T.simd.vcmax(peaks, full)
                            T.simd.vsts(peak_ub[row], peak, full, "ONEPT_B32")
                            T.simd.vsts(decay_ub[row], T.simd.vexp(T.simd.vsub(old_peak, peak, full), full), full, "ONEPT_B32")
                    # Exponentiate, and add to each row's total.
                    with T.Stage(0), T.SimdVF():
                        full = T.simd.pset(32)
                        for row in T.serial(height):
                            peak = T.simd.vld(peak_ub[row], "BRC_B32")
                            sums = T.simd.alloc_var("float32")
                            sums = T.simd.vdup(T.float32(0), "float32", full)
                            for reg in T.serial(TILE_N // LANES):
                                weight = T.simd.vexpdif(T.simd.vld(scores_ub[row, reg * LANES]), peak, full)
                                T.simd.vsts(weights_ub[row, reg * LANES], T.simd.vcvt(weight, "bfloat16", full, sat=False), full, "PK_B32")
                                sums = T.simd.vadd(sums, weight, full)
                            decay = T.simd.vld(decay_ub[row], "BRC_B32")
                            earlier = T.simd.vmul(T.simd.vld(total_ub[row], "BRC_B32"), decay, full)
                            T.simd.vsts(total_ub[row], T.simd.vadd(earlier, T.simd.vcadd(sums, full), full), full, "ONEPT_B32")
                    T.copy(weights_ub, fractals_ub[0:HALF_M, :])
                    T.dual_copy(fractals_ub[0:HALF_M, :], weights_l1)
                    for part in T.Pipelined(T.ceildiv(tile_width, TILE_K), num_stages=STAGES):
                        keep_order(query_l1, key_l1, value_l1, scores_l0c, update_l0c, scores_ub, weights_ub, fractals_ub, update_ub, weighted_ub, out_ub, peak_ub, decay_ub, total_ub)
                        part_start = var(col_start + part * TILE_K, "int32")
                        part_width = var(T.min(width - part_start, TILE_K), "int32")
                        T.copy(value[batch_index, batch1_index, key_start : key_start + TILE_N, part_start : part_start + TILE_K], value_l1, transpose=True)
                        T.gemm(weights_l1, value_l1, update_l0c, transpose_B=True, clear_accum=True)
                        T.dual_copy(update_l0c, update_ub)
                        # Bring the weighted values to the new peak, and add these.
                        with T.Stage(0), T.SimdVF():
                            full = T.simd.pset(32)
                            for row in T.serial(height):
                                decay = T.simd.vld(decay_ub[row], "BRC_B32")
                                for reg in T.serial(T.ceildiv(part_width, LANES)):
                                    earlier = T.simd.vmul(T.simd.vld(weighted_ub[row, part * TILE_K + reg * LANES]), decay, full)
                                    update = T.simd.vld(update_ub[row, reg * LANES])
                                    T.simd.vsts(weighted_ub[row, part * TILE_K + reg * LANES], T.simd.vadd(earlier, update, full), full)
                for part in T.serial(T.ceildiv(tile_width, TILE_K)):
                    T.assume_no_conflict(out)
                    keep_order(query_l1, key_l1, value_l1, scores_l0c, update_l0c, scores_ub, weights_ub, fractals_ub, update_ub, weighted_ub, out_ub, peak_ub, decay_ub, total_ub)
                    part_start = var(col_start + part * TILE_K, "int32")
                    part_width = var(T.min(width - part_start, TILE_K), "int32")
                    # Divide by the total.
                    with T.Stage(0), T.SimdVF():
                        full = T.simd.pset(32)
                        for row in T.serial(height):
                            total = T.simd.vld(total_ub[row], "BRC_B32")
                            for reg in T.serial(T.ceildiv(part_width, LANES)):
                                weighted = T.simd.vld(weighted_ub[row, part * TILE_K + reg * LANES])
                                mean = T.simd.vdiv(weighted, total, full, precision="ftz_true")
                                T.simd.vsts(out_ub[row, reg * LANES], T.simd.vcvt(mean, "bfloat16", full, sat=False), full, "PK_B32")
                    T.copy(out_ub[0 : T.int64(height), 0 : T.int64(part_width)], out[batch_index, batch1_index, group_index, half_start : half_start + height, part_start : part_start + part_width])

    return grouped_query_atte_bf16_attention


@functools.cache
@tilelang.jit(target="ascend")
def build_grouped_query_atte_bf16():
    """Elementwise, in tiles that are double-buffered through UB."""
    CORES = 64
    STAGES = 2
    TILE = 16384
    cols = T.dynamic("cols", "int64")

    @T.prim_func
    def grouped_query_atte_bf16(
        out: T.Tensor((cols,), "bfloat16"),
    ):
        with T.Kernel(CORES) as core:
            out_ub = T.alloc_shared((TILE,), "bfloat16")
            T.annotate_buffer_versions({out_ub: STAGES})
            with T.Task():
                pitch = var(spread(cols, TILE, CORES, 4 * LANES), "int32")
                col_tiles = var(ceil_div(cols, pitch))
                tiles = var(col_tiles)
            for step in T.Pipelined(T.int32(T.ceildiv(tiles - core, CORES)), num_stages=STAGES):
                # No two tiles overlap, so one store need not wait for another.
                T.assume_no_conflict(out)
                keep_order(out_ub)
                with T.Task():
                    tile = var(T.int64(step) * CORES + core)
                    col_start = var(tile * pitch)
                    width = var(T.min(cols - col_start, pitch), "int32")
                # Compute the tile: the result.
                with T.Stage(0), T.SimdVF():
                    full = T.simd.pset(32)
                    constant = T.simd.vdup(T.float32(0.0), "float32", full)
                    for reg in T.serial(T.ceildiv(width, LANES)):
                        T.simd.vsts(out_ub[reg * LANES], T.simd.vcvt(constant, "bfloat16", full, sat=False), full, "PK_B32")
                T.copy(out_ub[0 : T.int64(width)], out[col_start : col_start + width])

    return grouped_query_atte_bf16
