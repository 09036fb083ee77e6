"""Rules for pooling. A window is clipped to the input before it is walked, so padding costs no test."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any

from generator.compiler.indices import Index
from generator.compiler.ir import FLOATS, Buffer, Expr, Value, apply, convert, integer, select, setting
from generator.compiler.lowering.builder import RULES, Builder, rule

AXIS_NAMES = ("depth", "height", "width")


@dataclass(frozen=True)
class Span:
    """Where one output's window lies along one axis of the input."""

    start: Expr
    count: Expr
    step: Expr | None = None
    padded: Expr | None = None  # the count with the padding

    def at(self, tap: Value) -> Expr:
        return self.start + (integer(tap) * self.step if self.step else tap)


@dataclass(frozen=True)
class _Sliding:
    """A window's geometry along one axis. It is passed at run time, so all geometries share a kernel."""

    size: Expr
    kernel: Expr
    stride: Expr
    padding: Expr
    dilation: Expr | None = None

    def __call__(self, at: Expr) -> Span:
        first = at * self.stride - self.padding
        start, room = apply("max", first, 0), self.size - first
        if self.dilation is None:
            padded = apply("min", self.kernel, room + self.padding)
            return Span(start, apply("min", first + self.kernel, self.size) - start, padded=padded)
        skipped = _ceil_div(start - first, self.dilation)
        count = apply("min", self.kernel, _ceil_div(room, self.dilation)) - skipped
        return Span(first + skipped * self.dilation, count, self.dilation)


@dataclass(frozen=True)
class _Adaptive:
    size: Expr
    outputs: Expr

    def __call__(self, at: Expr) -> Span:
        start = apply("floordiv", at * self.size, self.outputs)
        return Span(start, _ceil_div((at + 1) * self.size, self.outputs) - start)


Geometry = Sequence[_Sliding | _Adaptive]


def _ceil_div(total: Expr, size: Expr) -> Expr:
    return apply("floordiv", total + size - 1, size)


def per_axis(value: Any, rank: int) -> list[Any]:
    """ATen takes one number for all axes, alone or in a list."""
    values = list(value) if isinstance(value, list | tuple) else [value]
    return values * rank if len(values) == 1 else values


def settings(stem: str, value: Any, rank: int) -> list[Expr]:
    return [setting(f"{stem}_{name}", at) for name, at in zip(AXIS_NAMES[-rank:], per_axis(value, rank), strict=True)]


def require_pixels(builder: Builder, x: Buffer, rank: int) -> None:
    """PyTorch rejects an image without pixels only when it has data, so tracing lets one through."""
    if 0 in x.shape[-rank:]:
        raise builder.refuse("on an image without pixels")


def _sliding(x: Buffer, rank: int, kernel: Any, stride: Any, padding: Any, dilation: Any = None) -> Geometry:
    given = {"in": x.shape[-rank:], "kernel": kernel, "stride": stride or kernel, "pad": padding, "dilation": dilation}
    return list(map(_Sliding, *(settings(stem, value, rank) for stem, value in given.items() if value is not None)))


def _adaptive(builder: Builder, x: Buffer, rank: int) -> Geometry:
    return list(map(_Adaptive, settings("in", x.shape[-rank:], rank), settings("out", builder.shape[-rank:], rank)))


class _Neighbours:
    """The window of the output at `index`."""

    def __init__(self, builder: Builder, x: Buffer, geometry: Geometry, index: Index) -> None:
        self.builder, self.x, self.geometry, self.batch = builder, x, geometry, index[: -len(geometry)]
        self.spans = [axis(integer(at)) for axis, at in zip(geometry, index[len(self.batch) :], strict=True)]
        self.counts = [span.count for span in self.spans]

    def value(self, taps: Index) -> Expr:
        return self.x.pick([*self.batch, *map(Span.at, self.spans, taps)])

    def combined(self, name: str) -> Expr:
        return self.builder.window(name, self.counts, self.value)

    def place_of(self, peak: Expr) -> Expr:
        """As in PyTorch, the last NaN wins, or else the first maximum. One key orders both."""

        def key(taps: Index) -> Expr:
            value, place = self.value(taps), self._flat(list(map(Span.at, self.spans, taps)))
            tied = select(apply("eq", value, peak), -place, none, "int64")
            return select(apply("ne", value, value), place + 1, tied, "int64") if self.x.dtype in FLOATS else tied

        none = -(2**62)
        best, first = self.builder.window("max", self.counts, key), self._flat([span.start for span in self.spans])
        return select(best > 0, best - 1, select(best > none, -best, first, "int64"), "int64")

    def _flat(self, positions: Sequence[Expr]) -> Expr:
        later = zip(self.geometry[1:], positions[1:], strict=True)
        return reduce(lambda flat, pair: flat * pair[0].size + pair[1], later, positions[0])


