"""The kernels that emulator_speed.py times. Each function makes one call, on `rows` rows."""

import tempfile
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import tilelang
import tilelang.ascend.language as T
import torch

from generator.compiler import compile_operator
from generator.compiler.emit.runtime import load_module

COLUMNS, CORES = 4096, 64
WORKSHOP = tempfile.TemporaryDirectory()  # TileLang reads a kernel's source when it is first called
MODEL = """import torch
class Model(torch.nn.Module):
    def forward(self, x, y):
        return {}
"""


class Workload(NamedTuple):
    call: Callable[[int], object]
    rows: int
    per_row: int = COLUMNS
    unit: str = "elements"


@cache
def compiled(expression: str, inputs: Callable[[int], list[torch.Tensor]]) -> Any:
    folder = Path(tempfile.mkdtemp(dir=WORKSHOP.name))
    (folder / "model.py").write_text(MODEL.format(expression))
    model = load_module(folder / "model.py").Model()
    compile_operator("op", [(model, [x.to("meta") for x in inputs(512)])], "complex", folder, folder)
    return load_module(folder / "model_new_tilelang.py").ModelNew()


def by_compiler(expression: str, inputs: Callable[[int], list[torch.Tensor]]) -> Callable[[int], object]:
    return lambda rows: compiled(expression, inputs)(*inputs(rows))


def matrices(dtype: torch.dtype, rows: int) -> list[torch.Tensor]:
    return [torch.rand(rows, COLUMNS).to(dtype), torch.rand(COLUMNS, COLUMNS // 4).to(dtype)]


def table_and_indices(rows: int) -> list[torch.Tensor]:
    return [torch.rand(rows, COLUMNS).half(), torch.randint(COLUMNS, (rows, COLUMNS))]


@T.macro
def softmax(values: Any, statistic: Any) -> None:
    T.reduce_max(values, statistic, dim=0)
    for i in T.Parallel(COLUMNS):
        values[i] = T.exp(values[i] - statistic[0])
    T.reduce_sum(values, statistic, dim=0)
    for i in T.Parallel(COLUMNS):
        values[i] = values[i] / statistic[0]


@T.macro
def rms_norm(values: Any, statistic: Any) -> None:
    squares = T.alloc_fragment((COLUMNS,), "float32")
    for i in T.Parallel(COLUMNS):
        squares[i] = values[i] * values[i]
    T.reduce_sum(squares, statistic, dim=0)
    for i in T.Parallel(COLUMNS):
        values[i] = values[i] * T.rsqrt(statistic[0] / COLUMNS + 1e-6)


@cache
def row_kernel(normalise: Any, dtype: str, threads: int, width: int | None) -> Any:
    rows, coalesced = T.dynamic("rows", "int64"), width and T.int32(width)

    @T.prim_func
    def by_rows(x: T.Tensor((rows, COLUMNS), dtype), out: T.Tensor((rows, COLUMNS), dtype)) -> None:
        with T.Kernel(CORES) as core:
            x_ub, out_ub = T.alloc_shared((COLUMNS,), dtype), T.alloc_shared((COLUMNS,), dtype)
            for step in T.serial(T.ceildiv(rows - core, CORES)):
                T.copy(x[step * CORES + core, :], x_ub)
                with T.SimtVF(threads=threads):
                    values, statistic = T.alloc_fragment((COLUMNS,), "float32"), T.alloc_fragment((1,), "float32")
                    for i in T.Parallel(COLUMNS, coalesced_width=coalesced):
                        values[i] = x_ub[i]
                    normalise(values, statistic)
                    for i in T.Parallel(COLUMNS):
                        out_ub[i] = values[i]
                T.copy(out_ub, out[step * CORES + core, :])

    return tilelang.compile(by_rows, out_idx=-1)


def in_simt(normalise: Any, dtype: str, threads: int, width: int | None = None) -> Workload:
    def call(rows: int) -> object:
        return row_kernel(normalise, dtype, threads, width)(torch.rand(rows, COLUMNS).to(getattr(torch, dtype)))

    return Workload(call, 256)


FLOATS, HALVES = partial(matrices, torch.float32), partial(matrices, torch.float16)
WORKLOADS = {
    "SIMD `exp`, float32": Workload(by_compiler("x.exp()", FLOATS), 1024),
    "SIMD GELU, float16": Workload(by_compiler("torch.nn.functional.gelu(x)", HALVES), 1024),
    "SIMD softmax, float16": Workload(by_compiler("x.softmax(1)", HALVES), 1024),
    "SIMT gather, float16": Workload(by_compiler("x.gather(1, y)", table_and_indices), 256),
    "SIMT softmax, float16, 256 threads": in_simt(softmax, "float16", 256),
    "SIMT softmax, float32, 1,024 threads": in_simt(softmax, "float32", 1024),
    "SIMT RMS norm, float32, 256 threads": in_simt(rms_norm, "float32", 256),
    "SIMT RMS norm, one element a load": in_simt(rms_norm, "float32", 256, width=1),
    "Cube matmul, float16": Workload(by_compiler("x @ y", HALVES), 512, 2 * COLUMNS * COLUMNS // 4, "FLOP"),
}
