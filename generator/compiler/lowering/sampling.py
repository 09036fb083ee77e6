"""The rule for `grid_sample`, which reads an image at positions that another tensor gives."""

from dataclasses import dataclass
from typing import Any

import sympy

from generator.compiler.ir import Buffer, Expr, Index, Size, apply, convert, integer, select, setting
from generator.compiler.lowering.builder import Builder, rule
from generator.compiler.lowering.interpolation import Taps, blended, cubic_weights
from generator.compiler.lowering.pooling import AXIS_NAMES

_FARTHEST = 2.0**30


@dataclass(frozen=True)
class _Sampled:
    """One axis of the image. `bilinear`, `nearest` and `bicubic` give the taps of a coordinate from -1 to 1."""

    name: str
    size: Size
    padding: str
    aligned: bool

    @property
    def span(self) -> Expr:
        """The pixels between the coordinates -1 and 1."""
        return setting(f"span_{self.name}", self.size - int(self.aligned), "float32")

    @property
    def margin(self) -> Expr:
        """From the coordinate -1 to the first pixel's centre."""
        return setting("margin", 0 if self.aligned else 0.5, "float32")

    def bilinear(self, coordinate: Expr) -> Taps:
        source = self._padded(self._in_pixels(coordinate))
        whole = apply("floor", source)
        return [(integer(whole), whole + 1 - source), (integer(whole) + 1, source - whole)]

    def nearest(self, coordinate: Expr) -> Taps:
        return [(integer(apply("nearbyint", self._padded(self._in_pixels(coordinate)))), None)]

    def bicubic(self, coordinate: Expr) -> Taps:
        source = self._in_pixels(coordinate)
        whole = apply("floor", source)
        return [(integer(self._padded(whole + step)), weight) for step, weight in cubic_weights(source - whole).items()]

    def _in_pixels(self, coordinate: Expr) -> Expr:
        return (coordinate + 1) * self.span * 0.5 - self.margin

    def _padded(self, source: Expr) -> Expr:
        """Always a number that an integer can hold."""
        if self.padding == "zeros":
            return select(abs(source) < _FARTHEST, source, -2)
        source = self._reflected(source) if self.padding == "reflection" else source
        last = convert(setting(f"last_{self.name}", self.size - 1), "float32")
        return select(source > 0, apply("min", source, last), 0)

    def _reflected(self, source: Expr) -> Expr:
        distance, period = abs(source + self.margin), self.span * 2
        phase = distance - apply("floor", distance / period) * period
        return apply("min", phase, period - phase) - self.margin


@rule("grid_sampler", "grid_sampler_2d", "grid_sampler_3d")
def grid_sample(builder: Builder, x: Buffer, grid: Buffer, mode: Any, padding_mode: Any, aligned: bool) -> Buffer:
    taps = (_Sampled.bilinear, _Sampled.nearest, _Sampled.bicubic)[builder.constant(mode)]
    padding, rank = ("zeros", "border", "reflection")[builder.constant(padding_mode)], len(x.shape) - 2
    axes = [_Sampled(name, size, padding, aligned) for name, size in zip(AXIS_NAMES[-rank:], x.shape[2:], strict=True)]

    def element(index: Index) -> Expr:
        # A grid point lists its coordinates from the last axis to the first.
        point = [grid.at([index[0], *index[2:], sympy.Integer(dim)]) for dim in reversed(range(rank))]
        return blended(list(map(taps, axes, point)), lambda positions: x.pick_or([*index[:2], *positions], 0))

    return builder.result(element)
