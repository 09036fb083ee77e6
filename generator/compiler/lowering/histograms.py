"""Histograms: scatters that count."""

import math
from dataclasses import replace
from typing import Any

import sympy

from generator.compiler.indices import ONE, ZERO
from generator.compiler.ir import FLOATS, Buffer, Expr, Op, all_of, apply, convert, integer, select, setting, within
from generator.compiler.lowering.builder import Builder, rule
from generator.compiler.lowering.scattering import counted, points_over, write
from generator.compiler.lowering.selecting import running_ends


@rule("histc")
def histc(builder: Builder, x: Buffer, bins: Any = 100, min: Any = 0, max: Any = 0) -> Buffer:
    """PyTorch's CPU rounds each step of the binning to the tensor's dtype, which decides the values near an edge."""
    if x.dtype not in FLOATS:
        raise builder.refuse(f"on {x.dtype} tensors")
    shape = builder.shape
    if 0 in x.shape:
        return builder.result(lambda _: 0)

    def rounded(value: Expr) -> Expr:
        return value if x.dtype == "float32" else Op(f"round_to_{x.dtype}", (value,), "float32")

    low, high = map(rounded, _range(builder, x, builder.constant(min), builder.constant(max)))
    points = points_over(x.shape, lambda _: ())
    value, width = rounded(x.at(points.index)), rounded(high - low)
    inside = all_of([apply("ge", value, low), apply("le", value, high)])
    scaled = rounded(rounded(rounded(value - low) * rounded(setting("bins", shape[0], "float32"))) / width)
    last = setting("last_bin", shape[0] - 1, "float32")
    position = convert(select(scaled < last, apply("max", scaled, 0), last), "int64")
    is_finite = all_of([abs(low) < math.inf, abs(high) < math.inf])
    points = replace(points, place=(position,), where=inside, valid=is_finite, error="the range is not finite")
    counts = counted(builder, shape, points)
    return builder.map(shape, x.dtype, counts.at)


@rule("bincount")
def bincount(builder: Builder, x: Buffer, weights: Buffer | None = None, minlength: Any = 0) -> Buffer:
    shape, dtype = builder.shape, builder.dtype
    highest = builder.reduce("max", x.shape, [0], x.at, "int64")
    length = builder.map((ONE,), "int64", lambda at: apply("max", highest.at(at) + 1, setting("minlength", minlength)))
    ends = running_ends(builder, length, shape[0])
    points = points_over(x.shape, lambda at: (x.at(at),))
    points = replace(points, valid=within(integer(points.place[0]), 0, ends.at([ZERO])), error="a value is negative")
    if weights is None:
        return counted(builder, shape, points)
    builder.conditions.append(sympy.Eq(weights.shape[0], x.shape[0]))
    totals = write(builder, builder.map(shape, "float32", lambda _: 0), points, weights.at(points.index), "add")
    return totals if dtype == "float32" else builder.map(shape, dtype, totals.at)


def _range(builder: Builder, x: Buffer, low: float, high: float) -> tuple[Expr, Expr]:
    """Equal bounds stand for the data's own extremes, and if those are equal too, for one more on either side."""
    if low > high:
        raise builder.refuse("with min above max")
    if low < high:
        return setting("low", low, "float32"), setting("high", high, "float32")
    extremes = (builder.reduce(name, x.shape, range(len(x.shape)), x.at) for name in ("min", "max"))
    least, most = (each.at([ZERO] * len(x.shape)) for each in extremes)
    margin = select(least < most, 0, 1)
    return least - margin, most + margin
