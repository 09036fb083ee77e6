"""Rules that change a dtype or fill a tensor."""

from functools import partial
from typing import Any

from generator.compiler.ir import (
    HALVES,
    NARROW_INTEGERS,
    Buffer,
    Expr,
    Index,
    Op,
    Value,
    compute_dtype,
    convert,
)
from generator.compiler.lowering.builder import Builder, rule
from generator.compiler.lowering.elementwise import element_of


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
