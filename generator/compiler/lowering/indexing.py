"""Rules that read a tensor at positions taken from another."""

from collections.abc import Sequence
from typing import Any

from generator.compiler.indices import Index, Size
from generator.compiler.ir import Buffer, Expr, convert, select
from generator.compiler.lowering.builder import Builder, rule
from generator.compiler.lowering.selecting import flattened, without_masks


def _lookup(builder: Builder, x: Buffer, dim: int, before: Index, position: Expr, after: Index) -> Expr:
    if not x.shape:
        raise builder.refuse("on a tensor without dimensions")
    if x.shape[dim] == 0 and 0 not in builder.shape:
        raise builder.refuse("along an empty axis, where no index is valid")
    return x.pick((*before, position, *after), checked=True)


@rule("gather")
def gather(builder: Builder, x: Buffer, dim: Any, index: Buffer, sparse_grad: bool = False) -> Buffer:
    dim = builder.dim(dim, len(x.shape))
    return builder.result(lambda at: _lookup(builder, x, dim, at[:dim], index.at(at), at[dim + 1 :]))


@rule("index_select")
def index_select(builder: Builder, x: Buffer, dim: Any, index: Buffer) -> Buffer:
    dim = builder.dim(dim, len(x.shape))
    return builder.result(lambda at: _lookup(builder, x, dim, at[:dim], index.at(at[dim : dim + 1]), at[dim + 1 :]))


def _wrapped(position: Expr, size: Size) -> Expr:
    position = convert(position, "int64")
    return select(position < 0, position + size, position, "int64")


@rule("index", "_unsafe_index")
def subscript(builder: Builder, x: Buffer, indices: Sequence[Buffer | None]) -> Buffer:
    """`x[rows, :, cols]`, where the index tensors broadcast and a negative position counts from the end."""
    given = {dim: each for dim, each in enumerate(without_masks(builder, indices)) if each}
    if any(x.shape[dim] == 0 for dim in given) and 0 not in builder.shape:
        raise builder.refuse("along an empty axis, where no index is valid")
    # The indices' axes take the place of the indexed ones if those are neighbours, and otherwise come first.
    start = min(given) if max(given) - min(given) < len(given) else 0
    end = start + max(len(each.shape) for each in given.values())

    def element(index: Index) -> Expr:
        others = iter(index[:start] + index[end:])
        found = {dim: _wrapped(each.at(index[start:end]), x.shape[dim]) for dim, each in given.items()}
        return x.pick([found[dim] if dim in found else next(others) for dim in range(len(x.shape))], checked=True)

    return builder.result(element)


@rule("take_along_dim")
def take_along_dim(builder: Builder, x: Buffer, index: Buffer, dim: Any = None) -> Buffer:
    if dim is None:
        return gather(builder, flattened(builder, x), 0, flattened(builder, index))
    dim = builder.dim(dim, len(x.shape))
    return builder.result(
        lambda at: _lookup(builder, x, dim, at[:dim], _wrapped(index.at(at), x.shape[dim]), at[dim + 1 :])
    )


@rule("embedding")
def embedding(builder: Builder, weight: Buffer, indices: Buffer, *_gradient_options: Any) -> Buffer:
    return builder.result(lambda at: _lookup(builder, weight, 0, (), indices.at(at[:-1]), at[-1:]))
