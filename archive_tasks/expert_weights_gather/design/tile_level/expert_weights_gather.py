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


def require(condition: Any, message: str) -> Any:
    """T.device_assert would compile to nothing unless torch saw an NPU when TileLang was imported."""
    return T.call_intrin("void", tilelang.tvm.ir.Op.get("tl.device_assert_with_msg"), condition, message)


LANES = 64  # float32 values in a register


@functools.cache
@tilelang.jit(target="ascend", pass_configs={"tl.disable_safe_memory_legalize": True})
def build_expert_weights_gat_f32_simt():
    """One thread for each output position; neighbouring threads take neighbouring positions."""
    CORES = 64
    THREADS = 1024
    size = T.dynamic("size", "int64")
    size_2 = T.dynamic("size_2", "int64")
    probabilities_limit = T.dynamic("probabilities_limit", "int64")

    @T.prim_func
    def expert_weights_gat_f32_simt(
        experts: T.Tensor((size, size_2), "int64"),
        probabilities: T.Tensor((size, probabilities_limit), "float32"),
        out: T.Tensor((size, size_2), "float32"),
    ):
        with T.Kernel(CORES) as core:
            # Each thread takes every (CORES * THREADS)th position.
            with T.SimtVF(threads=THREADS):
                first = var(T.int64(core) * THREADS + T.get_thread_binding())
                for step in T.serial(T.ceildiv(size * size_2 - first, CORES * THREADS)):
                    position = var(first + step * (CORES * THREADS))
                    size_index = var(T.truncdiv(position, size_2))
                    size_2_index = var(T.truncmod(position, size_2))
                    experts_value = experts[size_index, size_2_index]
                    require(T.And(experts_value >= 0, experts_value < probabilities_limit), "index out of range for probabilities")
                    probabilities_value = probabilities[size_index, experts_value]
                    out[size_index, size_2_index] = T.float32(probabilities_value)

    return expert_weights_gat_f32_simt
