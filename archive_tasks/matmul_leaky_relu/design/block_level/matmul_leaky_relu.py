"""The block level: how tiles go to cores and move through memory. The Vector code is left out."""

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
def build_matmul_leaky_relu_f32_cube():
    """A matrix product on the Cube, with its epilogue in the Vector cores' registers."""
    CORES = 32
    STAGES = 2
    TILE_M = 64
    TILE_N = 128
    TILE_K = 256
    rows = T.dynamic("rows", "int32")
    cols = T.dynamic("cols", "int32")
    depth = T.dynamic("depth", "int32")
    x_stride0 = T.dynamic("x_stride0", "int64")
    weight_stride0 = T.dynamic("weight_stride0", "int64")
    out_stride0 = T.dynamic("out_stride0", "int64")

    @T.prim_func
    def matmul_leaky_relu_f32_cube(
        x: T.StridedTensor((rows, depth), (x_stride0, 1), "float16"),
        weight: T.StridedTensor((depth, cols), (weight_stride0, 1), "float16"),
        bias: T.Tensor((cols,), "float32"),
        out: T.StridedTensor((rows, cols), (out_stride0, 1), "float32"),
        slope: T.float32,
    ):
        with T.MixedKernel(CORES, sids=2) as (core, vector):
            x_l1 = T.alloc_l1((TILE_M, TILE_K), "float16")
            weight_l1 = T.alloc_l1((TILE_N, TILE_K), "float16")
            product_l0c = T.alloc_l0c((TILE_M, TILE_N), "float32")
            product_ub = T.alloc_shared((TILE_M // 2, TILE_N), "float32")
            bias_ub = T.alloc_shared((TILE_N,), "float32")
            T.annotate_buffer_versions({x_l1: STAGES, weight_l1: STAGES, product_ub: 1, bias_ub: 1})
            with T.Task():
                row_tiles = var(T.ceildiv(rows, TILE_M))
                col_tiles = var(T.ceildiv(cols, TILE_N))
                tiles = var(col_tiles * row_tiles)
            for step in T.serial(T.int32(T.ceildiv(tiles - core, CORES))):
                # No two tiles overlap, so one store need not wait for another.
                T.assume_no_conflict(out)
                with T.Task():
                    tile = var(T.int64(step) * CORES + core)
                    row_start = var(T.truncdiv(tile, col_tiles) * TILE_M, "int32")
                    col_start = var(T.truncmod(tile, col_tiles) * TILE_N, "int32")
                # model.py:9: return nn.functional.leaky_relu((x @ weight).float() + bias, slope)
                for chunk in T.Pipelined(T.ceildiv(depth, TILE_K), num_stages=STAGES):
                    keep_order(x_l1, weight_l1, product_l0c, product_ub, bias_ub)
                    depth_start = chunk * TILE_K
                    # Whatever a tile lacks at the matrix's edge is filled with zeros.
                    T.copy(x[row_start : row_start + TILE_M, depth_start : depth_start + TILE_K], x_l1)
                    T.copy(weight[depth_start : depth_start + TILE_K, col_start : col_start + TILE_N], weight_l1, transpose=True)
                    T.gemm(x_l1, weight_l1, product_l0c, transpose_B=True, clear_accum=chunk == 0)
                with T.Stage(0):
                    T.dual_copy(product_l0c, product_ub)
                with T.Task():
                    half_start = var(row_start + vector * (TILE_M // 2), "int32")
                    height = var(T.max(T.min(rows - half_start, TILE_M // 2), 0), "int32")
                    width = var(T.min(cols - col_start, TILE_N), "int32")
                T.copy(bias[col_start : col_start + width], bias_ub[0:width])
                # Finish this core's half of the tile.
                with T.Stage(0), T.SimdVF():
                    pass
                T.copy(product_ub[0 : T.int64(height), 0 : T.int64(width)], out[half_start : half_start + height, col_start : col_start + width])

    return matmul_leaky_relu_f32_cube


@functools.cache
@tilelang.jit(target="ascend")
def build_matmul_leaky_relu_f32():
    """Elementwise, in tiles that are double-buffered through UB."""
    CORES = 64
    STAGES = 2
    TILE = 16384
    MAX_ROWS = 256
    MAX_COLS = 2048
    rows = T.dynamic("rows", "int64")
    cols = T.dynamic("cols", "int64")

    @T.prim_func
    def matmul_leaky_relu_f32(
        bias: T.Tensor((cols,), "float32"),
        out: T.Tensor((rows, cols), "float32"),
        slope: T.float32,
    ):
        with T.Kernel(CORES) as core:
            bias_ub = T.alloc_shared((MAX_COLS,), "float32")
            out_ub = T.alloc_shared((TILE,), "float32")
            T.annotate_buffer_versions({bias_ub: STAGES, out_ub: STAGES})
            with T.Task():
                pitch = var(share(cols, MAX_COLS, LANES), "int32")
                col_tiles = var(ceil_div(cols, pitch))
                tile_rows = var(share(rows, spread(rows * col_tiles, T.min(T.truncdiv(TILE, pitch), MAX_ROWS), CORES)), "int32")
                row_tiles = var(ceil_div(rows, tile_rows))
                tiles = var(row_tiles * col_tiles)
            out_tile = over_tile(out_ub, tile_rows, pitch)
            for step in T.Pipelined(T.int32(T.ceildiv(tiles - core, CORES)), num_stages=STAGES):
                # No two tiles overlap, so one store need not wait for another.
                T.assume_no_conflict(out)
                keep_order(bias_ub, out_ub)
                with T.Task():
                    tile = var(T.int64(step) * CORES + core)
                    row_start = var(T.truncdiv(tile, col_tiles) * tile_rows)
                    col_start = var(T.truncmod(tile, col_tiles) * pitch)
                    height = var(T.min(rows - row_start, tile_rows), "int32")
                    width = var(T.min(cols - col_start, pitch), "int32")
                T.copy(bias[col_start : col_start + width], bias_ub[0:width])
                # Compute the tile: the result.
                with T.Stage(0), T.SimdVF():
                    pass
                T.copy(out_tile[0 : T.int64(height), 0 : T.int64(width)], out[row_start : row_start + height, col_start : col_start + width])

    return matmul_leaky_relu_f32
