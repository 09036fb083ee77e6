"""Rules whose elements follow from their positions: ranges, identities and triangles."""

from functools import partial
from typing import Any

import sympy
from torch.utils._sympy.functions import FloatTrueDiv, Max

from generator.compiler.indices import Index
from generator.compiler.ir import FLOATS, Buffer, Expr, apply, convert, integer, select
from generator.compiler.lowering.builder import Builder, rule


@rule("arange")
def arange(builder: Builder, *bounds: Any, step: Any = 1, **_options: Any) -> Buffer:
    start, _end, step, *_ = sympy.sympify([0, *bounds, step] if len(bounds) == 1 else [*bounds, step])
    if start.is_integer and step.is_integer:
        return builder.result(lambda at: integer(start + at[0] * step))
    if builder.dtype not in FLOATS:
        raise builder.refuse("of integers from bounds that are not")
    return builder.result(lambda at: convert(integer(at[0]), "float32") * step + start)


@rule("linspace")
def linspace(builder: Builder, start: Any, end: Any, _steps: Any, **_options: Any) -> Buffer:
    if isinstance(start, Buffer) or isinstance(end, Buffer) or builder.dtype not in FLOATS:
        raise builder.refuse("between tensors or of integers")
    count = builder.shape[0]
    step = FloatTrueDiv(sympy.sympify(end - start) * 1.0, Max(count - 1, 1) * 1.0)

    def element(index: Index) -> Expr:
        # Each half is counted from its own end, so that both ends are exact.
        done, left = (convert(integer(steps), "float32") * step for steps in (index[0], index[0] - count + 1))
        return select(integer(2 * index[0]) < Max(count - 1, 1), done + start, left + end)

    return builder.result(element)


@rule("eye")
def eye(builder: Builder, *_sizes: Any, **_options: Any) -> Buffer:
    return builder.result(lambda at: apply("eq", integer(at[0]), at[1]))


def _triangle(comparison: str, builder: Builder, x: Buffer, diagonal: Any = 0) -> Buffer:
    def element(index: Index) -> Expr:
        value = x.at(index)
        return select(apply(comparison, integer(index[-1]), index[-2] + diagonal), value, 0, value.dtype)

    return builder.result(element)


rule("tril")(partial(_triangle, "le"))
rule("triu")(partial(_triangle, "ge"))


@rule("one_hot")
def one_hot(builder: Builder, x: Buffer, num_classes: Any = -1) -> Buffer:
    # A class is looked up among all classes, so that one out of range is an error.
    classes = builder.map(builder.shape[-1:], "int64", lambda at: integer(at[0]))
    return builder.result(lambda at: apply("eq", classes.pick([x.at(at[:-1])], checked=True), at[-1]))
