"""Rules that change a dtype or fill a tensor."""

from functools import partial
from typing import Any

import torch

from generator.compiler.indices import Index
from generator.compiler.ir import HALVES, NARROW_INTEGERS, Buffer, Expr, Op, Value, compute_dtype, convert
from generator.compiler.lowering import functions as f
from generator.compiler.lowering.builder import Builder, rule
from generator.compiler.lowering.elementwise import element_of
from generator.compiler.lowering.views import reshape


@rule("to", "_to_copy", "type_as")
def cast(builder: Builder, x: Buffer, *_target: Any, **_options: Any) -> Buffer:
    def element(index: Index) -> Expr:
        value: Expr = x.at(index)
        if value.dtype == "float32" and builder.dtype in NARROW_INTEGERS:
            value = convert(value, "int32")  # so that 200.0 wraps to -56, as it does in PyTorch
        value = convert(value, compute_dtype(builder.dtype))
        narrows = builder.dtype in HALVES and builder.dtype != x.dtype
        return Op(f"round_to_{builder.dtype}", (value,), "float32") if narrows else value

    return builder.result(element)


@rule("view")
def view(builder: Builder, x: Buffer, target: Any) -> Buffer:
    """With another shape, or with the same bits in another dtype."""
    if not isinstance(target, torch.dtype):
        return reshape(builder, x)
    pair = {x.dtype, str(target).removeprefix("torch.")}
    if pair == {"float32", "int32"} and x.shape == builder.shape:
        return builder.result(lambda at: (f.bits if x.dtype == "float32" else f.from_bits)(x.at(at)))
    if x.shape == builder.shape and (pair == {"int8", "uint8"} or len(pair) == 1):
        return cast(builder, x)
    raise builder.refuse(f"of {x.dtype} as {str(target).removeprefix('torch.')}")


@rule("copy")
def overwrite(builder: Builder, _target: Buffer, source: Any, non_blocking: bool = False) -> Buffer:
    return cast(builder, source) if isinstance(source, Buffer) else full(builder, (), source)


@rule("full", "full_like", "fill")
def full(builder: Builder, _like: Any, fill_value: Any, **_options: Any) -> Buffer:
    if isinstance(fill_value, Buffer):
        return cast(builder, fill_value)
    return builder.result(lambda at: element_of(fill_value, at, compute_dtype(builder.dtype)))


def _filled(value: Value, builder: Builder, *_like: Any, **_options: Any) -> Buffer:
    return full(builder, (), value)


# What `empty` holds is undefined, so zeros will do.
rule("zeros", "zeros_like", "new_zeros", "zero", "empty", "empty_like", "new_empty")(partial(_filled, 0))
rule("ones", "ones_like", "new_ones")(partial(_filled, 1))
rule("new_full")(lambda builder, _like, size, fill_value, **_options: full(builder, size, fill_value))
rule("scalar_tensor")(lambda builder, value, **_options: full(builder, (), value))
