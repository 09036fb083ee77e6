"""Finds out whether a task's inputs let a trivial answer pass, and offers others that might not."""

from collections.abc import Callable, Iterator, Sequence

import torch

from generator.judge.jobs.precision import excess, judge_floats

SAMPLE = 2**12
Change = Callable[[torch.Tensor], torch.Tensor]
Shortcut = tuple[int, int | None]  # an output, and the input that would pass for it, or None for all zeros


def signed(values: torch.Tensor) -> torch.Tensor:
    return values.copysign(torch.empty_like(values).uniform_(-1, 1))


def unpredictable(values: torch.Tensor) -> torch.Tensor:
    """For an input that no seed changes. One factor keeps order, ties and signs; a constant has none to keep."""
    if values.min() != values.max():
        return values * torch.empty(()).uniform_(0.5, 0.9)
    return torch.empty_like(values).uniform_(0.5, 0.9) * (values.max() or 1)


def scaled(factor: float) -> Change:
    return lambda values: signed(values) * factor


# Each with whether the weights are drawn anew, the mildest first.
CHANGES: list[tuple[str, Change, bool]] = [
    ("inputs of both signs", signed, False),
    ("inputs 8 times as large", scaled(8), False),
    ("other weights", signed, True),
    ("inputs 1/16 as large", scaled(1 / 16), False),
    ("inputs 256 times as large", scaled(256), False),
    ("inputs 1/1,024 as large", scaled(1 / 1024), False),
    ("normally distributed inputs", torch.randn_like, False),
    ("other weights and inputs 64 times as large", scaled(64), True),
    ("inputs 2^20 times as large", scaled(2.0**20), False),
    ("inputs 2^40 times as large", scaled(2.0**40), False),
]


def changed(tensor: torch.Tensor, change: Change) -> torch.Tensor:
    if not tensor.numel() or tensor.dtype is torch.bool or tensor.is_complex():
        return tensor
    if tensor.is_floating_point():
        # What was finite stays so, since a task without infinities asks nothing about them.
        values, largest = widened(tensor), torch.finfo(tensor.dtype).max
        return change(values).clamp(-largest, largest).where(~values.isinf(), values).to(tensor.dtype)
    limits = torch.iinfo(tensor.dtype)
    return change(tensor.double()).clamp(limits.min, limits.max).to(tensor.dtype)


def widened(tensor: torch.Tensor) -> torch.Tensor:
    """PyTorch has hardly any operator for float8."""
    return tensor.float() if tensor.is_floating_point() and tensor.itemsize == 1 else tensor


def sample(tensor: torch.Tensor) -> torch.Tensor:
    return tensor.flatten()[:: tensor.numel() // SAMPLE | 1].clone()


def shortcuts(
    inputs: Sequence[torch.Tensor], golden: list[torch.Tensor], own: list[torch.Tensor]
) -> Iterator[Shortcut]:
    for number, (wanted, theirs) in enumerate(zip(golden, own, strict=True)):
        answers = [(None, wanted.new_zeros(1).expand(wanted.numel())), *enumerate(inputs)]
        for source, answer in answers:
            whole = answer, wanted, theirs
            fits = answer.dtype == wanted.dtype and answer.numel() == wanted.numel() > 0
            if fits and passes(*map(sample, whole)) and passes(*whole):
                yield number, source


def passes(answer: torch.Tensor, golden: torch.Tensor, own: torch.Tensor) -> bool:
    if not golden.is_floating_point():
        return torch.equal(answer.flatten(), golden.flatten())
    return excess(judge_floats([answer.flatten()], [golden.flatten()], [own.flatten()])[0]) <= 1


def described(found: set[Shortcut], names: Sequence[str]) -> str:
    phrases = (f"{'all zeros' if at is None else f'{names[at]} itself'} for output {output}" for output, at in found)
    return " and ".join(sorted(phrases)[:3])
