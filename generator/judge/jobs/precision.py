"""The one rule for floating-point results. docs/judge.md states it and gives its reasons."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import torch

from generator.contract import Precision

THRESHOLDS = {
    torch.float16: 2.0**-10,
    torch.bfloat16: 2.0**-7,
    torch.float8_e4m3fn: 2.0**-3,
    torch.float8_e5m2: 2.0**-2,
}
FLOAT32_THRESHOLD = 2.0**-13
# Beyond this mean error, or eight times it at one element, PyTorch's own result is wrong and earns no allowance.
BADLY_OFF = {torch.float16: 2.0**-8}
BADLY_OFF_OTHERWISE = 2.0**-5
# Where a few elements hold most of the magnitude, as in a sharp softmax, the mean hardly sees them. So the mean that is
# weighted by magnitude has a limit too, of this many times the mean's. That is 3 T.
WEIGHTED_LIMITS = 6
CHUNK = 2**16
UNBOUNDED = 1e30  # stands for an infinite error, which JSON cannot hold

Pool = Sequence[torch.Tensor]  # one flat tensor for each draw


@dataclass
class Errors:
    mean: float = 0.0
    max: float = 0.0
    mere: float = 0.0
    mare: float = 0.0
    weighted: float = 0.0
    worst: tuple[int, int] = (0, 0)  # the draw, and the flat index


def judge_floats(actual: Pool, golden: Pool, own: Pool) -> tuple[Precision, tuple[int, int]]:
    """The statistics beside their limits, and where the largest error is."""
    dtype = golden[0].dtype
    threshold = THRESHOLDS.get(dtype, FLOAT32_THRESHOLD)
    mean_limit, max_limit = threshold / 2, (10 if dtype.itemsize > 1 else 1) * threshold  # ten float8 steps hide all
    found, weighted_limit = errors(actual, golden), WEIGHTED_LIMITS * mean_limit
    if found.mean > mean_limit or found.max > max_limit or found.weighted > weighted_limit:
        theirs, badly_off = errors(own, golden), BADLY_OFF.get(dtype, BADLY_OFF_OTHERWISE)
        if theirs.mean <= badly_off:
            mean_limit = max(mean_limit, 2 * theirs.mean)
            max_limit = max(max_limit, 2 * theirs.max) if theirs.max <= 8 * badly_off else max_limit
            weighted_limit = max(WEIGHTED_LIMITS * mean_limit, 2 * min(theirs.weighted, badly_off))
    only_weighted = found.mean <= mean_limit and found.weighted > weighted_limit
    mean = (found.weighted, weighted_limit) if only_weighted else (found.mean, mean_limit)
    return Precision(*mean, found.max, max_limit, found.mere, found.mare), found.worst


def excess(precision: Precision) -> float:
    """How far the result went towards its nearer limit. It passes up to 1."""
    return max(precision.mean_error / precision.mean_limit, precision.max_error / precision.max_limit)


def errors(actual: Pool, golden: Pool) -> Errors:
    """Where `golden` is NaN or infinite, the same value is no error and any other is an unbounded one."""
    scale, nonzero = _scale(golden)
    limits = torch.finfo(golden[0].dtype)
    subnormal_step = limits.smallest_normal * limits.eps
    found = Errors()
    for draw, start, got, wanted in _chunks(actual, golden):
        difference, size = _difference(got.double(), wanted.double())
        relative = difference / (size + 1e-7)
        found.mere += relative.sum().item()
        found.mare = max(found.mare, relative.max().item())
        found.weighted += difference.sum().item() / scale
        size += scale
        found.mean += (difference / size).sum().item()
        forgiven = difference.sub_(subnormal_step).div_(size)
        if (largest := forgiven.max().item()) > found.max:
            found.max, found.worst = largest, (draw, start + int(forgiven.argmax()))
    count = max(sum(tensor.numel() for tensor in golden), 1)
    figures = found.mean / max(nonzero, 1), found.max, found.mere / count, found.mare, found.weighted / max(nonzero, 1)
    mean, largest, mere, mare, weighted = (min(figure, UNBOUNDED) for figure in figures)
    return Errors(mean, largest, mere, mare, weighted, found.worst)


def _chunks(actual: Pool, golden: Pool) -> Iterator[tuple[int, int, torch.Tensor, torch.Tensor]]:
    """The chunks that differ."""
    for draw, (got, wanted) in enumerate(zip(actual, golden, strict=True)):
        for start in range(0, wanted.numel(), CHUNK):
            pair = got[start : start + CHUNK], wanted[start : start + CHUNK]
            if not torch.equal(*pair):
                yield draw, start, *pair


def _difference(got: torch.Tensor, wanted: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    difference, size = (got - wanted).abs_(), wanted.abs()
    if not difference.sum().isfinite():
        difference.nan_to_num_(UNBOUNDED, UNBOUNDED).masked_fill_((got == wanted) | (got.isnan() & wanted.isnan()), 0)
        size.nan_to_num_(0, 0)
    return difference, size


def _scale(golden: Pool) -> tuple[float, int]:
    """The mean of the finite, nonzero magnitudes, and how many there are."""
    total, nonzero = 0.0, 0
    for chunk in (chunk for tensor in golden for chunk in tensor.split(CHUNK)):
        size = chunk.double().abs().nan_to_num_(0, 0)
        total += size.sum().item()
        nonzero += int(size.sign_().sum())
    return total / nonzero if nonzero else 1e-300, nonzero
