"""Rules that put a tensor together from parts. Each is a choice by position, which `pieces.py` cuts into copies."""

from collections.abc import Callable, Sequence
from itertools import accumulate
from typing import Any

import sympy
from torch.utils._sympy.functions import FloorDiv, Max, PythonMod

from generator.compiler.indices import ONE, ZERO, Clamp, Index, Size
from generator.compiler.ir import Buffer, Expr, Value, apply, compute_dtype, convert, integer, lift, select, setting
from generator.compiler.lowering.builder import Builder, rule
from generator.compiler.lowering.products import comes_from_product
from generator.compiler.lowering.views import from_start, reshape, with_position


def _before(position: Size, bound: Size, early: Expr, late: Expr) -> Expr:
    if (position - bound).is_negative or (position - bound).is_nonnegative:
        return early if (position - bound).is_negative else late
    return select(integer(position) < bound, early, late, early.dtype)


def _between(position: Size, start: Size, end: Size, size: Size, inside: Expr, outside: Expr) -> Expr:
    """For a `position` below `size`."""
    rest = inside if sympy.expand(end - size).is_nonnegative else _before(position, end, inside, outside)
    return rest if start.is_nonpositive else _before(position, start, outside, rest)


def _has_elements(builder: Builder, size: Size) -> bool:
    """A clamped load needs one element to read, so a part that is empty makes another variant."""
    filled = builder.hint(size) > 0
    builder.conditions.append(size > 0 if filled else size <= 0)
    return filled


def _joined(builder: Builder, dim: int, parts: Sequence[tuple[Size, Callable[[Index], Expr]]]) -> Buffer:
    """`parts` are the lengths along `dim` and the elements. The choice is a balanced tree, as lists may be long."""
    parts = [part for part in parts if _has_elements(builder, part[0])]
    starts = [ZERO, *accumulate(length for length, _ in parts)]

    def element(index: Index, first: int = 0, end: int = len(parts)) -> Expr:
        if end - first > 1:
            middle = (first + end) // 2
            return _before(index[dim], starts[middle], element(index, first, middle), element(index, middle, end))
        length, read = parts[first]
        position = Clamp(index[dim] - starts[first], length) if len(parts) > 1 else index[dim]
        return convert(read(with_position(index, dim, position)), compute_dtype(builder.dtype))

    return builder.result(element if parts else lambda _: 0)


@rule("cat", "concat", "concatenate")
def concatenate(builder: Builder, tensors: Sequence[Buffer], dim: Any = 0) -> Buffer:
    rank = len(builder.shape)
    dim = builder.dim(dim, rank)
    # An empty vector may join tensors of any rank.
    return _joined(builder, dim, [(x.shape[dim], x.at) for x in tensors if len(x.shape) == rank])


@rule("stack")
def stack(builder: Builder, tensors: Sequence[Buffer], dim: Any = 0) -> Buffer:
    dim = builder.dim(dim, len(builder.shape))
    return _joined(builder, dim, [(ONE, lambda at, x=x: x.at(at[:dim] + at[dim + 1 :])) for x in tensors])  # type: ignore[misc]


@rule("roll")
def roll(builder: Builder, x: Buffer, shifts: Sequence[Any], dims: Sequence[Any] = ()) -> Buffer:
    if 0 in x.shape or not x.shape:
        return x
    rolled = x if dims else reshape(builder, x, shape=(sympy.prod(x.shape),))
    for shift, dim in zip(shifts, dims or [0], strict=True):
        rolled = _rolled(builder, rolled, shift, builder.dim(dim, len(rolled.shape)))
    return rolled if dims else reshape(builder, rolled)


def _rolled(builder: Builder, x: Buffer, shift: Any, dim: int) -> Buffer:
    size = x.shape[dim]
    wrapped = PythonMod(shift, Max(size, 1))

    def element(index: Index) -> Expr:
        early, late = (x.at(with_position(index, dim, Clamp(index[dim] - wrapped + by, size))) for by in (size, 0))
        return _before(index[dim], wrapped, early, late)

    return builder.map(x.shape, x.dtype, element)


def _margins(x: Buffer, pad: Sequence[Any]) -> dict[int, tuple[Size, Size]]:
    """PyTorch lists the pairs from the last axis to the first."""
    pairs = zip(reversed(range(len(x.shape))), sympy.sympify(pad[::2]), sympy.sympify(pad[1::2]), strict=False)
    return {dim: (before, after) for dim, before, after in reversed(list(pairs)) if (before, after) != (0, 0)}


