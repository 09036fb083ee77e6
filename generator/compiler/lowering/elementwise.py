"""Rules for operators whose every element depends on one element of each argument."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import sympy

from generator.compiler.ir import (
    COMPARISONS,
    FLOATS,
    Buffer,
    Expr,
    Index,
    Op,
    Value,
    apply,
    compute_dtype,
    convert,
    lift,
    select,
)
from generator.compiler.lowering import functions as f
from generator.compiler.lowering.builder import Builder, rule

Formula = Callable[..., Value]
HALVES = ("float16", "bfloat16")


def _element(value: Any, index: Index, dtype: str) -> Any:
    return convert(value.at(index), dtype) if isinstance(value, Buffer) else value


def _lower(formula: Formula, builder: Builder, *args: Any, **kwargs: Any) -> Buffer:
    """Evaluate `formula` on the broadcast arguments, in the result's dtype."""
    dtype = compute_dtype(builder.dtype)
    if dtype == "bool":
        raise builder.refuse("on bool tensors")

    def element(index: Index) -> Value:
        named = {name: _element(value, index, dtype) for name, value in kwargs.items()}
        return formula(*(_element(value, index, dtype) for value in args), **named)

    return builder.result(element)


def _scaled(value: Value, factor: Value) -> Value:
    return value if factor == 1 else value * factor


def _elu(x: Expr, alpha: Value = 1, scale: Value = 1, input_scale: Value = 1) -> Expr:
    return select(x > 0, _scaled(x, scale), _scaled(f.expm1(lift(_scaled(x, input_scale), x.dtype)), alpha * scale))


def _whole(name: str, x: Expr) -> Expr:
    return apply(name, x) if x.dtype == "float32" else x


def _hardsigmoid(x: Expr) -> Expr:
    return f.clamp(x + 3, 0, 6) * (1 / 6)


FORMULAS: dict[str, Formula] = {
    **{name: partial(apply, name) for name in ("abs", "neg", "exp", "log", "sqrt", "sin", "cos", "tan")},
    **{name: partial(_whole, name) for name in ("floor", "ceil", "trunc")},
    "add": lambda x, other, alpha=1: x + _scaled(other, alpha),
    "sub": lambda x, other, alpha=1: x - _scaled(other, alpha),
    "rsub": lambda x, other, alpha=1: other - _scaled(x, alpha),
    "mul": lambda x, other: x * other,
    "square": lambda x: x * x,
    "reciprocal": lambda x: 1 / x,
    "rsqrt": lambda x: 1 / f.sqrt(x),
    "addcmul": lambda x, left, right, value=1: x + _scaled(left * right, value),
    "addcdiv": lambda x, left, right, value=1: x + _scaled(left / right, value),
    "lerp": lambda x, end, weight: x + (end - x) * weight,
    "maximum": partial(apply, "max"),
    "minimum": partial(apply, "min"),
    "clamp": lambda x, min=None, max=None: f.clamp(x, min, max),
    "clamp_min": partial(apply, "max"),
    "clamp_max": partial(apply, "min"),
    "sign": lambda x: select(x > 0, 1, select(x < 0, -1, 0, x.dtype), x.dtype),
    "exp2": lambda x: f.exp(x * math.log(2)),
    "expm1": f.expm1,
    "log2": lambda x: f.log(x) * (1 / math.log(2)),
    "log10": lambda x: f.log(x) * (1 / math.log(10)),
    "log1p": f.log1p,
    "erf": f.erf,
    "tanh": f.tanh,
    "sigmoid": lambda x: f.times_sigmoid(1, -x),
    "log_sigmoid": lambda x: -f.softplus(-x),
    "silu": lambda x: f.times_sigmoid(x, -x),
    "gelu": lambda x, approximate="none": f.gelu_tanh(x) if approximate == "tanh" else f.gelu(x),
    "relu": lambda x: apply("max", x, 0),
    "relu6": lambda x: f.clamp(x, 0, 6),
    "leaky_relu": lambda x, negative_slope=0.01: select(x > 0, x, x * negative_slope),
    "hardtanh": lambda x, min_val=-1, max_val=1: f.clamp(x, min_val, max_val),
    "hardsigmoid": _hardsigmoid,
    "hardswish": lambda x: x * _hardsigmoid(x),
    "elu": _elu,
    "selu": lambda x: _elu(x, 1.6732632423543772, 1.0507009873554805),
    "softplus": lambda x, beta=1, threshold=20: select(x * beta > threshold, x, f.softplus(x * beta) / beta),
    "mish": lambda x: x * f.tanh(f.softplus(x)),
}
for _name, _formula in FORMULAS.items():
    rule(_name)(partial(_lower, _formula))


