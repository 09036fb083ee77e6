"""Rules for matrix products."""

from typing import Any

from generator.compiler.indices import Index
from generator.compiler.ir import Buffer, Expr, Value, compute_dtype, convert
from generator.compiler.lowering.builder import Builder, rule
from generator.compiler.lowering.einsum import summed
from generator.compiler.lowering.products import Element, matrix_product


@rule("matmul", "mm", "bmm", "mv", "dot", "vdot", "_int_mm")
def matmul(builder: Builder, left: Buffer, right: Buffer) -> Buffer:
    return builder.result(matrix_product(builder, builder.shape, left, right))


@rule("linear")
def linear(builder: Builder, x: Buffer, weight: Buffer, bias: Buffer | None = None) -> Buffer:
    return _added(builder, bias, matrix_product(builder, builder.shape, x, weight, transposed=True))


@rule("_weight_int8pack_mm")
def quantised_linear(builder: Builder, x: Buffer, weight: Buffer, scales: Buffer) -> Buffer:
    product = matrix_product(builder, builder.shape, x, weight, transposed=True)
    return builder.result(lambda at: product(at) * scales.at(at))


@rule("addmm", "baddbmm", "addmv")
def add_product(builder: Builder, x: Buffer, left: Buffer, right: Buffer, beta: Any = 1, alpha: Value = 1) -> Buffer:
    return _added(builder, x, matrix_product(builder, builder.shape, left, right), beta, alpha)


@rule("addbmm")
def add_products(builder: Builder, x: Buffer, left: Buffer, right: Buffer, beta: Any = 1, alpha: Value = 1) -> Buffer:
    return _added(builder, x, summed(builder, [(left, "bik"), (right, "bkj")], "ij").at, beta, alpha)


@rule("bilinear")
def bilinear(builder: Builder, left: Buffer, right: Buffer, weight: Buffer, bias: Buffer | None = None) -> Buffer:
    batch = range(len(left.shape) - 1)
    terms = [(left, [*batch, "i"]), (weight, ["o", "i", "j"]), (right, [*batch, "j"])]
    return _added(builder, bias, summed(builder, terms, [*batch, "o"]).at)


def _added(builder: Builder, x: Buffer | None, product: Element, beta: Any = 1, alpha: Value = 1) -> Buffer:
    # With a beta of 0, PyTorch ignores even a NaN in x.
    beta, dtype = builder.constant(beta), compute_dtype(builder.dtype)

    def element(index: Index) -> Expr:
        total = convert(product(index), dtype)
        scaled = total if alpha == 1 else total * alpha
        return scaled if x is None or beta == 0 else scaled + (x.at(index) if beta == 1 else x.at(index) * beta)

    return builder.result(element)
