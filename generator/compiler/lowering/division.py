"""Rules for division and its remainders, of floats and of integers, and for shifts and common divisors."""

from collections.abc import Callable
from functools import partial
from typing import Any

from generator.compiler.ir import (
    ITEM_BYTES,
    NARROW_INTEGERS,
    Buffer,
    Const,
    Expr,
    Value,
    apply,
    compute_dtype,
    convert,
    lift,
    select,
)
from generator.compiler.lowering import functions as f
from generator.compiler.lowering.builder import Builder, rule
from generator.compiler.lowering.elementwise import pointwise

Binary = Callable[[Expr, Expr], Expr]


def _binary(of_floats: Binary, of_integers: Binary, builder: Builder, x: Any, other: Any) -> Buffer:
    dtype = compute_dtype(builder.dtype)
    formula = of_floats if dtype == "float32" else of_integers

    def lifted(left: Value, right: Value) -> Expr:
        return formula(lift(left, dtype), lift(right, dtype))

    return pointwise(lifted, builder, x, other)


def _divided(name: str, x: Expr, divisor: Expr) -> Expr:
    """An integer quotient or remainder. Dividing by 0 is an error, and the least integer over -1 wraps."""
    if isinstance(divisor, Const) and divisor.value not in (0, -1):
        return apply(name, x, divisor)
    divisor = apply("nonzero", divisor)
    if x.dtype == "uint8":
        return apply(name, x, divisor)
    negates = f.equal(divisor, -1)
    result = apply(name, x, select(negates, 1, divisor, x.dtype))
    return select(negates, -x, result, x.dtype) if name.endswith("div") else result


def _overshoots(rest: Expr, divisor: Expr) -> Expr:
    """Whether truncating went the other way than flooring does."""
    return apply("and", apply("ne", rest, 0), apply("xor", rest < 0, divisor < 0))


def _float_remainder(x: Expr, divisor: Expr) -> Expr:
    rest = apply("fmod", x, divisor)
    return select(_overshoots(rest, divisor), rest + divisor, rest)


def _float_floor_divide(x: Expr, divisor: Expr) -> Expr:
    """From the exact remainder, since the quotient of 1 and 0.1 rounds up to 10."""
    rest = apply("fmod", x, divisor)
    quotient = f.whole("nearbyint", (x - rest) / divisor) - select(_overshoots(rest, divisor), 1, 0)
    return select(f.equal(divisor, 0), x / divisor, quotient)


floor_divide = rule("floor_divide")(partial(_binary, _float_floor_divide, partial(_divided, "floordiv")))
_truncate = partial(_binary, lambda x, divisor: f.whole("trunc", x / divisor), partial(_divided, "truncdiv"))
rule("remainder")(partial(_binary, _float_remainder, partial(_divided, "mod")))
rule("fmod")(partial(_binary, partial(apply, "fmod"), partial(_divided, "truncmod")))


@rule("div", "true_divide")
def divide(builder: Builder, x: Buffer, other: Any, rounding_mode: str | None = None) -> Buffer:
    if rounding_mode is None:
        return pointwise(lambda left, right: left / right, builder, x, other)
    return (floor_divide if rounding_mode == "floor" else _truncate)(builder, x, other)


def _shift(name: str, builder: Builder, x: Any, other: Any) -> Buffer:
    """A count that is negative or too large shifts every bit out."""
    dtype, last = builder.dtype, 8 * ITEM_BYTES[builder.dtype] - 1

    def shifted(value: Value, count: Value) -> Expr:
        value, count = lift(value, dtype), lift(count, dtype)
        if isinstance(count, Const) and 0 <= count.value <= last:
            return apply(name, value, count)
        gone = apply(name, value, last) if name == "shift_right" and dtype != "uint8" else 0
        allowed = f.clamp(count, 0, last)
        return select(f.equal(allowed, count), apply(name, value, allowed), gone, dtype)

    return pointwise(shifted, builder, x, other)


def _gcd(x: Expr, other: Expr) -> Expr:
    return apply("gcd", abs(x), abs(other))


def _least_common_multiple(x: Expr, other: Expr) -> Expr:
    if x.dtype in NARROW_INTEGERS:  # the product wraps only once its sign is gone
        x, other = convert(x, "int32"), convert(other, "int32")
    divisor = _gcd(x, other)
    return abs(apply("truncdiv", x, select(f.equal(divisor, 0), 1, divisor, x.dtype)) * other)


rule("bitwise_left_shift", "__lshift__")(partial(_shift, "shift_left"))
rule("bitwise_right_shift", "__rshift__")(partial(_shift, "shift_right"))
rule("gcd")(partial(pointwise, _gcd))
rule("lcm")(partial(pointwise, _least_common_multiple))
