"""Rules for running sums, products and extremes."""

from functools import partial
from typing import Any

from generator.compiler.ir import Buffer
from generator.compiler.lowering.builder import Builder, rule
from generator.compiler.ordering import Combination, Scan


def _running(combination: Combination, builder: Builder, x: Buffer, dim: Any, dtype: Any = None) -> Any:
    if dtype is not None and builder.dtype != x.dtype:  # PyTorch converts first
        x = builder.result(x.at)
    values = builder.buffer(x.shape, builder.dtype)
    writes = (values, builder.buffer(x.shape, "int64")) if combination in ("max", "min") else (values,)
    dim = builder.dim(dim, len(x.shape))
    builder.stages.append(Scan(reads=(x,), writes=writes, origin=builder.origin, combination=combination, dim=dim))
    return writes if len(writes) > 1 else values


rule("cumsum")(partial(_running, "add"))
rule("cumprod")(partial(_running, "mul"))
rule("cummax")(partial(_running, "max"))
rule("cummin")(partial(_running, "min"))
rule("logcumsumexp", "_logcumsumexp")(partial(_running, "logaddexp"))
