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
                items = var(outer * ceil_div(length, RUN) * inner)
                thread = var(T.get_thread_binding())
                first = var((T.truncdiv(thread, WARP) * CORES + core) * WARP + T.truncmod(thread, WARP))
                for step in T.serial(T.ceildiv(items - first, CORES * THREADS)):
                    item = var(first + step * (CORES * THREADS))
                    row = var(T.truncdiv(item, ceil_div(length, RUN) * inner))
                    run = var(T.truncmod(T.truncdiv(item, inner), ceil_div(length, RUN)))
                    col = var(T.truncmod(item, inner))
                    ranked = T.alloc_local((RUN,), "int64")
                    taken = var(T.min(length - run * RUN, RUN))
                    for done in T.serial(taken):
                        position = var(run * RUN + done)
                        value = var(T.float32(x[row, position, col]), "float32")
                        size = var(T.int64(T.reinterpret(value, "int32")) & 0x7FFFFFFF)
                        key = var(T.Select(T.isnan(value), T.int64(0x7FC00000), T.Select(value < 0, -size, size)))
                        entry = var((key ^ flip) * 2**32 + position)
                        place = var(done)
                        ranked[place] = entry
                        while T.if_then_else(place > 0, entry < ranked[place - 1], False):
                            ranked[place] = ranked[place - 1]
                            place = place - 1
                        ranked[place] = entry
                    for rank in T.serial(T.min(taken, keep)):
                        entries[0, row, col, run * RUN + rank] = ranked[rank]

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
                run = var(T.int64(RUN) << number)
                side = var(number & 1)
                merged = var(T.min(T.min(2 * run, length), keep))
                items = var(outer * inner * ceil_div(length, 2 * run) * ceil_div(merged, PIECE))
                thread = var(T.get_thread_binding())
                first = var((T.truncdiv(thread, WARP) * CORES + core) * WARP + T.truncmod(thread, WARP))
                for step in T.serial(T.ceildiv(items - first, CORES * THREADS)):
                    item = var(first + step * (CORES * THREADS))
                    row = var(T.truncdiv(item, inner * ceil_div(length, 2 * run) * ceil_div(merged, PIECE)))
                    col = var(T.truncmod(T.truncdiv(item, ceil_div(length, 2 * run) * ceil_div(merged, PIECE)), inner))
                    pair = var(T.truncmod(T.truncdiv(item, ceil_div(merged, PIECE)), ceil_div(length, 2 * run)))
                    piece = var(T.truncmod(item, ceil_div(merged, PIECE)))
                    start = var(pair * 2 * run)
                    lefts = var(T.min(T.min(length - start, run), keep))
                    rights = var(T.max(T.min(T.min(length - start - run, run), keep), 0))
                    done = var(piece * PIECE)
                    if done < lefts + rights:
                        # How many of the entries before this piece come from the left run.
                        left = var(T.max(done - rights, 0))
                        most = var(T.min(done, lefts))
                        while left < most:
                            middle = var((left + most) >> 1)
                            if entries[side, row, col, start + run + done - middle - 1] < entries[side, row, col, start + middle]:
                                most = middle
                            else:
                                left = middle + 1
                        right = var(done - left)
                        left_head = var(entries[side, row, col, start + T.min(left, lefts - 1)])
                        right_head = var(T.if_then_else(right < rights, entries[side, row, col, start + run + right], left_head))
                        for rank in T.serial(done, T.min(done + PIECE, T.min(lefts + rights, keep))):
                            if T.Or(left == lefts, T.And(right < rights, right_head < left_head)):
                                entries[1 - side, row, col, start + rank] = right_head
                                right = right + 1
                                if right < rights:
                                    right_head = entries[side, row, col, start + run + right]
                            else:
                                entries[1 - side, row, col, start + rank] = left_head
                                left = left + 1
                                if left < lefts:
                                    left_head = entries[side, row, col, start + left]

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
                items = var(outer * keep * inner)
                thread = var(T.get_thread_binding())
                first = var((T.truncdiv(thread, WARP) * CORES + core) * WARP + T.truncmod(thread, WARP))
                for step in T.serial(T.ceildiv(items - first, CORES * THREADS)):
                    item = var(first + step * (CORES * THREADS))
                    row = var(T.truncdiv(item, keep * inner))
                    rank = var(T.truncmod(T.truncdiv(item, inner), keep))
                    col = var(T.truncmod(item, inner))
                    entry = var(entries[side, row, col, rank])
                    index = var(entry & T.int64(2**32 - 1))
                    key = var((entry >> 32) ^ flip)
                    if T.Or(key == 0, key == 0x7FC00000):  # a zero's sign and a NaN's bits are not in the key
                        values[row, rank, col] = x[row, index, col]
                    else:
                        bits = var(T.int32(T.Select(key < 0, -key - 2**31, key)), "int32")
                        values[row, rank, col] = T.float16(T.reinterpret(bits, "float32"))
                    indices[row, rank, col] = index

    return sort_results_f16_sort
