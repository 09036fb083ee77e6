"""Rules for reductions, and for the softmaxes and norms that are built from them."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import sympy
from torch.utils._sympy.functions import Max

from generator.compiler.ir import ZERO, Buffer, Expr, Index, Size, Value, apply, product, select
from generator.compiler.lowering import functions as f
from generator.compiler.lowering.builder import RULES, Builder, rule

FLOAT32_EPSILON = 2.0**-23


def _dims(builder: Builder, x: Buffer, dim: Any) -> list[int]:
    """ATen's spellings of the reduced dims: none or an empty list means all."""
    if dim is None or dim == [] or not x.shape:
        return list(range(len(x.shape)))
    return sorted(builder.dim(each, len(x.shape)) for each in (dim if isinstance(dim, list) else [dim]))


def _count(x: Buffer, dims: Sequence[int]) -> Size:
    return product(x.shape[dim] for dim in dims)


def _finish(builder: Builder, x: Buffer, dims: Sequence[int], element: Callable[[Index], Value]) -> Buffer:
    """The result, from an `element` that is indexed as though the reduced dims had been kept."""

    def kept(index: Index) -> Index:
        rest = iter(index)
        return tuple(ZERO if dim in dims else next(rest) for dim in range(len(x.shape)))

    return builder.result(lambda index: element(index if len(index) == len(x.shape) else kept(index)))


def _mean(
    builder: Builder, x: Buffer, dims: Sequence[int], element: Callable[[Index], Expr]
) -> Callable[[Index], Expr]:
    total = builder.reduce("add", x.shape, dims, element)
    return lambda index: total.at(index) / _count(x, dims)


def _square(value: Expr) -> Expr:
    return value * value


@rule("sum")
def sum_(builder: Builder, x: Buffer, dim: Any = None, keepdim: bool = False, dtype: Any = None) -> Buffer:
    dims = _dims(builder, x, dim)
    return _finish(builder, x, dims, builder.reduce("add", x.shape, dims, x.at).at)


@rule("mean")
def mean(builder: Builder, x: Buffer, dim: Any = None, keepdim: bool = False, dtype: Any = None) -> Buffer:
    dims = _dims(builder, x, dim)
    return _finish(builder, x, dims, _mean(builder, x, dims, x.at))


def _extreme(name: str, builder: Builder, x: Buffer, dim: Any = None, keepdim: bool = False) -> Buffer:
    if x.dtype == "bool":
        raise builder.refuse("on bool tensors")
    dims = _dims(builder, x, dim)
    builder.conditions += [x.shape[dim] > 0 for dim in dims]
    return _finish(builder, x, dims, builder.reduce(name, x.shape, dims, x.at).at)


def _extreme_overloads(name: str, builder: Builder, x: Buffer, dim: Any = None, keepdim: bool = False) -> Any:
    """`torch.max` is three operators: of two tensors, of everything, and along a dim with its indices."""
    if isinstance(dim, Buffer):
        return RULES[f"{name}imum"](builder, x, dim)
    values = _extreme(name, builder, x, dim)
    return values if dim is None else [values, builder.refuse("when its indices are used")]


for _name in ("max", "min"):
    rule(f"a{_name}")(partial(_extreme, _name))
    rule(_name)(partial(_extreme_overloads, _name))


def _spread(
    root: bool, builder: Builder, x: Buffer, *args: Any, correction: Any = None, keepdim: bool = False
) -> list[Buffer]:
    """Variance and mean. Two passes do not cancel, as E[x^2] - E[x]^2 does."""
    dim = args[0] if args and not isinstance(args[0], bool) else None
    unbiased = next((arg for arg in args if isinstance(arg, bool)), True)
    dims = _dims(builder, x, dim)
    centre = _mean(builder, x, dims, x.at)
    squares = builder.reduce("add", x.shape, dims, lambda at: _square(x.at(at) - centre(at)))
    freedom = Max(_count(x, dims) - sympy.sympify(int(unbiased) if correction is None else correction), 0)

    def spread(index: Index) -> Expr:
        return f.sqrt(squares.at(index) / freedom) if root else squares.at(index) / freedom

    return [_finish(builder, x, dims, spread), _finish(builder, x, dims, centre)]


