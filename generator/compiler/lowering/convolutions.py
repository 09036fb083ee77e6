"""Rules for convolutions and their gradients.

With the input and the weights packed channels last, the patches of one output row are a strided matrix. The
convolution is then a contraction of two loads like any other, and no patch is ever stored.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import sympy
from torch.utils._sympy.functions import FloorDiv, PythonMod

from generator.compiler.ir import FLOATS, ONE, ZERO, Buffer, Digit, Expr, Index, Reduce, Size, same
from generator.compiler.lowering.builder import Builder, rule
from generator.compiler.lowering.pooling import AXIS_NAMES
from generator.compiler.lowering.slides import Phased, Place, Slide, Spread


@dataclass(frozen=True)
class Options:
    """PyTorch's arguments. A list of one number stands for every axis."""

    stride: Sequence[Any]
    padding: Sequence[Any] | str
    dilation: Sequence[Any]
    groups: Any

    def along(self, dim: int, taps: Size) -> tuple[Size, Size, Size, Size]:
        """The stride, the dilation, and the padding before and after."""
        stride, dilation = (sympy.sympify(each[dim % len(each)]) for each in (self.stride, self.dilation))
        if self.padding == "same":
            total = (taps - 1) * dilation
            return stride, dilation, FloorDiv(total, 2), total - FloorDiv(total, 2)
        padding = ZERO if self.padding == "valid" else sympy.sympify(self.padding[dim % len(self.padding)])
        return stride, dilation, padding, padding


