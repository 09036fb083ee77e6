"""Rules that read a tensor at positions taken from another."""

from collections.abc import Sequence
from typing import Any

from generator.compiler.ir import Buffer, Expr, Index, Size, convert, select
from generator.compiler.lowering.builder import Builder, rule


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


@rule("index")
def subscript(builder: Builder, x: Buffer, indices: Sequence[Buffer | None]) -> Buffer:
    """`x[index]` or `x[:, index]`, where a negative position counts from the end."""
    (dim, index), *others = ((dim, each) for dim, each in enumerate(indices) if each)
    if others:
        raise builder.refuse("with more than one index tensor")
    end = dim + len(index.shape)
    return builder.result(
        lambda at: _lookup(builder, x, dim, at[:dim], _wrapped(index.at(at[dim:end]), x.shape[dim]), at[end:])
    )


@rule("take_along_dim")
def take_along_dim(builder: Builder, x: Buffer, index: Buffer, dim: Any) -> Buffer:
    dim = builder.dim(dim, len(x.shape))
    return builder.result(
        lambda at: _lookup(builder, x, dim, at[:dim], _wrapped(index.at(at), x.shape[dim]), at[dim + 1 :])
    )


@rule("embedding")
def embedding(builder: Builder, weight: Buffer, indices: Buffer, *_gradient_options: Any) -> Buffer:
    return builder.result(lambda at: _lookup(builder, weight, 0, (), indices.at(at[:-1]), at[-1:]))
