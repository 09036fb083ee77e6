"""Arithmetic on sizes and indices. They are SymPy expressions, so that they stay run-time values."""

import math
from collections.abc import Iterable, Sequence
from typing import TypeAlias

import sympy
from torch.utils._sympy.functions import FloorDiv, Max, Min, PythonMod

Size: TypeAlias = sympy.Expr
Index = tuple[Size, ...]

ZERO, ONE = sympy.Integer(0), sympy.Integer(1)


def product(sizes: Iterable[Size]) -> Size:
    return math.prod(sizes, start=ONE)


def same(left: Size, right: Size) -> bool:
    return left == right or sympy.expand(left - right) == 0


def dense_strides(shape: Sequence[Size]) -> Index:
    return tuple(product(shape[dim + 1 :]) for dim in range(len(shape)))


def flatten(index: Sequence[Size], shape: Sequence[Size]) -> Size:
    return sum((position * stride for position, stride in zip(index, dense_strides(shape), strict=True)), ZERO)


def axes_of(index: Size) -> set[sympy.Symbol]:
    """Axes are SymPy's dummies; every other symbol is a number that the host knows."""
    return {symbol for symbol in index.free_symbols if symbol.is_Dummy}


def substitute(index: Index, values: dict[sympy.Symbol, Size]) -> Index:
    return tuple(position.xreplace(values) for position in index)


class Digit(sympy.Function):
    """`Digit(flat, stride, extent, total)` is `flat // stride % extent`: one coordinate of a position below `total`."""

    is_integer = True

    @classmethod
    def eval(cls, flat: Size, stride: Size, extent: Size, total: Size) -> Size | None:
        if total == 0 or flat == 0:
            return ZERO
        return None if axes_of(flat) else PythonMod(FloorDiv(flat, stride), extent)


class Clamp(sympy.Function):
    """`Clamp(position, size)` is in range wherever its value is chosen; elsewhere the nearest end stands in for it."""

    is_integer = True

    @classmethod
    def eval(cls, position: Size, size: Size) -> Size | None:
        if size == 1:
            return ZERO
        return None if axes_of(position) else Max(Min(position, size - 1), 0)
