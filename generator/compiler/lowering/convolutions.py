"""Rules for convolutions and their gradients."""

from collections.abc import Sequence
from typing import Any

import sympy

from generator.compiler.indices import Index
from generator.compiler.ir import Buffer, Expr
from generator.compiler.lowering.builder import Builder, rule
from generator.compiler.lowering.convolution_geometry import Convolution, Options
from generator.compiler.lowering.convolving import convolve, weight_gradient


@rule("conv1d", "conv2d", "conv3d")
def plain(
    builder: Builder,
    x: Buffer,
    weight: Buffer,
    bias: Buffer | None = None,
    stride: Sequence[Any] = (1,),
    padding: Sequence[Any] | str = (0,),
    dilation: Sequence[Any] = (1,),
    groups: Any = 1,
) -> Buffer:
    return convolution(builder, x, weight, bias, stride, padding, dilation, False, (0,), groups)


@rule("conv_transpose1d", "conv_transpose2d", "conv_transpose3d")
def transposed(
    builder: Builder,
    x: Buffer,
    weight: Buffer,
    bias: Buffer | None = None,
    stride: Sequence[Any] = (1,),
    padding: Sequence[Any] = (0,),
    output_padding: Sequence[Any] = (0,),
    groups: Any = 1,
    dilation: Sequence[Any] = (1,),
) -> Buffer:
    return convolution(builder, x, weight, bias, stride, padding, dilation, True, output_padding, groups)


@rule("convolution")
def convolution(
    builder: Builder,
    x: Buffer,
    weight: Buffer,
    bias: Buffer | None,
    stride: Sequence[Any],
    padding: Sequence[Any] | str,
    dilation: Sequence[Any],
    is_transposed: bool,
    _output_padding: Sequence[Any],  # the result's shape already holds it
    groups: Any,
) -> Buffer:
    if weight.dtype != x.dtype:
        raise builder.refuse(f"with {x.dtype} inputs and {weight.dtype} weights")
    if bias:
        builder.conditions.append(sympy.Eq(bias.shape[0], builder.shape[1 - len(weight.shape)]))
    options = Options(stride, padding, dilation, groups)
    return convolve(Convolution(builder, x, weight.shape, builder.shape, options, is_transposed), weight, bias)


@rule("convolution_backward")
def gradients(
    builder: Builder,
    gradient: Buffer,
    x: Buffer,
    weight: Buffer,
    _bias_sizes: Any,
    stride: Sequence[Any],
    padding: Sequence[Any],
    dilation: Sequence[Any],
    is_transposed: bool,
    _output_padding: Sequence[Any],
    groups: Any,
    wanted: Sequence[bool],
) -> list[Buffer | None]:
    """Of the input, the weight and the bias. Each kind of convolution carries the other's gradient back."""
    options = Options(stride, padding, dilation, groups)
    backward = Convolution(builder, gradient, weight.shape, x.shape, options, not is_transposed)
    source, result = (gradient, x) if is_transposed else (x, gradient)
    forward = Convolution(builder, source, weight.shape, result.shape, options, False)

    builder.conditions += [sympy.Eq(gradient.shape[0], x.shape[0]), *forward.lengths_agree()]

    def summed(index: Index) -> Expr:
        extents = gradient.shape[:1] + gradient.shape[2:]
        return builder.combine("add", extents, lambda at: gradient.at([at[0], *index, *at[1:]]))

    return [
        convolve(backward, weight) if wanted[0] else None,
        weight_gradient(forward, result) if wanted[1] else None,
        builder.map(gradient.shape[1:2], gradient.dtype, summed) if wanted[2] else None,
    ]
