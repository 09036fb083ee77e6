"""The shapes of one convolution: its groups, its channels and how its window slides along each axis."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import sympy
from torch.utils._sympy.functions import FloorDiv

from generator.compiler.indices import ZERO, Index, Size
from generator.compiler.ir import Buffer, Expr
from generator.compiler.lowering.builder import Builder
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
    """From `x` to a result of `shape`, with weights of `weight_shape`. Both may lack their batch axis."""

    def __init__(
        self, builder: Builder, x: Buffer, weight_shape: Index, shape: Index, options: Options, transposed: bool
    ) -> None:
        self.builder, self.x, self.shape, self.options, self.transposed = builder, x, shape, options, transposed
        self.rank, self.weight_shape = len(weight_shape) - 2, weight_shape
        self.batch, self.lengths = shape[: -self.rank - 1], shape[-self.rank :]
        self.groups = sympy.sympify(options.groups)
        split, whole = self._per_group(weight_shape[0]), weight_shape[1]
        self.inputs, self.outputs = (split, whole) if transposed else (whole, split)  # channels, in each group
        # Tracing does not always check these, and a kernel would read past its tensors.
        builder.conditions += [
            sympy.Eq(x.shape[-self.rank - 1], self.groups * self.inputs),
            sympy.Eq(weight_shape[0], self.groups * split),
            *(length > 0 for length in self.lengths),
        ]

    def _per_group(self, channels: Size) -> Size:
        share = FloorDiv(channels, self.groups)
        is_single = self.groups != 1 and self.builder.hint(share) == 1
        return sympy.Integer(self.builder.constant(share)) if is_single else share

    def slides(self, packed: bool = True) -> list[Slide]:
        slides = []
        for dim, taps in enumerate(self.weight_shape[2:]):
            stride, dilation, *padding = self.options.along(dim, taps)
            kind = Slide
            if self.transposed:
                stride, dilation = (sympy.Integer(self.builder.constant(each)) for each in (stride, dilation))
                # A matrix's rows all take the same taps, so along them the zeros cannot be skipped.
                kind = Spread if stride == 1 or (packed and dim == self.rank - 1) else Phased
            sizes = self.x.shape[dim - self.rank], self.lengths[dim]
            slides.append(kind(AXIS_NAMES[dim - self.rank], *sizes, taps, stride, dilation, *padding))
        return slides

    def lengths_agree(self) -> list[sympy.Basic]:
        """Whether the result is as long as a convolution that is not transposed makes it."""
        return [
            sympy.Eq(each.length, FloorDiv(each.packed_size - (each.taps - 1) * each.dilation - 1, each.stride) + 1)
            for each in self.slides()
        ]

    def unbatched(self, index: Index) -> tuple[Index, Index]:
        """The batch's index, if there is a batch, and the rest."""
        return index[: len(self.batch)], index[len(self.batch) :]

    def weight_at(self, weight: Buffer, group: Size, output: Size, channel: Size, taps: Sequence[Place]) -> Expr:
        if self.transposed:
            return weight.pick([group * self.inputs + channel, output, *taps])
        return weight.pick([group * self.outputs + output, channel, *taps])
