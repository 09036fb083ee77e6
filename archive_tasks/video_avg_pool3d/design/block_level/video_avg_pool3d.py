"""The block level: how tiles go to cores and move through memory. The Vector code is left out."""

import functools
from typing import Any

import tilelang
import tilelang.ascend.language as T


LANES = 64  # float32 values in a register


@functools.cache
@tilelang.jit(target="ascend", pass_configs={"tl.disable_safe_memory_legalize": True})
def build_video_avg_pool3d_f32_simt():
    """One thread for each output position; neighbouring threads take neighbouring positions."""
    CORES = 64
    THREADS = 1024
    size = T.dynamic("size", "int64")
    size_2 = T.dynamic("size_2", "int64")
    size_3 = T.dynamic("size_3", "int64")
    size_4 = T.dynamic("size_4", "int64")
    clip_limit = T.dynamic("clip_limit", "int64")
    clip_limit_2 = T.dynamic("clip_limit_2", "int64")
    clip_limit_3 = T.dynamic("clip_limit_3", "int64")

    @T.prim_func
    def video_avg_pool3d_f32_simt(
        clip: T.Tensor((size, clip_limit, clip_limit_2, clip_limit_3), "float32"),
        out: T.Tensor((size, size_2, size_3, size_4), "float32"),
        stride_depth: T.int64,
        pad_depth: T.int64,
        kernel_depth: T.int64,
        in_depth: T.int64,
        stride_height: T.int64,
        pad_height: T.int64,
        kernel_height: T.int64,
        in_height: T.int64,
        stride_width: T.int64,
        pad_width: T.int64,
        kernel_width: T.int64,
        in_width: T.int64,
    ):
        with T.Kernel(CORES) as core:
            # Each thread takes every (CORES * THREADS)th position.
            with T.SimtVF(threads=THREADS):
                pass

    return video_avg_pool3d_f32_simt