@rule("div")
def divide(builder: Builder, x: Buffer, other: Any, rounding_mode: str | None = None) -> Buffer:
    if rounding_mode is not None:
        raise builder.refuse("with a rounding mode")
    return _lower(lambda left, right: left / right, builder, x, other)


@rule("round")
def round_to_even(builder: Builder, x: Buffer, decimals: int = 0) -> Buffer:
    if decimals != 0:
        raise builder.refuse("to a number of decimals")
    return _lower(partial(_whole, "nearbyint"), builder, x)


@rule("pow")
def power(builder: Builder, base: Any, exponent: Any) -> Buffer:
    exponent = builder.constant(exponent)
    if not isinstance(exponent, Buffer) and exponent in range(1, 65):
        return _lower(lambda x: f.integer_power(x, int(exponent)), builder, base)
    if builder.dtype not in FLOATS:
        raise builder.refuse("on integers with this exponent")
    if not isinstance(exponent, Buffer) and -exponent in range(1, 65):
        return _lower(lambda x: 1 / f.integer_power(x, int(-exponent)), builder, base)
    if exponent in (0.5, -0.5):
        return _lower(FORMULAS["sqrt" if exponent > 0 else "rsqrt"], builder, base)
    return _lower(partial(apply, "pow"), builder, base, exponent)


def _is_float(value: Any) -> bool:
    if isinstance(value, Buffer):
        return value.dtype in FLOATS
    return not value.is_integer if isinstance(value, sympy.Basic) else isinstance(value, float)


def _compare(name: str, builder: Builder, x: Buffer, other: Any) -> Buffer:
    dtype = "float32" if _is_float(x) or _is_float(other) else "int64"
    if x.dtype in HALVES and not isinstance(other, Buffer):
        # PyTorch compares in the tensor's dtype, in which 0.1 is another number.
        other = Op(f"round_to_{x.dtype}", (lift(other, dtype),), dtype)
    return builder.result(lambda index: apply(name, _element(x, index, dtype), _element(other, index, dtype)))


@rule("isnan")
def is_nan(builder: Builder, x: Buffer) -> Buffer:
    return builder.result(lambda at: apply("ne", x.at(at), x.at(at)) if x.dtype in FLOATS else False)


@rule("isinf")
def is_infinite(builder: Builder, x: Buffer) -> Buffer:
    return builder.result(lambda at: apply("eq", abs(x.at(at)), math.inf) if x.dtype in FLOATS else False)


def _logical(name: str, builder: Builder, *args: Any) -> Buffer:
    if builder.dtype != "bool":
        raise builder.refuse("on integers")
    return builder.result(lambda index: apply(name, *(_element(value, index, "bool") for value in args)))


for _name in COMPARISONS:
    rule(_name)(partial(_compare, _name))
for _name in ("and", "or", "not"):
    rule(f"logical_{_name}", f"bitwise_{_name}", f"__{_name}__")(partial(_logical, _name))


@rule("where")
def where(builder: Builder, condition: Buffer, chosen: Any, otherwise: Any) -> Buffer:
    dtype = compute_dtype(builder.dtype)
    return builder.result(
        lambda at: select(
            _element(condition, at, "bool"), _element(chosen, at, dtype), _element(otherwise, at, dtype), dtype
        )
    )


@rule("masked_fill")
def masked_fill(builder: Builder, x: Buffer, mask: Buffer, value: Any) -> Buffer:
    return where(builder, mask, value, x)


@rule("to", "_to_copy", "type_as")
def cast(builder: Builder, x: Buffer, *_target: Any, **_options: Any) -> Buffer:
    def element(index: Index) -> Expr:
        value = convert(x.at(index), compute_dtype(builder.dtype))
        narrows = builder.dtype in HALVES and builder.dtype != x.dtype
        return Op(f"round_to_{builder.dtype}", (value,), "float32") if narrows else value

    return builder.result(element)


@rule("full", "full_like")
def full(builder: Builder, _like: Any, fill_value: Value, **_options: Any) -> Buffer:
    return builder.result(lambda _: fill_value)


rule("zeros", "zeros_like")(partial(full, fill_value=0))
rule("ones", "ones_like")(partial(full, fill_value=1))
rule("scalar_tensor")(lambda builder, value, **_options: full(builder, (), value))
