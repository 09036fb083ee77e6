"""Rules for layer, RMS, group, instance and batch norm."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import sympy
from torch.utils._sympy.functions import FloorDiv

from generator.compiler.indices import ONE, ZERO, Digit, Index, Size
from generator.compiler.ir import Buffer, Expr, Value, lift, select, setting
from generator.compiler.lowering import functions as f
from generator.compiler.lowering.builder import Builder, rule
from generator.compiler.lowering.reductions import mean_of, square
from generator.contract import FailureError

FLOAT32_EPSILON, FLOAT64_EPSILON = 2.0**-23, 2.0**-52
Element = Callable[[Index], Expr]


def _statistics(builder: Builder, x: Buffer, dims: Sequence[int], eps: Value) -> tuple[Element, Element]:
    """The mean, and the scale to unit variance. Two passes do not cancel, as E[x^2] - E[x]^2 does."""
    mean = mean_of(builder, x, dims, x.at)
    variance = mean_of(builder, x, dims, lambda at: square(x.at(at) - mean(at)))
    return mean, lambda index: _scale(variance(index), eps)


def _scale(variance: Expr, eps: Value) -> Expr:
    return 1 / f.sqrt(variance + setting("eps", eps, "float32"))


def _affine(value: Expr, weight: Buffer | None, bias: Buffer | None, index: Index) -> Expr:
    value = value * weight.at(index) if weight else value
    return value + bias.at(index) if bias else value


def _by_coefficients(
    x: Expr, mean: Expr, scale: Expr, weight: Buffer | None, bias: Buffer | None, channel: Index
) -> Expr:
    """PyTorch folds the mean into the bias. That cancels, so it is done here only where it decides about a NaN."""
    if not weight:
        return _affine((x - mean) * scale, None, bias, channel)
    scale, shift = scale * weight.at(channel), bias.at(channel) if bias else lift(0, "float32")
    is_finite = abs(scale) < math.inf
    return (x - select(is_finite, mean, 0)) * scale + select(is_finite, shift, shift - scale * mean)


def _last_dims(x: Buffer, shape: Sequence[Size]) -> list[int]:
    return list(range(len(x.shape)))[-len(shape) :]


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
    mean, scale = _statistics(builder, x, _last_dims(x, normalized_shape), eps)
    return builder.result(lambda at: _affine((x.at(at) - mean(at)) * scale(at), weight, bias, at))


@rule("native_layer_norm")
def layer_norm_with_statistics(
    builder: Builder, x: Buffer, normalized_shape: Sequence[Size], weight: Any, bias: Any, eps: Value
) -> list[Buffer | FailureError]:
    mean, scale = _statistics(builder, x, _last_dims(x, normalized_shape), eps)
    result = builder.result(lambda at: _affine((x.at(at) - mean(at)) * scale(at), weight, bias, at))
    if x.dtype != "float32":
        return [result, *[builder.refuse(f"for the statistics of {x.dtype}, whose dtype depends on the device")] * 2]
    return [result, *(builder.map(builder.shapes[1], "float32", each) for each in (mean, scale))]


@rule("rms_norm")
def rms_norm(
    builder: Builder,
    x: Buffer,
    normalized_shape: Sequence[Size],
    weight: Buffer | None = None,
    eps: Value | None = None,
) -> Buffer:
    power = mean_of(builder, x, _last_dims(x, normalized_shape), lambda at: square(x.at(at)))
    if eps is None:
        eps = FLOAT64_EPSILON if builder.in_float64 else FLOAT32_EPSILON
    return builder.result(lambda at: _affine(x.at(at) * _scale(power(at), eps), weight, None, at))


@rule("group_norm")
def group_norm(
    builder: Builder,
    x: Buffer,
    num_groups: Any,
    weight: Buffer | None = None,
    bias: Buffer | None = None,
    eps: Value = 1e-5,
    cudnn_enabled: bool = True,
) -> Buffer:
    """A layer norm of x seen as [batch, group, member, ...], whose weight and bias go by group and member."""
    (batch, channels, *space), groups = x.shape, sympy.sympify(num_groups)
    members = FloorDiv(channels, groups)
    builder.conditions.append(sympy.Eq(groups * members, channels))

    def channel(index: Index) -> Size:
        return index[1] * members + index[2]

    shape = (batch, groups, members, *space)
    grouped = builder.map(shape, x.dtype, lambda at: x.at((at[0], channel(at), *at[3:])), keeps_order=True)
    mean, scale = _statistics(builder, grouped, range(2, len(shape)), eps)
    result = builder.map(
        shape,
        builder.dtype,
        lambda at: _by_coefficients(grouped.at(at), mean(at), scale(at), weight, bias, (channel(at),)),
    )

    def ungrouped(index: Index) -> Expr:
        digits = Digit(index[1], members, groups, channels), Digit(index[1], ONE, members, channels)
        return result.at((index[0], *((ZERO, index[1]) if groups == 1 else digits), *index[2:]))

    return builder.map(builder.shape, builder.dtype, ungrouped, keeps_order=True)


def _by_channel(
    builder: Builder, x: Buffer, affine: Sequence[Any], running: Sequence[Any], dims: Sequence[int] | None, eps: Value
) -> Buffer:
    """With x's own statistics over `dims`, or else with the running ones."""
    (weight, bias), (mean, variance) = affine, running

    if dims is not None and mean is not None:
        raise builder.refuse("in training mode, where it changes its running statistics; call eval()")
    if dims is None:
        centre, scale = (lambda at: mean.at(at[1:2])), (lambda at: _scale(variance.at(at[1:2]), eps))
    else:
        centre, scale = _statistics(builder, x, dims, eps)
    return builder.result(lambda at: _by_coefficients(x.at(at), centre(at), scale(at), weight, bias, at[1:2]))


@rule("batch_norm")
def batch_norm(
    builder: Builder,
    x: Buffer,
    weight: Buffer | None,
    bias: Buffer | None,
    running_mean: Buffer | None,
    running_var: Buffer | None,
    training: bool,
    momentum: Value,
    eps: Value,
    cudnn_enabled: bool = True,
) -> Buffer:
    dims = [0, *range(2, len(x.shape))] if training else None
    return _by_channel(builder, x, (weight, bias), (running_mean, running_var), dims, eps)


@rule("instance_norm")
def instance_norm(
    builder: Builder,
    x: Buffer,
    weight: Buffer | None,
    bias: Buffer | None,
    running_mean: Buffer | None,
    running_var: Buffer | None,
    use_input_stats: bool,
    momentum: Value,
    eps: Value,
    cudnn_enabled: bool = True,
) -> Buffer:
    dims = range(2, len(x.shape)) if use_input_stats else None
    return _by_channel(builder, x, (weight, bias), (running_mean, running_var), dims, eps)


# PyTorch turns a batch norm into one of these two whenever it decomposes any other operator of the graph.
@rule("_native_batch_norm_legit_no_training")
def batch_norm_in_eval(builder: Builder, x: Buffer, *args: Any) -> list[Buffer | FailureError]:
    weight, bias, mean, variance, _momentum, eps = args
    result = _by_channel(builder, x, (weight, bias), (mean, variance), None, eps)
    return [result, *[builder.refuse("when its saved statistics are used")] * 2]


@rule("_native_batch_norm_legit")
def batch_norm_untracked(
    builder: Builder, x: Buffer, weight: Any, bias: Any, training: bool, momentum: Value, eps: Value
) -> list[Buffer | FailureError]:
    result = batch_norm(builder, x, weight, bias, None, None, training, momentum, eps)
    return [result, *[builder.refuse("when its saved statistics are used")] * 2]
