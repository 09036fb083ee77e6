"""The block level: how tiles go to cores and move through memory. The Vector code is left out."""

import functools
from typing import Any

import tilelang
import tilelang.ascend.language as T


LANES = 64  # float32 values in a register


@functools.cache
@tilelang.jit(target="ascend", pass_configs={"tl.disable_safe_memory_legalize": True})
def build_sort_runs_f16_sort():
    """Each thread sorts one short run by insertion."""
    CORES = 64
    THREADS = 256
    WARP = 32
    RUN = 32
    outer = T.dynamic("outer", "int64")
    inner = T.dynamic("inner", "int64")
    length = T.dynamic("length", "int64")

    @T.prim_func
    def sort_runs_f16_sort(
        entries: T.Tensor((2, outer, inner, length), "int64"),
        x: T.Tensor((outer, length, inner), "float16"),
        keep: T.int64,
        flip: T.int64,
    ):
        with T.Kernel(CORES) as core:
            # Each thread takes every (CORES * THREADS)th item.
            with T.SimtVF(threads=THREADS):
                pass

    return sort_runs_f16_sort


@functools.cache
@tilelang.jit(target="ascend", pass_configs={"tl.disable_safe_memory_legalize": True})
def build_sort_merge_int64_sort():
    """Each thread writes one piece of the merger of two runs."""
    CORES = 64
    THREADS = 256
    WARP = 32
    RUN = 32
    PIECE = 128
    outer = T.dynamic("outer", "int64")
    inner = T.dynamic("inner", "int64")
    length = T.dynamic("length", "int64")

    @T.prim_func
    def sort_merge_int64_sort(
        entries: T.Tensor((2, outer, inner, length), "int64"),
        keep: T.int64,
        number: T.int64,
    ):
        with T.Kernel(CORES) as core:
            # Each thread takes every (CORES * THREADS)th item.
            with T.SimtVF(threads=THREADS):
                pass

    return sort_merge_int64_sort


@functools.cache
@tilelang.jit(target="ascend", pass_configs={"tl.disable_safe_memory_legalize": True})
def build_sort_results_f16_sort():
    """Each thread stores one result."""
    CORES = 64
    THREADS = 256
    WARP = 32
    outer = T.dynamic("outer", "int64")
    inner = T.dynamic("inner", "int64")
    length = T.dynamic("length", "int64")
    keep = T.dynamic("keep", "int64")

    @T.prim_func
    def sort_results_f16_sort(
        entries: T.Tensor((2, outer, inner, length), "int64"),
        x: T.Tensor((outer, length, inner), "float16"),
        values: T.Tensor((outer, keep, inner), "float16"),
        indices: T.Tensor((outer, keep, inner), "int64"),
        side: T.int64,
        flip: T.int64,
    ):
        with T.Kernel(CORES) as core:
            # Each thread takes every (CORES * THREADS)th item.
            with T.SimtVF(threads=THREADS):
                pass

    return sort_results_f16_sort