class Convolution:
    """From `x` to a result of `shape`, with weights of `weight_shape`. Either tensor may lack its batch axis."""

    def __init__(
        self, builder: Builder, x: Buffer, weight_shape: Index, shape: Index, options: Options, transposed: bool
    ) -> None:
        self.builder, self.x, self.shape, self.options, self.transposed = builder, x, shape, options, transposed
        self.rank, self.weight_shape = len(weight_shape) - 2, weight_shape
        self.batch = shape[: -self.rank - 1]
        self.groups = sympy.sympify(options.groups)
        split, whole = self._per_group(weight_shape[0]), weight_shape[1]
        self.inputs, self.outputs = (split, whole) if transposed else (whole, split)  # channels, in each group
        # Tracing does not check these, and a kernel would read past its tensors.
        builder.conditions += [
            sympy.Eq(x.shape[-self.rank - 1], self.groups * self.inputs),
            sympy.Eq(weight_shape[0], self.groups * split),
            *(length > 0 for length in shape[-self.rank :]),
        ]

    def _per_group(self, channels: Size) -> Size:
        share = FloorDiv(channels, self.groups)
        is_single = self.groups != 1 and self.builder.hint(share) == 1
        return sympy.Integer(self.builder.constant(share)) if is_single else share

    def _slides(self, packed: bool) -> list[Slide]:
        slides = []
        for dim, taps in enumerate(self.weight_shape[2:]):
            stride, dilation, *padding = self.options.along(dim, taps)
            kind = Slide
            if self.transposed:
                stride, dilation = (sympy.Integer(self.builder.constant(each)) for each in (stride, dilation))
                # A matrix's rows all take the same taps, so along them the zeros cannot be skipped.
                kind = Spread if stride == 1 or (packed and dim == self.rank - 1) else Phased
            sizes = self.x.shape[dim - self.rank], self.shape[dim - self.rank]
            slides.append(kind(AXIS_NAMES[dim - self.rank], *sizes, taps, stride, dilation, *padding))
        return slides

    def lengths_agree(self) -> list[sympy.Basic]:
        """Whether the result is as long as a convolution that is not transposed makes it."""
        slides = self._slides(packed=True)
        spare = [each.packed_size - (each.taps - 1) * each.dilation - 1 for each in slides]
        return [
            sympy.Eq(each.length, FloorDiv(room, each.stride) + 1) for each, room in zip(slides, spare, strict=True)
        ]

    def apply(self, weight: Buffer, bias: Buffer | None = None) -> Buffer:
        # With one channel a group on either side, there is no matrix to multiply.
        is_thin = self.outputs == 1 or (self.inputs == 1 and self.groups != 1)
        if is_thin and self.x.dtype in FLOATS and self._rows_shift():
            return self._biased(self._shifted(weight), bias)
        if is_thin or self.x.dtype not in FLOATS:
            return self.builder.map(self.shape, self.x.dtype, lambda index: self._direct(weight, bias, index))
        return self._biased(self._contracted(weight), bias)

    def _biased(self, total: Buffer, bias: Buffer | None) -> Buffer:
        at = len(self.batch)

        def biased(index: Index) -> Expr:
            return total.at(index) + bias.at([index[at] * self.outputs + index[at + 1]]) if bias else total.at(index)

        return self._ungrouped(self.builder.map(total.shape, self.x.dtype, biased), at, self.shape)

    def _weight(self, weight: Buffer, group: Size, output: Size, channel: Size, taps: Sequence[Place]) -> Expr:
        if self.transposed:
            return weight.pick([group * self.inputs + channel, output, *taps])
        return weight.pick([group * self.outputs + output, channel, *taps])

    def _direct(self, weight: Buffer, bias: Buffer | None, index: Index) -> Expr:
        batch, (output, *position) = index[: len(self.batch)], index[len(self.batch) :]
        group, member = (
            (output, ZERO) if self.outputs == 1 else (f(output, self.outputs) for f in (FloorDiv, PythonMod))
        )
        slides = self._slides(packed=False)

        def term(at: Index) -> Expr:
            places, taps = zip(*(each.read(*pair) for each, *pair in zip(slides, position, at[1:], strict=True)))
            value = self.x.pick_or([*batch, group * self.inputs + at[0], *places], 0)
            return value * self._weight(weight, group, member, at[0], taps)

        total = self.builder.window("add", [self.inputs, *(each.steps for each in slides)], term)
        return total + bias.at([output]) if bias else total

    def _rows_shift(self) -> bool:
        """Whether each tap of a depthwise convolution reads a run of an input row, long enough to fill registers."""
        is_depthwise = self.inputs == self.outputs == 1 and not self.transposed
        return is_depthwise and self._slides(packed=True)[-1].stride == 1 and self.builder.hint(self.shape[-1]) > 64

    def _shifted(self, weight: Buffer) -> Buffer:
        """Like `_contracted`, for one channel a group. Packing then only pads."""
        slides = self._slides(packed=True)
        x = self._packed_input(slides)

        def element(index: Index) -> Expr:
            batch, (group, _, *position) = index[: len(self.batch)], index[len(self.batch) :]

            def term(taps: Index) -> Expr:
                places = (each.read_packed(*pair)[0] for each, *pair in zip(slides, position, taps, strict=True))
                return x.pick([*batch, group, *places, ZERO]) * weight.at([group, ZERO, *taps])

            total = self.builder.combine("add", weight.shape[2:], term)
            return replace(total, sliding=True) if isinstance(total, Reduce) else total

        return self.builder.map((*self.batch, self.groups, ONE, *self.shape[-self.rank :]), "float32", element)

    def _packed_input(self, slides: Sequence[Slide]) -> Buffer:
        """[batch, group, positions, channel], with its padding."""

        def element(index: Index) -> Expr:
            batch, (group, *position, channel) = index[: len(self.batch)], index[len(self.batch) :]
            places = (each.source(at) for each, at in zip(slides, position, strict=True))
            return self.x.pick_or([*batch, group * self.inputs + channel, *places], 0)

        shape = (*self.batch, self.groups, *(each.packed_size for each in slides), self.inputs)
        return self._step("pack_input", shape, element)

    def _packed_weight(self, weight: Buffer, slides: Sequence[Slide]) -> Buffer:
        """[group, output, taps, channel]."""

        def element(index: Index) -> Expr:
            group, output, *taps, channel = index
            taps = [each.packed_tap(tap) for each, tap in zip(slides, taps, strict=True)]
            return self._weight(weight, group, output, channel, taps)

        return self._step("pack_weight", (self.groups, self.outputs, *weight.shape[2:], self.inputs), element)

    def _step(self, name: str, shape: Index, element: Callable[[Index], Expr]) -> Buffer:
        with self.builder.named(name):
            return self.builder.map(shape, self.x.dtype, element)

    def _contracted(self, weight: Buffer) -> Buffer:
        """[batch, group, output, positions], in float32."""
        slides = self._slides(packed=True)
        x, weight = self._packed_input(slides), self._packed_weight(weight, slides)

        def element(index: Index) -> Expr:
            batch, (group, output, *position) = index[: len(self.batch)], index[len(self.batch) :]

            def term(at: Index) -> Expr:
                places, taps = zip(*(each.read_packed(*pair) for each, *pair in zip(slides, position, at[:-1])))
                return weight.pick([group, output, *taps, at[-1]]) * x.pick([*batch, group, *places, at[-1]])

            return self.builder.combine("add", (*(each.steps for each in slides), self.inputs), term, contraction=True)

        shape = (*self.batch, self.groups, self.outputs, *self.shape[-self.rank :])
        return self.builder.map(shape, "float32", element)

    def weight_gradient(self, gradient: Buffer) -> Buffer:
        """Of a convolution that is not transposed, given the gradient of its result."""
        slides = self._slides(packed=True)
        x = self._packed_input(slides)

        def element(index: Index) -> Expr:
            group, output, *taps, channel = index

            def term(at: Index) -> Expr:
                batch, position = at[: len(self.batch)], at[len(self.batch) :]
                places = (each.read_packed(*pair)[0] for each, *pair in zip(slides, position, taps, strict=True))
                factor = gradient.at([*batch, group * self.outputs + output, *position])
                return factor * x.pick([*batch, group, *places, channel])

            extents = (*self.batch, *self.shape[-self.rank :])
            return self.builder.combine("add", extents, term, contraction=self.outputs != 1)

        with self.builder.named("weight_gradient"):
            shape = (self.groups, self.outputs, *self.weight_shape[2:], self.inputs)
            packed = self.builder.map(shape, "float32", element)
        shape = (self.groups, self.outputs, *self.weight_shape[1:])
        grouped = self._step("unpack_weight", shape, lambda at: packed.at([*at[:2], *at[3:], at[2]]))
        return self._ungrouped(grouped, 0, self.weight_shape)

    def _ungrouped(self, grouped: Buffer, dim: int, shape: Index) -> Buffer:
        """Joins the groups at `dim` with their output channels."""
        total = self.groups * self.outputs

        def element(index: Index) -> Expr:
            digits = [Digit(index[dim], *each, total) for each in ((self.outputs, self.groups), (ONE, self.outputs))]
            plain = same(total, self.outputs) or same(total, self.groups)
            return grouped.at([*index[:dim], *([index[dim]] * 2 if plain else digits), *index[dim + 1 :]])

        return self.builder.map(shape, grouped.dtype, element, keeps_order=True)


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
    return Convolution(builder, x, weight.shape, builder.shape, options, is_transposed).apply(weight, bias)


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
        backward.apply(weight) if wanted[0] else None,
        forward.weight_gradient(result) if wanted[1] else None,
        builder.map(gradient.shape[1:2], gradient.dtype, summed) if wanted[2] else None,
    ]
