"""Rules that reverse, repeat or regroup elements. Like views, they only rewrite indices."""

from collections.abc import Sequence
from typing import Any

import sympy
from torch.utils._sympy.functions import FloorDiv, Max

from generator.compiler.indices import ONE, Digit, Index, Size, product, same
from generator.compiler.ir import Buffer, Expr, integer
from generator.compiler.lowering.builder import Builder, rule
from generator.compiler.lowering.pooling import per_axis
from generator.compiler.lowering.views import reshape, with_position


@rule("flip")
def flip(builder: Builder, x: Buffer, dims: Sequence[Any]) -> Buffer:
    flipped = {builder.dim(dim, len(x.shape)) for dim in dims}
    return builder.result(
        lambda index: x.at([x.shape[dim] - 1 - at if dim in flipped else at for dim, at in enumerate(index)])
    )


@rule("repeat", "tile")
def repeat(builder: Builder, x: Buffer, _repeats: Any) -> Buffer:
    def element(index: Index) -> Expr:
        axes = zip(index[::-1], x.shape[::-1], builder.shape[::-1], strict=False)
        return x.at([at if same(size, total) else Digit(at, ONE, size, total) for at, size, total in axes][::-1])

    return builder.result(element)


def repeat_each(builder: Builder, x: Buffer, repeats: Any, dim: Any = None) -> Buffer:
    """`repeat_interleave` by one number."""
    x = x if dim is not None and x.shape else reshape(builder, x, shape=(product(x.shape),))
    dim = builder.dim(dim or 0, len(x.shape))
    places = sympy.sympify(repeats), x.shape[dim], builder.shape[dim]
    return builder.result(lambda at: x.at(with_position(at, dim, Digit(at[dim], *places))))


@rule("diagonal", "diagonal_copy")
def diagonal(builder: Builder, x: Buffer, offset: Any = 0, dim1: Any = 0, dim2: Any = 1) -> Buffer:
    starts = {builder.dim(dim1, len(x.shape)): Max(-offset, 0), builder.dim(dim2, len(x.shape)): Max(offset, 0)}

    def element(index: Index) -> Expr:
        others = iter(index)
        return x.at([starts[dim] + index[-1] if dim in starts else next(others) for dim in range(len(x.shape))])

    return builder.result(element)


@rule("unfold", "unfold_copy")
def unfold(builder: Builder, x: Buffer, dimension: Any, _size: Any, step: Any) -> Buffer:
    dim = builder.dim(dimension, len(x.shape))
    return builder.result(lambda at: x.at(with_position(at[:-1], dim, at[dim] * step + at[-1])))


@rule("im2col")
def im2col(builder: Builder, x: Buffer, kernel_size: Any, dilation: Any, padding: Any, stride: Any) -> Buffer:
    kernel, spacing, margins, steps = (
        sympy.sympify(per_axis(each, 2)) for each in (kernel_size, dilation, padding, stride)
    )
    across = FloorDiv(x.shape[-1] + 2 * margins[1] - spacing[1] * (kernel[1] - 1) - 1, steps[1]) + 1
    down = FloorDiv(x.shape[-2] + 2 * margins[0] - spacing[0] * (kernel[0] - 1) - 1, steps[0]) + 1

    def element(index: Index) -> Expr:
        channel, *taps = _digits(index[-2], [x.shape[-3], *kernel])
        axes = zip(_digits(index[-1], [down, across]), steps, taps, spacing, margins, strict=True)
        pixel = [at * step + tap * gap - margin for at, step, tap, gap, margin in axes]
        if margins == [0, 0]:
            return x.at([*index[:-2], channel, *pixel])
        return x.pick_or([*index[:-2], channel, *map(integer, pixel)], 0)

    return builder.result(element)


def _digits(flat: Size, sizes: Sequence[Size]) -> list[Size]:
    return [Digit(flat, product(sizes[dim + 1 :]), size, product(sizes)) for dim, size in enumerate(sizes)]
