"""The geometry of a convolution along one axis: which input element and which tap each output position takes."""

import math
from dataclasses import dataclass

from torch.utils._sympy.functions import FloorDiv

from generator.compiler.indices import Size
from generator.compiler.ir import Expr, all_of, apply, integer, select, setting, within

Place = Size | Expr  # an index, or a computed position that may lie outside the tensor


@dataclass(frozen=True)
class Slide:
    """Output `o` takes input `o * stride + tap * dilation - before`. Transposed, inputs and outputs swap roles.

    A packed axis has its zeros written out, so that every output reads it at plain strides.
    """

    name: str
    size: Size
    length: Size  # of the output
    taps: Size
    stride: Size  # a number if transposed, as `dilation` then is
    dilation: Size
    before: Size
    after: Size

    @property
    def steps(self) -> Size:
        """How many taps one output visits."""
        return self.taps

    @property
    def packed_size(self) -> Size:
        return self.before + self.size + self.after

    def source(self, packed: Size) -> Place:
        """The input position that a packed one holds."""
        return packed if self.before == self.after == 0 else integer(packed) - self._passed("padding", self.before)

    def _passed(self, stem: str, value: Size) -> Expr:
        return setting(f"{stem}_{self.name}", value)

    def packed_tap(self, tap: Size) -> Size:
        return tap

    def read_packed(self, output: Size, step: Size) -> tuple[Place, Place]:
        """The packed position and the packed tap of an output's `step`th term."""
        return output * self.stride + step * self.dilation, step

    def read(self, output: Size, step: Size) -> tuple[Place, Place]:
        """The same in the tensors as they are given."""
        first = integer(output) * self._passed("stride", self.stride) - self._passed("padding", self.before)
        return first + integer(step) * self._passed("dilation", self.dilation), step


class Spread(Slide):
    """Transposed: a plain convolution, its taps reversed, of the input with `stride - 1` zeros between elements."""

    @property
    def packed_size(self) -> Size:
        return self.length + (self.taps - 1) * self.dilation

    def source(self, packed: Size) -> Place:
        spread = integer(packed) - self._passed("padding", (self.taps - 1) * self.dilation - self.before)
        if self.stride == 1:
            return spread
        stride = self._passed("stride", self.stride)
        return select(apply("eq", apply("mod", spread, stride), 0), apply("floordiv", spread, stride), -1, "int64")

    def packed_tap(self, tap: Size) -> Size:
        return self.taps - 1 - tap

    def read_packed(self, output: Size, step: Size) -> tuple[Place, Place]:
        return output + step * self.dilation, step

    def read(self, output: Size, step: Size) -> tuple[Place, Place]:
        return self.source(output + step * self.dilation), self.packed_tap(step)


class Phased(Slide):
    """Transposed: each output visits only the taps that can meet an input element, which are `_period` apart.

    Where an output has fewer than others, it reads the one zero that packing puts after the input.
    """

    @property
    def _period(self) -> int:
        return int(self.stride) // math.gcd(int(self.stride), int(self.dilation))

    @property
    def steps(self) -> Size:
        return FloorDiv(self.taps + self._period - 1, self._period)

    @property
    def packed_size(self) -> Size:
        return self.size + 1

    def source(self, packed: Size) -> Place:
        return integer(packed)

    def read_packed(self, output: Size, step: Size) -> tuple[Place, Place]:
        reach, common = integer(output) + self._passed("padding", self.before), int(self.stride) // self._period
        # The first tap solves `tap * dilation = reach`, modulo the stride.
        inverse = pow(int(self.dilation) // common, -1, self._period)
        phase = reach if common == 1 else apply("floordiv", reach, common)
        taps, size = self._passed("taps", self.taps), self._passed("size", self.size)
        tap = apply("mod", _times(phase, inverse), self._period) + integer(step * self._period)
        position = apply("floordiv", reach - _times(tap, self.dilation), self.stride)
        meets = [tap < taps, within(position, 0, size)]
        meets += [apply("eq", apply("mod", reach, common), 0)] * (common > 1)
        return select(all_of(meets), position, size, "int64"), apply("min", tap, taps - 1)

    def read(self, output: Size, step: Size) -> tuple[Place, Place]:
        return self.read_packed(output, step)


def _times(value: Expr, factor: Size | int) -> Expr:
    return value if factor == 1 else value * factor
