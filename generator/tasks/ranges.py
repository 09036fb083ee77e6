"""Tensors as a cann-bench case gives them: a shape, a dtype and a range that may name NaN or infinity."""

import math
from dataclasses import dataclass, field
from typing import Any

import msgspec
import torch

from generator.tasks.case_file import Shape, dtype_named
from generator.tasks.recipes import Recipe, Tape

INFINITE_SHARE = 20  # one element in this many, at each end


@dataclass(frozen=True, eq=False)
class WithSpecials(Recipe):
    """About half the elements are NaN, or else the first are -inf and the last +inf, at whatever size."""

    nan: bool = field(kw_only=True)

    def draw(self, seed: int, extents: tuple[int, int] | None = None) -> torch.Tensor:
        values = super().draw(seed, extents)
        if self.nan:
            return values.masked_fill_(torch.rand(self.shape) < 0.5, math.nan)
        flat, count = values.view(-1), max(1, values.numel() // INFINITE_SHARE)
        flat[:count], flat[-count:] = -math.inf, math.inf
        return values


def tensor_of(shape: Any, dtype: Any, bounds: Any, tape: Tape) -> Any:
    """A recipe, None for an absent input, or a list of recipes for a list of shapes."""
    if shape is None or shape == [None]:
        return None
    if isinstance(shape, list) and shape and isinstance(shape[0], list):
        return [tensor_of(*each, tape) for each in one_each(shape, dtype, bounds)]
    return _recipe(tuple(msgspec.convert(shape, Shape)), dtype_named(dtype), bounds, tape)


def one_each(shapes: list[Any], dtypes: Any, ranges: Any) -> list[tuple[Any, Any, Any]]:
    """One dtype or range serves every shape, and a short list goes on with its last entry."""
    is_nested = isinstance(ranges, list) and any(each is None or isinstance(each, list) for each in ranges)
    dtypes, ranges = dtypes if isinstance(dtypes, list) and dtypes else [dtypes], ranges if is_nested else [ranges]
    return [(shape, dtypes[: at + 1][-1], ranges[: at + 1][-1]) for at, shape in enumerate(shapes)]


def _recipe(shape: tuple[int, ...], dtype: torch.dtype, bounds: Any, tape: Tape) -> Recipe:
    is_float = dtype.is_floating_point or dtype.is_complex
    low, high = _bounds(bounds) or (0, 1 if is_float else 100)
    special = not (math.isfinite(low) and math.isfinite(high))
    if special and not is_float:
        raise ValueError(f"the range {bounds} is not one of {dtype}")
    with tape.recording():
        if is_float:
            recorded = _floats(shape, dtype, *((-1, 1) if special else (low, high)))
        else:
            recorded = _integers(shape, dtype, int(low), int(high))
    if special:
        return WithSpecials(tape, recorded, shape, nan=math.isnan(low) or math.isnan(high))
    return Recipe(tape, recorded, shape, any_index=bounds is None)


def _bounds(bounds: Any) -> tuple[float, float] | None:
    ends = [] if bounds is None else bounds if isinstance(bounds, list) else [bounds]
    if len(ends) > 2 or not all(isinstance(end, int | float | str) for end in ends):
        raise ValueError("a range must be [low, high]")
    if not (numbers := [float(end) if isinstance(end, str) else end for end in ends]):
        return None
    if numbers[0] > numbers[-1]:
        raise ValueError(f"the range {bounds} starts above its end")
    return numbers[0], numbers[-1]


def _floats(shape: tuple[int, ...], dtype: torch.dtype, low: float, high: float) -> torch.Tensor:
    """Drawn wider and rounded: a draw in 16 bits would give no small values."""
    limits = torch.finfo(dtype)
    low, high = (min(max(end, limits.min), limits.max) for end in (low, high))
    fits = limits.bits <= 32 and high - low < torch.finfo(torch.float32).max
    return torch.empty(shape, dtype=torch.float32 if fits else torch.float64).uniform_(low, high).to(dtype)


def _integers(shape: tuple[int, ...], dtype: torch.dtype, low: int, high: int) -> torch.Tensor:
    if dtype is torch.bool:
        low, high = (min(max(end, 0), 1) for end in (low, high))
    elif low < torch.iinfo(dtype).min or high > torch.iinfo(dtype).max:
        raise ValueError(f"the range [{low}, {high}] does not fit {dtype}")
    return torch.randint(low, min(high + 1, torch.iinfo(torch.int64).max), shape, dtype=dtype)
