"""Rules that read a tensor at positions taken from another."""

from dataclasses import replace
from typing import Any

from generator.compiler.ir import ZERO, Buffer, Expr, Index, convert
from generator.compiler.lowering.builder import Builder, rule


def _lookup(builder: Builder, x: Buffer, dim: int, before: Index, position: Expr, after: Index) -> Expr:
    if not x.shape:
        raise builder.refuse("on a tensor without dimensions")
    if x.shape[dim] == 0 and 0 not in builder.shape:
        raise builder.refuse("along an empty axis, where no index is valid")
    return replace(x.at((*before, ZERO, *after)), lookup=convert(position, "int64"), lookup_dim=dim)


@rule("gather")
def gather(builder: Builder, x: Buffer, dim: Any, index: Buffer, sparse_grad: bool = False) -> Buffer:
    dim = builder.dim(dim, len(x.shape))
    return builder.result(lambda at: _lookup(builder, x, dim, at[:dim], index.at(at), at[dim + 1 :]))


@rule("index_select")
def index_select(builder: Builder, x: Buffer, dim: Any, index: Buffer) -> Buffer:
    dim = builder.dim(dim, len(x.shape))
    return builder.result(lambda at: _lookup(builder, x, dim, at[:dim], index.at(at[dim : dim + 1]), at[dim + 1 :]))


@rule("embedding")
def embedding(builder: Builder, weight: Buffer, indices: Buffer, *_gradient_options: Any) -> Buffer:
    return builder.result(lambda at: _lookup(builder, weight, 0, (), indices.at(at[:-1]), at[-1:]))
