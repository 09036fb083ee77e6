"""Rules that only rewrite indices. Fusion folds them into the strides of whatever reads them."""

from collections.abc import Sequence
from typing import Any

import sympy
from torch.utils._sympy.functions import Max, Min

from generator.compiler.indices import ZERO, Digit, Index, Size, dense_strides, flatten, product, same
from generator.compiler.ir import Buffer
from generator.compiler.lowering.builder import Builder, rule


@rule("alias", "detach", "contiguous", "lift_fresh_copy")
def identity(_builder: Builder, x: Buffer, **_options: Any) -> Buffer:
    return x


@rule("clone")
def copy(builder: Builder, x: Buffer, **_options: Any) -> Buffer:
    return builder.map(x.shape, x.dtype, x.at)


@rule("dropout")
def dropout(builder: Builder, x: Buffer, p: float, train: bool) -> Buffer:
    if train and p != 0:
        raise builder.refuse("in training mode")
    return x


@rule("expand", "expand_as", "broadcast_to")
def expand(builder: Builder, x: Buffer, *_shape: Any, **_options: Any) -> Buffer:
    return builder.result(x.at)


@rule("permute")
def permute(builder: Builder, x: Buffer, dims: Sequence[Any]) -> Buffer:
    order = [builder.dim(dim, len(x.shape)) for dim in dims]
    return builder.result(lambda index: x.at([index[order.index(dim)] for dim in range(len(order))]))


@rule("transpose", "t", "mT")
def transpose(builder: Builder, x: Buffer, dim0: Any = -2, dim1: Any = -1) -> Buffer:
    first, second = builder.dim(dim0, len(x.shape)), builder.dim(dim1, len(x.shape))
    return permute(builder, x, [{first: second, second: first}.get(dim, dim) for dim in range(len(x.shape))])


@rule("numpy_T")
def reverse_axes(builder: Builder, x: Buffer) -> Buffer:
    return permute(builder, x, range(len(x.shape))[::-1])


@rule("reshape", "_unsafe_view", "flatten", "unflatten", "unsqueeze", "view_as", "reshape_as")
def reshape(builder: Builder, x: Buffer, *_sizes: Any, shape: Index | None = None) -> Buffer:
    shape = builder.shape if shape is None else shape

    def source(index: Index) -> list[Size]:
        positions: list[Size] = []
        for old, new in _matching_groups(x.shape, shape):
            flat, sizes = flatten(index[new], shape[new]), x.shape[old]
            plain = sum(size != 1 for size in sizes) == 1
            digits = zip(dense_strides(sizes), sizes, strict=True)
            positions += [flat if plain else Digit(flat, stride, size, product(sizes)) for stride, size in digits]
        return positions

    return builder.map(shape, x.dtype, lambda index: x.at(source(index)), keeps_order=True)


def _matching_groups(old: Index, new: Index) -> list[tuple[slice, slice]]:
    """Cut both shapes wherever the elements so far are equal in number."""
    groups, old_start, new_start = [], 0, 0
    for old_end in range(1, len(old)):
        ends = range(new_start + 1, len(new))
        new_end = next((end for end in ends if same(product(old[:old_end]), product(new[:end]))), None)
        if new_end is not None:
            groups.append((slice(old_start, old_end), slice(new_start, new_end)))
            old_start, new_start = old_end, new_end
    return [*groups, (slice(old_start, None), slice(new_start, None))]


@rule("squeeze")
def squeeze(builder: Builder, x: Buffer, dim: Any = None) -> Buffer:
    # Tracing assumes that a run-time size is not 1. Where it is, the result has another rank.
    dims = range(len(x.shape)) if dim is None else dim if isinstance(dim, list) else [dim]
    sizes = [x.shape[builder.dim(each, len(x.shape))] for each in dims] if x.shape else []
    builder.conditions += [sympy.Ne(size, 1) for size in sizes if size != 1]
    return reshape(builder, x)


def with_position(index: Index, dim: int, position: Size) -> Index:
    return (*index[:dim], position, *index[dim + 1 :])


def _window(builder: Builder, x: Buffer, shape: Index, dim: int, start: Size, step: Any = 1) -> Buffer:
    return builder.map(shape, x.dtype, lambda at: x.at(with_position(at, dim, start + at[dim] * step)))


def from_start(position: Any, size: Size) -> Size:
    position = sympy.sympify(position)
    if position.is_nonnegative or position.is_negative:
        return position + size if position.is_negative else position
    return position + size * Min(1, Max(0, -position))


@rule("slice")
def slice_(builder: Builder, x: Buffer, dim: Any = 0, start: Any = None, end: Any = None, step: Any = 1) -> Buffer:
    dim = builder.dim(dim, len(x.shape))
    first = ZERO if start is None else from_start(start, x.shape[dim])
    # A start past the end needs no clamp: the result is empty.
    return _window(builder, x, builder.shape, dim, Max(first, 0), step)


@rule("narrow", "narrow_copy")
def narrow(builder: Builder, x: Buffer, dim: Any, start: Any, length: Any) -> Buffer:
    return slice_(builder, x, dim, start)


@rule("select")
def select(builder: Builder, x: Buffer, dim: Any, index: Any) -> Buffer:
    dim = builder.dim(dim, len(x.shape))
    position = from_start(index, x.shape[dim])
    builder.conditions += [position >= 0, position < x.shape[dim]]
    return builder.result(lambda at: x.at([*at[:dim], position, *at[dim:]]))


@rule("chunk", "split", "split_with_sizes", "unsafe_split", "unsafe_chunk")
def split(builder: Builder, x: Buffer, _sections: Any, dim: Any = 0) -> list[Buffer]:
    dim = builder.dim(dim, len(x.shape))
    starts = [sum((shape[dim] for shape in builder.shapes[:part]), ZERO) for part in range(len(builder.shapes))]
    return [_window(builder, x, shape, dim, start) for shape, start in zip(builder.shapes, starts, strict=True)]
