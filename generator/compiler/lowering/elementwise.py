"""How an elementwise rule reads its arguments, and the rules that compare, choose and combine masks."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import sympy
import torch

from generator.compiler.indices import Index
from generator.compiler.ir import (
    COMPARISONS,
    FLOATS,
    HALVES,
    NARROW_INTEGERS,
    Buffer,
    Expr,
    Op,
    Value,
    apply,
    compute_dtype,
    convert,
    lift,
    select,
)
from generator.compiler.lowering import functions as f
from generator.compiler.lowering.builder import RULES, Builder, rule

Formula = Callable[..., Value]


def element_of(value: Any, index: Index, dtype: str) -> Any:
    """An argument at `index`, in a compute dtype. A plain number or an option stays as it is."""
    if isinstance(value, Buffer):
        return convert(value.at(index), dtype)
    if isinstance(value, sympy.Basic) and dtype in (*NARROW_INTEGERS, "bool"):
        return convert(lift(value, "int32" if value.is_integer else "float32"), dtype)
    return value


def pointwise(formula: Formula, builder: Builder, *args: Any, **kwargs: Any) -> Buffer:
    """Evaluate `formula` on the broadcast arguments, in the result's dtype. Bools count as 0 and 1."""
    dtype = "int32" if builder.dtype == "bool" else compute_dtype(builder.dtype)

    def element(index: Index) -> Value:
        named = {name: element_of(value, index, dtype) for name, value in kwargs.items()}
        return formula(*(element_of(value, index, dtype) for value in args), **named)

    return builder.result(element)


def common_dtype(*values: Any) -> str:
    """PyTorch's promotion, in which a number or a tensor without dimensions decides only the kind."""

    def stand_in(value: Any) -> Any:
        if isinstance(value, Buffer):
            return torch.empty([0] * len(value.shape[:1]), dtype=getattr(torch, value.dtype))
        return (0 if value.is_integer else 0.0) if isinstance(value, sympy.Basic) else value

    return str(torch.result_type(*map(stand_in, values))).removeprefix("torch.")


def _is_exact(number: Any, dtype: str) -> bool:
    return isinstance(number, int | float) and torch.tensor(number, dtype=getattr(torch, dtype)).item() == number


def _rounded_element(x: Buffer, index: Index) -> Expr:
    return Op(f"round_to_{x.dtype}", (x.at(index),), "float32")


def _compare(name: str, builder: Builder, x: Buffer, other: Any) -> Buffer:
    common = common_dtype(x, other)
    dtype = "int32" if common == "bool" else compute_dtype(common)
    if common in HALVES and not isinstance(other, Buffer):
        if name in ("eq", "ne") and builder.is_computed(x) and not _is_exact(other, common):
            # x may have been filled with that very number, and is not rounded until it is stored.
            x = builder.map(x.shape, common, partial(_rounded_element, x))
        # PyTorch compares in the tensor's dtype, in which 0.1 is another number.
        other = Op(f"round_to_{common}", (lift(other, dtype),), dtype)
    return builder.result(lambda index: apply(name, element_of(x, index, dtype), element_of(other, index, dtype)))


def _classify(test: Callable[[Expr], Expr], of_integers: bool, builder: Builder, x: Buffer) -> Buffer:
    return builder.result(lambda at: test(x.at(at)) if x.dtype in FLOATS else of_integers)


rule("isnan")(partial(_classify, f.is_nan, False))
rule("isinf")(partial(_classify, f.is_infinite, False))
rule("isposinf")(partial(_classify, lambda x: f.equal(x, math.inf), False))
rule("isneginf")(partial(_classify, lambda x: f.equal(x, -math.inf), False))
rule("isfinite")(partial(_classify, lambda x: abs(x) < math.inf, True))


@rule("signbit")
def sign_bit(builder: Builder, x: Buffer) -> Buffer:
    return builder.result(lambda at: (f.bits(x.at(at)) if x.dtype in FLOATS else convert(x.at(at), "int64")) < 0)


def _logical(name: str, builder: Builder, *args: Any) -> Buffer:
    return builder.result(lambda index: apply(name, *(element_of(value, index, "bool") for value in args)))


def _bitwise(name: str, builder: Builder, *args: Any) -> Buffer:
    if builder.dtype == "bool":
        return _logical(name, builder, *args)
    return pointwise(partial(apply, name), builder, *args)


for _name in COMPARISONS:
    rule(_name)(partial(_compare, _name))
for _name in ("and", "or", "xor", "not"):
    rule(f"logical_{_name}")(partial(_logical, _name))
    rule(f"bitwise_{_name}", *[f"__{_name}__"] * (_name != "not"))(partial(_bitwise, _name))


@rule("where")
def where(builder: Builder, condition: Buffer, chosen: Any = None, otherwise: Any = None) -> Any:
    if chosen is None:
        return RULES["nonzero_numpy"](builder, condition)
    dtype = compute_dtype(builder.dtype)
    return builder.result(
        lambda at: select(
            element_of(condition, at, "bool"), element_of(chosen, at, dtype), element_of(otherwise, at, dtype), dtype
        )
    )


@rule("masked_fill")
def masked_fill(builder: Builder, x: Buffer, mask: Buffer, value: Any) -> Buffer:
    return where(builder, mask, value, x)
