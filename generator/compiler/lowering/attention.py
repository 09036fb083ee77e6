"""The rule for `scaled_dot_product_attention`. It writes the steps out; they are fused like anyone's own."""

import math
from typing import Any

import sympy
from torch.utils._sympy.functions import FloatTrueDiv, FloorDiv, OpaqueUnaryFn_sqrt

from generator.compiler.indices import Index, Size
from generator.compiler.ir import FLOATS, Buffer, Expr, Value, apply, integer, select
from generator.compiler.lowering import functions as f
from generator.compiler.lowering.builder import Builder, rule
from generator.compiler.lowering.products import matrix_product


@rule("scaled_dot_product_attention")
def attention(
    builder: Builder,
    query: Buffer,
    key: Buffer,
    value: Buffer,
    attn_mask: Buffer | None = None,
    dropout_p: Any = 0.0,
    is_causal: bool = False,
    scale: Value | None = None,
    enable_gqa: bool = False,
) -> Buffer:
    if query.dtype not in FLOATS:
        raise builder.refuse(f"on {query.dtype} tensors")
    if builder.constant(dropout_p) != 0:
        raise builder.refuse("with dropout")
    if enable_gqa and 0 not in builder.shape:
        key, value = (_for_each_head(builder, each, query.shape[-3]) for each in (key, value))
    if scale is None:
        depth = query.shape[-1]
        scale = FloatTrueDiv(1.0, OpaqueUnaryFn_sqrt(depth)) if depth.free_symbols else 1 / math.sqrt(max(depth, 1))
    shape = (*builder.shape[:-1], key.shape[-2])
    product = matrix_product(builder, shape, query, key, transposed=True)

    def score(at: Index) -> Expr:
        scaled = product(at) * scale
        if attn_mask:
            mask = attn_mask.at(at)
            scaled = select(mask, scaled, -math.inf) if mask.dtype == "bool" else scaled + mask
        return select(integer(at[-1]) > integer(at[-2]), -math.inf, scaled) if is_causal else scaled

    weights = _weights(builder, builder.map(shape, "float32", score), value.dtype)
    return builder.result(matrix_product(builder, builder.shape, weights, value))


def _for_each_head(builder: Builder, x: Buffer, heads: Size) -> Buffer:
    """Keys or values, repeated for each query head of their group."""
    group, shape = FloorDiv(heads, x.shape[-3]), (*x.shape[:-3], heads, *x.shape[-2:])
    builder.conditions.append(sympy.Eq(x.shape[-3] * group, heads))
    return builder.map(shape, x.dtype, lambda at: x.at((*at[:-3], FloorDiv(at[-3], group), *at[-2:])))


def _weights(builder: Builder, scores: Buffer, dtype: str) -> Buffer:
    """A softmax, but for a wholly masked row, which PyTorch gives zeros."""
    last = [len(scores.shape) - 1]
    peak = builder.reduce("max", scores.shape, last, scores.at)
    powers = builder.map(scores.shape, "float32", lambda at: f.exp(scores.at(at) - peak.at(at)))
    total = builder.reduce("add", scores.shape, last, powers.at)
    return builder.map(
        scores.shape, dtype, lambda at: select(apply("eq", peak.at(at), -math.inf), 0, powers.at(at) / total.at(at))
    )
