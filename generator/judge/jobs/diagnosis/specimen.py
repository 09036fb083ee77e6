"""One draw of one output beside what it should be, with its wrong elements marked."""

from dataclasses import dataclass, field
from functools import cached_property

import torch

from generator.judge.jobs import common
from generator.judge.jobs.precision import FLOAT32_THRESHOLD, THRESHOLDS, UNBOUNDED

SAMPLE = 2**16
CLOSER = 0.2  # an explanation must leave at most this much of the error


@dataclass(frozen=True)
class Specimen:
    actual: torch.Tensor
    golden: torch.Tensor
    mean_limit: float = 0.0
    max_limit: float = 0.0
    inputs: dict[str, torch.Tensor] = field(default_factory=dict)

    @cached_property
    def unwritten(self) -> torch.Tensor:
        missed = common.is_poison(self.actual.flatten()) & ~common.is_poison(self.golden.flatten())
        return missed.view(self.golden.shape)

    @cached_property
    def errors(self) -> torch.Tensor:
        """The judge's own measure, element by element. Float32 is enough to rank them, and half the size."""
        if not self.golden.is_floating_point():
            return (self.actual.float() - self.golden.float()).abs_().add_(self.actual != self.golden)
        got, wanted = self.actual.float(), self.golden.float()
        size = wanted.abs().nan_to_num_(0, 0)
        size += max(float(size.sum(dtype=torch.float64)) / max(int(size.count_nonzero()), 1), 1 / UNBOUNDED)
        same = (got == wanted) | (got.isnan() & wanted.isnan())
        return (got - wanted).abs_().div_(size).nan_to_num_(UNBOUNDED, UNBOUNDED).masked_fill_(same, 0)

    @cached_property
    def wrong(self) -> torch.Tensor:
        """Those beyond the limit for one element, if the rest would pass; otherwise all beyond the mean's limit."""
        if self.unwritten.any():
            return self.unwritten
        gross = self.errors > self.max_limit
        rest = self.errors[~gross]
        return gross if gross.any() and not rest.mean() > self.mean_limit else self.errors > self.mean_limit

    @cached_property
    def places(self) -> torch.Tensor:
        """Flat indices of an even sample of the wrong elements at which both sides are finite."""
        places = (self.wrong & self.actual.isfinite() & self.golden.isfinite()).flatten().nonzero().flatten()
        return places[:: len(places) // SAMPLE + 1]

    @cached_property
    def got(self) -> torch.Tensor:
        return self.at_places(self.actual)

    @cached_property
    def wanted(self) -> torch.Tensor:
        return self.at_places(self.golden)

    @property
    def tolerance(self) -> float:
        return THRESHOLDS.get(self.golden.dtype, FLOAT32_THRESHOLD) if self.golden.is_floating_point() else 0.0

    def at_places(self, tensor: torch.Tensor) -> torch.Tensor:
        return tensor.flatten()[self.places].double()

    def is_explained_by(self, predicted: torch.Tensor, among: torch.Tensor | slice = slice(None)) -> bool:
        """Whether the wrong elements hold these values, but for rounding."""
        got, wanted = self.got[among], self.wanted[among]
        left, before = (got - predicted[among]).abs().mean(), (got - wanted).abs().mean()
        return bool(
            left <= CLOSER * before
            and left <= self.tolerance * (got.abs().mean() + wanted.abs().mean()) + 1e-9 * before
        )
