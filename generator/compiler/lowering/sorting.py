"""Rules that sort, that pick elements by their rank, and that search what is sorted."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import sympy

from generator.compiler.indices import ONE, ZERO, Index, Size, product
from generator.compiler.ir import Buffer, Expr, apply, convert, integer, select
from generator.compiler.lowering.builder import Builder, rule
from generator.compiler.lowering.elementwise import common_dtype
from generator.compiler.lowering.views import reshape
from generator.compiler.ordering import Search, Sort, lines_of
from generator.compiler.sizes import has_count

LONGEST = 2**31  # an index shares 64 bits with its key


def sorted_along(builder: Builder, x: Buffer, dim: int, descending: bool = False, keep: Any = None) -> Sequence[Buffer]:
    """The first `keep` values in order, or all, and their indices."""
    length = lines_of(x, dim)["length"]
    if has_count(length):
        raise builder.refuse("along an axis whose length depends on a tensor's values")
    builder.conditions.append(length < LONGEST)
    shape = tuple(
        sympy.sympify(keep) if each == dim and keep is not None else size for each, size in enumerate(x.shape)
    )
    writes = builder.buffer(shape, x.dtype), builder.buffer(shape, "int64")
    builder.stages.append(Sort(reads=(x,), writes=writes, origin=builder.origin, dim=dim, descending=descending))
    return writes


@rule("sort")
def sort(builder: Builder, x: Buffer, dim: Any = -1, descending: bool = False, stable: Any = None) -> Sequence[Buffer]:
    return sorted_along(builder, x, builder.dim(dim, len(x.shape)), bool(descending))


@rule("argsort")
def argsort(builder: Builder, x: Buffer, dim: Any = -1, descending: bool = False, stable: Any = None) -> Buffer:
    return sort(builder, x, dim, descending)[1]


@rule("topk")
def topk(builder: Builder, x: Buffer, k: Any, dim: Any = -1, largest: bool = True, sorted: bool = True) -> Any:
    dim = builder.dim(dim, len(x.shape))
    builder.conditions.append(k <= lines_of(x, dim)["length"])
    return sorted_along(builder, x, dim, bool(largest), k)


def _picked(builder: Builder, ranked: Sequence[Buffer], dim: int, rank: Callable[[Index], Expr | Size]) -> list[Buffer]:
    """One element of each line. `rank` is given the line's index, with 0 along `dim`."""

    def element(source: Buffer, index: Index) -> Expr:
        after = index[dim + (len(index) == len(source.shape)) :]
        return source.pick((*index[:dim], rank((*index[:dim], ZERO, *after)), *after))

    return [builder.map(builder.shape, each.dtype, partial(element, each)) if each.shape else each for each in ranked]


@rule("kthvalue")
def kthvalue(builder: Builder, x: Buffer, k: Any, dim: Any = -1, keepdim: bool = False) -> list[Buffer]:
    dim, k = builder.dim(dim, len(x.shape)), sympy.sympify(k)
    builder.conditions += [k >= 1, k <= lines_of(x, dim)["length"]]
    return _picked(builder, sorted_along(builder, x, dim, keep=k), dim, lambda _: k - 1)


def _median(skips_nan: bool, builder: Builder, x: Buffer, dim: Any = None, keepdim: bool = False) -> Any:
    """The lower of two middle values. NaNs sort last, so the count of the others is where they begin."""
    source = reshape(builder, x, shape=(product(x.shape),)) if dim is None or not x.shape else x
    axis = builder.dim(dim or 0, len(source.shape))
    length = source.shape[axis]
    builder.conditions.append(length > 0)

    def numbers_in(line: Index) -> Expr:
        def is_number(along: Index) -> Expr:
            value = source.at((*line[:axis], *along, *line[axis + 1 :]))
            return convert(apply("eq", value, value), "int64")

        return builder.combine("add", (length,), is_number)

    numbers = builder.map((*source.shape[:axis], ONE, *source.shape[axis + 1 :]), "int64", numbers_in)

    def rank(line: Index) -> Expr:
        count = numbers.at(line) if source.at(line).dtype == "float32" else integer(length)
        middle = apply("floordiv", apply("max", count - 1, 0), 2)
        return middle if skips_nan else select(count < length, count, middle, "int64")

    results = _picked(builder, sorted_along(builder, source, axis), axis, rank)
    return results[0] if dim is None else results


rule("median")(partial(_median, False))
rule("nanmedian")(partial(_median, True))


@rule("searchsorted")
def searchsorted(
    builder: Builder,
    rows: Buffer,
    values: Any,
    out_int32: bool = False,
    right: bool = False,
    side: str | None = None,
    sorter: Buffer | None = None,
) -> Buffer:
    dtype = common_dtype(rows, values)

    def in_order(index: Index) -> Expr:
        return rows.pick((*index[:-1], sorter.at(index)), checked=True) if sorter else rows.at(index)

    table = builder.map(rows.shape, dtype, in_order) if sorter or rows.dtype != dtype else rows
    is_ready = isinstance(values, Buffer) and values.dtype == dtype
    element = values.at if isinstance(values, Buffer) else lambda _: values
    reads = table, values if is_ready else builder.map(builder.shape, dtype, element)
    found = builder.buffer(builder.shape, builder.dtype)
    builder.stages.append(Search(reads=reads, writes=(found,), origin=builder.origin, right=right or side == "right"))
    return found


@rule("bucketize")
def bucketize(builder: Builder, x: Any, boundaries: Buffer, out_int32: bool = False, right: bool = False) -> Buffer:
    return searchsorted(builder, boundaries, x, right=right)
