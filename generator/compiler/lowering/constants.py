"""Tensors that forward makes from Python's numbers. Their values are written into the kernels that read them."""

from collections.abc import Sequence

import torch

from generator.compiler.errors import unsupported
from generator.compiler.indices import Index, flatten
from generator.compiler.ir import Buffer, Expr, compute_dtype, integer, lift, select
from generator.compiler.lowering.builder import Builder

MOST_VALUES = 64


def constant(builder: Builder, tensor: torch.Tensor, shape: Index, dtype: str) -> Buffer:
    is_uniform = bool((tensor == tensor.flatten()[:1]).all())
    if not is_uniform and tensor.numel() > MOST_VALUES:
        raise unsupported(
            f"The compiler does not cover a constant tensor of more than {MOST_VALUES} values. "
            "Make it an argument, or register it as a buffer.",
            builder.origin.place,
        )
    numbers = tensor.flatten()[: 1 if is_uniform else None].tolist() or [0]
    values = [lift(number, compute_dtype(dtype)) for number in numbers]
    return builder.map(shape, dtype, lambda at: _chosen(integer(flatten(at, shape)), values))


def _chosen(position: Expr, values: Sequence[Expr], first: int = 0) -> Expr:
    if len(set(values)) == 1:
        return values[0]
    half = len(values) // 2
    lower, upper = _chosen(position, values[:half], first), _chosen(position, values[half:], first + half)
    return select(position < first + half, lower, upper, lower.dtype)