def _maxima(builder: Builder, x: Buffer, geometry: Geometry) -> list[Buffer]:
    require_pixels(builder, x, len(geometry))
    around = partial(_Neighbours, builder, x, geometry)
    peaks = builder.result(lambda at: around(at).combined("max"))
    return [peaks, builder.map(builder.shape, "int64", lambda at: around(at).place_of(peaks.at(at)))]


def _averages(builder: Builder, x: Buffer, geometry: Geometry, padded: bool = False, divisor: Any = None) -> Buffer:
    if x.dtype not in FLOATS:
        raise builder.refuse(f"on {x.dtype} tensors")
    require_pixels(builder, x, len(geometry))

    def element(index: Index) -> Expr:
        window = _Neighbours(builder, x, geometry, index)
        counts: list[Any] = [span.padded for span in window.spans] if padded else window.counts
        count = math.prod(counts[1:], start=counts[0]) if divisor is None else setting("divisor", divisor)
        return window.combined("add") / convert(count, "float32")

    return builder.result(element)


def max_pool_with_indices(
    rank: int,
    builder: Builder,
    x: Buffer,
    kernel_size: Any,
    stride: Any = (),
    padding: Any = 0,
    dilation: Any = 1,
    ceil_mode: bool = False,  # only the result's shape depends on it
) -> list[Buffer]:
    return _maxima(builder, x, _sliding(x, rank, kernel_size, stride, padding, dilation))


def max_pool(rank: int, builder: Builder, x: Buffer, *args: Any, **options: Any) -> Buffer:
    return max_pool_with_indices(rank, builder, x, *args, **options)[0]


def avg_pool(
    rank: int,
    builder: Builder,
    x: Buffer,
    kernel_size: Any,
    stride: Any = (),
    padding: Any = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: Any = None,
) -> Buffer:
    return _averages(builder, x, _sliding(x, rank, kernel_size, stride, padding), count_include_pad, divisor_override)


def _is_global(builder: Builder, rank: int) -> bool:
    """One window over everything is an ordinary reduction, which many lanes share."""
    return all(size == 1 for size in builder.shape[-rank:])


def adaptive_avg_pool(rank: int, builder: Builder, x: Buffer, _output_size: Any) -> Any:
    require_pixels(builder, x, rank)
    if _is_global(builder, rank):
        return RULES["mean"](builder, x, list(range(-rank, 0)), True)
    return _averages(builder, x, _adaptive(builder, x, rank))


def adaptive_max_pool(rank: int, builder: Builder, x: Buffer, _output_size: Any) -> list[Buffer]:
    peaks, places = _maxima(builder, x, _adaptive(builder, x, rank))
    return [RULES["amax"](builder, x, list(range(-rank, 0)), True) if _is_global(builder, rank) else peaks, places]


for _rank in (1, 2, 3):
    rule(f"max_pool{_rank}d")(partial(max_pool, _rank))
    rule(f"max_pool{_rank}d_with_indices")(partial(max_pool_with_indices, _rank))
    rule(f"avg_pool{_rank}d")(partial(avg_pool, _rank))
    rule(f"adaptive_avg_pool{_rank}d")(partial(adaptive_avg_pool, _rank))
    rule(f"adaptive_max_pool{_rank}d")(partial(adaptive_max_pool, _rank))
for _rank in (2, 3):
    rule(f"_adaptive_avg_pool{_rank}d")(partial(adaptive_avg_pool, _rank))
