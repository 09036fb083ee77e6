"""Rules for matrix products."""

from collections.abc import Callable
from typing import Any

from generator.compiler.ir import FLOATS, Buffer, Expr, Index, Value
from generator.compiler.lowering.builder import Builder, rule


def _product(builder: Builder, left: Buffer, right: Buffer, transposed: bool = False) -> Callable[[Index], Expr]:
    """`left @ right` with `torch.matmul`'s rules for vectors and batches; `transposed` reads `right` as [N, K]."""
    if left.dtype not in FLOATS:
        raise builder.refuse(f"on {left.dtype} tensors")
    has_rows, has_cols = len(left.shape) > 1, len(right.shape) > 1
    batch_rank = len(builder.shape) - has_rows - has_cols
    # A product with a vector is a plain reduction, which the Vector unit does at the speed of memory.
    on_cube = has_cols and builder.shape[-1] != 1 and any(size != 1 for size in builder.shape[:-1])

    def element(index: Index) -> Expr:
        batch, row, col = index[:batch_rank], index[batch_rank : batch_rank + has_rows], index[batch_rank + has_rows :]

        def term(depth: Index) -> Expr:
            return left.at(batch + row + depth) * right.at(batch + (col + depth if transposed else depth + col))

        return builder.combine("add", left.shape[-1:], term, contraction=on_cube)

    return builder.map(builder.shape, "float32", element).at


@rule("matmul", "mm", "bmm", "mv", "dot")
def matmul(builder: Builder, left: Buffer, right: Buffer) -> Buffer:
    return builder.result(_product(builder, left, right))


@rule("linear")
def linear(builder: Builder, x: Buffer, weight: Buffer, bias: Buffer | None = None) -> Buffer:
    product = _product(builder, x, weight, transposed=True)
    return builder.result(lambda at: product(at) + bias.at(at) if bias else product(at))


@rule("addmm", "baddbmm", "addmv")
def add_product(builder: Builder, x: Buffer, left: Buffer, right: Buffer, beta: Any = 1, alpha: Value = 1) -> Buffer:
    product = _product(builder, left, right)
    # With a beta of 0, PyTorch ignores even a NaN in x.
    beta = builder.constant(beta)

    def element(index: Index) -> Expr:
        scaled = product(index) if alpha == 1 else product(index) * alpha
        return scaled if beta == 0 else scaled + (x.at(index) if beta == 1 else x.at(index) * beta)

    return builder.result(element)
