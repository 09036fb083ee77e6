"""A tensor whose values were captured from a real model, and new values that are as valid as those."""

import math
from dataclasses import dataclass, field

import torch

from generator.tasks.recipes import Recipe, Tape

# A float keeps at least this much of its magnitude, and so its sign, and stays zero or infinite.
SHRINK = 0.75


@dataclass(frozen=True, eq=False)
class Captured(Recipe):
    values: torch.Tensor = field(kw_only=True)

    @classmethod
    def of(cls, values: torch.Tensor) -> "Captured":
        return cls(Tape(), values.to("meta"), tuple(values.shape), values=values)

    def draw(self, seed: int, extents: tuple[int, int] | None = None) -> torch.Tensor:
        """The captured values in other places, at any size. Measurements also change; masks and indices do not."""
        if not math.prod(self.shape) or not self.values.numel():
            return torch.zeros(self.shape, dtype=self.dtype)
        generator = torch.Generator().manual_seed(seed)  # so a mask and the tensor that it masks move alike
        if extents and (axis := _distinct_axis(self.values, extents[0])) is not None and self.shape[axis] <= extents[1]:
            values = _distinct_indices(self.shape, axis, extents[1], generator).to(self.dtype)
        else:
            values = _shuffled(self.values, self.shape, generator)
        if extents and extents[1] < extents[0]:
            # An index that never pointed into the axis is a marker, as -100 is for a label to ignore.
            inside = (values >= -extents[0]) & (values < extents[0])
            values = torch.where(inside, values.fmod(max(extents[1], 1)), values)
        if self.dtype.is_floating_point:
            values = _varied(values, generator)
        return (values.sort().values if _is_ascending(self.values) else values).contiguous()


def _shuffled(values: torch.Tensor, shape: tuple[int, ...], generator: torch.Generator) -> torch.Tensor:
    """Whole slices move, so a row that had one element unmasked still has one."""
    result = values.clone()
    for axis in sorted(range(len(shape)), key=lambda axis: shape[axis] / values.shape[axis]):  # shrink, then grow
        order = torch.randperm(max(shape[axis], values.shape[axis]), generator=generator)[: shape[axis]]
        result = result[(slice(None),) * axis + (order % values.shape[axis],)]
    return result


def _varied(values: torch.Tensor, generator: torch.Generator) -> torch.Tensor:
    """Within the captured range. Whole numbers, such as a mask's or a count, are left as they are."""
    wide = values.double() if values.dtype is torch.float64 else values.float()
    finite = wide.nan_to_num(0, 0, 0)
    if torch.equal(finite, finite.round()):
        return values
    varied = wide * torch.empty_like(wide).uniform_(SHRINK, 1, generator=generator)
    low, high = finite.aminmax()
    outside = ((varied < low) | (varied > high)) & (low < high)
    return torch.where(outside, wide, varied).to(values.dtype)


def _is_ascending(values: torch.Tensor) -> bool:
    """As offsets and bucket boundaries must be."""
    if not values.dim() or values.shape[-1] < 3 or values.is_complex():
        return False
    wide = values.float()
    return bool((wide[..., 1:] >= wide[..., :-1]).all())


def _distinct_axis(indices: torch.Tensor, extent: int) -> int | None:
    """One along which no index repeats. A scatter through repeated indices has no one right answer."""
    if indices.min() < 0 or indices.max() >= extent:
        return None
    axes = sorted((axis for axis in range(indices.dim()) if indices.shape[axis] > 1), key=lambda a: -indices.shape[a])
    return next((axis for axis in axes if indices.sort(axis).values.diff(dim=axis).all()), None)


def _distinct_indices(shape: tuple[int, ...], axis: int, extent: int, generator: torch.Generator) -> torch.Tensor:
    starts = torch.randint(extent, (*shape[:axis], 1, *shape[axis + 1 :]), generator=generator)
    steps = torch.arange(shape[axis]).view(-1, *[1] * (len(shape) - axis - 1))
    return torch.randperm(extent, generator=generator)[(starts + steps) % extent]