def _framed(builder: Builder, x: Buffer, pad: Sequence[Any], border: Callable[[Index], Value]) -> Buffer:
    margins, dtype = _margins(x, pad), compute_dtype(x.dtype)
    if not all(_has_elements(builder, x.shape[dim]) for dim in margins):
        return builder.result(border)

    def element(index: Index) -> Expr:
        inner = [Clamp(at - margins[dim][0], x.shape[dim]) if dim in margins else at for dim, at in enumerate(index)]
        value: Expr = x.at(inner)
        for dim, (before, _) in reversed(margins.items()):
            end, outside = before + x.shape[dim], lift(border(index), dtype)
            value = _between(index[dim], before, end, builder.shape[dim], value, outside)
        return value

    return builder.result(element)


def _reflected(at: Expr, size: Expr) -> Expr:
    distance = apply("max", at, -at)
    return apply("min", distance, (size - 1) * 2 - distance)


_BORDERS: dict[str, Callable[[Expr, Expr], Expr]] = {
    "reflect": _reflected,
    "replicate": lambda at, size: apply("min", apply("max", at, 0), size - 1),
    "circular": lambda at, size: apply("mod", at, size),
}


@rule("pad")
def pad_(builder: Builder, x: Buffer, pad: Sequence[Any], mode: str = "constant", value: Any = None) -> Buffer:
    if mode == "constant":
        return _framed(builder, x, pad, lambda _: 0 if value is None else value)

    def source(dim: int, at: Size, before: Size, after: Size) -> Expr:
        # A circular border repeats only what negative margins leave.
        cut = [Max(-margin, 0) if mode == "circular" else ZERO for margin in (before, after)]
        size = setting(f"length{dim - len(x.shape)}", x.shape[dim] - sum(cut))
        found = _BORDERS[mode](integer(at - before - cut[0]), size)
        return found if cut[0] == 0 else found + cut[0]

    margins = _margins(x, pad)
    if any(x.shape[dim] == 0 for dim in margins):
        raise builder.refuse(f"in {mode} mode along an empty axis")
    return _framed(
        builder,
        x,
        pad,
        lambda index: x.pick(
            [source(dim, at, *margins[dim]) if dim in margins else at for dim, at in enumerate(index)]
        ),
    )


rule("constant_pad_nd")(lambda builder, x, pad, value=0: pad_(builder, x, pad, value=value))
for _mode, _stem in (("reflect", "reflection"), ("replicate", "replication")):
    rule(*(f"{_stem}_pad{rank}d" for rank in (1, 2, 3)))(
        lambda builder, x, pad, mode=_mode: pad_(builder, x, pad, mode)
    )


def _overwritten(
    builder: Builder, x: Buffer, dim: int, start: Size, count: Size, step: Size, read: Callable[[Index], Expr]
) -> Buffer:
    """`x`, but with `count` positions along `dim` taken from `read`."""
    if not _has_elements(builder, count):
        return builder.result(x.at)

    def element(index: Index) -> Expr:
        at, old = index[dim], x.at(index)
        new = convert(read(with_position(index, dim, Clamp(FloorDiv(at - start, step), count))), old.dtype)
        if step != 1:
            new = select(apply("eq", apply("mod", integer(at - start), step), 0), new, old, old.dtype)
        return _between(at, start, start + (count - 1) * step + 1, x.shape[dim], new, old)

    return builder.result(element)


@rule("slice_scatter")
def slice_scatter(
    builder: Builder, x: Buffer, src: Buffer, dim: Any = 0, start: Any = None, end: Any = None, step: Any = 1
) -> Buffer:
    dim = builder.dim(dim, len(x.shape))
    first = ZERO if start is None else Max(from_start(start, x.shape[dim]), 0)
    result = _overwritten(builder, x, dim, first, src.shape[dim], sympy.sympify(step), src.at)
    if comes_from_product(builder, src):
        # A grouped product. Each group is one launch of the same kernel, and the whole is put together once.
        builder.pinned[:] = [*(each for each in builder.pinned if each != x), src, result]
    return result


@rule("select_scatter")
def select_scatter(builder: Builder, x: Buffer, src: Buffer, dim: Any, index: Any) -> Buffer:
    dim = builder.dim(dim, len(x.shape))
    position = from_start(index, x.shape[dim])
    builder.conditions += [position >= 0, position < x.shape[dim]]
    return _overwritten(builder, x, dim, position, ONE, ONE, lambda at: src.at(at[:dim] + at[dim + 1 :]))


@rule("diagonal_scatter")
def diagonal_scatter(builder: Builder, x: Buffer, src: Buffer, offset: Any = 0, dim1: Any = 0, dim2: Any = 1) -> Buffer:
    rows, cols = (builder.dim(dim, len(x.shape)) for dim in (dim1, dim2))

    def element(index: Index) -> Expr:
        others = [at for dim, at in enumerate(index) if dim not in (rows, cols)]
        new = src.pick_or([*others, apply("min", integer(index[rows]), index[cols])], 0)
        return select(apply("eq", integer(index[cols] - index[rows]), offset), new, x.at(index), new.dtype)

    return builder.result(element)