def _spread_alone(root: bool, builder: Builder, x: Buffer, *args: Any, **options: Any) -> Buffer:
    return _spread(root, builder, x, *args, **options)[0]


for _name, _root in (("var", False), ("std", True)):
    rule(_name)(partial(_spread_alone, _root))
    rule(f"{_name}_mean")(partial(_spread, _root))


@rule("linalg_vector_norm")
def vector_norm(
    builder: Builder, x: Buffer, ord: Any = 2, dim: Any = None, keepdim: bool = False, dtype: Any = None
) -> Buffer:
    order, dims = builder.constant(ord), _dims(builder, x, dim)
    if order == 2:
        squares = builder.reduce("add", x.shape, dims, lambda at: _square(x.at(at)))
        return _finish(builder, x, dims, lambda at: f.sqrt(squares.at(at)))
    if order not in (1, math.inf):
        raise builder.refuse(f"of order {order}")
    total = builder.reduce("add" if order == 1 else "max", x.shape, dims, lambda at: abs(x.at(at)))
    return _finish(builder, x, dims, total.at)


def _shifted(builder: Builder, x: Buffer, dim: Any) -> tuple[Callable[[Index], Expr], Buffer]:
    """x less its maximum, and the sum of that difference's exponentials."""
    dims = _dims(builder, x, dim)
    peak = builder.reduce("max", x.shape, dims, x.at)

    def shifted(index: Index) -> Expr:
        return x.at(index) - peak.at(index)

    return shifted, builder.reduce("add", x.shape, dims, lambda at: f.exp(shifted(at)))


@rule("softmax", "_softmax")
def softmax(builder: Builder, x: Buffer, dim: Any, _dtype: Any = None) -> Buffer:
    shifted, total = _shifted(builder, x, dim)
    return builder.result(lambda at: f.exp(shifted(at)) * (1 / total.at(at)))


@rule("log_softmax", "_log_softmax")
def log_softmax(builder: Builder, x: Buffer, dim: Any, _dtype: Any = None) -> Buffer:
    shifted, total = _shifted(builder, x, dim)
    return builder.result(lambda at: shifted(at) - f.log(total.at(at)))


@rule("logsumexp")
def logsumexp(builder: Builder, x: Buffer, dim: Any, keepdim: bool = False) -> Buffer:
    dims = _dims(builder, x, dim)
    peak = builder.reduce("max", x.shape, dims, x.at)

    def shift(index: Index) -> Expr:
        # Shifting by an infinite peak would turn the answer into NaN.
        return select(apply("eq", abs(peak.at(index)), math.inf), 0, peak.at(index))

    total = builder.reduce("add", x.shape, dims, lambda at: f.exp(x.at(at) - shift(at)))
    return _finish(builder, x, dims, lambda at: f.log(total.at(at)) + shift(at))


def _normalize(
    builder: Builder, x: Buffer, rank: int, centred: bool, weight: Buffer | None, bias: Buffer | None, eps: Value
) -> Buffer:
    dims = list(range(len(x.shape)))[-rank:]
    centre = _mean(builder, x, dims, x.at) if centred else None

    def deviation(index: Index) -> Expr:
        return x.at(index) - centre(index) if centre else x.at(index)

    variance = _mean(builder, x, dims, lambda at: _square(deviation(at)))

    def element(index: Index) -> Expr:
        value = deviation(index) * (1 / f.sqrt(variance(index) + eps))
        value = value * weight.at(index) if weight else value
        return value + bias.at(index) if bias else value

    return builder.result(element)


@rule("layer_norm")
def layer_norm(
    builder: Builder,
    x: Buffer,
    normalized_shape: Sequence[Size],
    weight: Buffer | None = None,
    bias: Buffer | None = None,
    eps: Value = 1e-5,
    cudnn_enable: bool = True,
) -> Buffer:
    return _normalize(builder, x, len(normalized_shape), True, weight, bias, eps)


@rule("rms_norm")
def rms_norm(
    builder: Builder,
    x: Buffer,
    normalized_shape: Sequence[Size],
    weight: Buffer | None = None,
    eps: Value | None = None,
) -> Buffer:
    return _normalize(builder, x, len(normalized_shape), False, weight, None, FLOAT32_EPSILON if eps is None else eps)
