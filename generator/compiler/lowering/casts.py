"""Rules that change a dtype, quantise, or fill a tensor."""

from functools import partial
from typing import Any

from generator.compiler.ir import (
    HALVES,
    NARROW_INTEGERS,
    ZERO,
    Buffer,
    Expr,
    Index,
    Op,
    Value,
    compute_dtype,
    convert,
    lift,
    select,
)
from generator.compiler.lowering import functions as f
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


def _quantized(x: Expr, scale: Value, zero_point: Value, low: Value, high: Value) -> Expr:
    """The nearest value that the integers from `low` to `high` can stand for. NaN becomes the least."""
    scale = lift(scale, "float32")
    level = f.whole("nearbyint", x * (1 / scale)) + zero_point
    return (f.clamp(select(f.is_nan(level), low, level), low, high) - zero_point) * scale


@rule("fake_quantize_per_tensor_affine")
def fake_quantize(builder: Builder, x: Buffer, scale: Any, zero_point: Any, quant_min: Any, quant_max: Any) -> Buffer:
    def element(index: Index) -> Expr:
        step, zero = (element_of(value, index or (ZERO,), "float32") for value in (scale, zero_point))
        return _quantized(x.at(index), step, zero, quant_min, quant_max)

    return builder.result(element)


@rule("fake_quantize_per_channel_affine")
def fake_quantize_channels(
    builder: Builder, x: Buffer, scale: Buffer, zero_point: Buffer, axis: Any, quant_min: Any, quant_max: Any
) -> Buffer:
    if compute_dtype(zero_point.dtype) == "float32":
        raise builder.refuse("with zero points that are floats")
    dim = builder.dim(axis, len(x.shape))

    def element(index: Index) -> Expr:
        step, zero = (element_of(value, index[dim : dim + 1], "float32") for value in (scale, zero_point))
        return _quantized(x.at(index), step, zero, quant_min, quant_max)

    return builder.result(element)
