"""The job that asks what a wrong output does equal: an input, a step of the model, or the model without one step."""

import traceback
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from generator.contract import Clue
from generator.judge.diagnosis.data import Examining, Findings
from generator.judge.jobs import common
from generator.judge.jobs.diagnosis.examining import failing_draws, worst_draw
from generator.judge.jobs.diagnosis.specimen import Specimen
from generator.tasks.recipes import tensors_in
from generator.tasks.weights import weights_of

ELEMENTS = 2**22
RERUN_OPERATIONS = 2**30  # over all the runs that leave a step out
RERUNS = 32


class Step(NamedTuple):
    number: int
    words: str  # "tanh at model.py:7"
    matches: bool  # the wrong elements hold its result
    can_be_left_out: bool


class _Steps(TorchDispatchMode):
    """Notes each operator that computes. The one numbered `left_out` hands on its operand instead."""

    def __init__(self, folder: Path, specimen: Specimen, left_out: int | None = None) -> None:
        super().__init__()
        self.folder, self.specimen, self.left_out = folder, specimen, left_out
        self.steps: list[Step] = []

    def __torch_dispatch__(self, func: Any, types: Any, args: tuple = (), kwargs: Any = None) -> Any:
        if func.is_view:
            return func(*args, **(kwargs or {}))
        operands = tensors_in(args)
        if len(self.steps) == self.left_out:
            self.left_out = None
            return operands[0] if func._schema.is_mutable else _alike(operands, func(*args, **(kwargs or {}))).clone()
        result = func(*args, **(kwargs or {}))
        matches = any(holds(self.specimen, tensor) for tensor in tensors_in(result))
        words = func.overloadpacket.__name__.strip("_") + self._place()
        self.steps.append(Step(len(self.steps), words, matches, _alike(operands, result) is not None))
        return result

    def _place(self) -> str:
        frames = ((Path(frame.f_code.co_filename), line) for frame, line in traceback.walk_stack(None))
        return next((f" at {path.name[:80]}:{line}" for path, line in frames if path.is_relative_to(self.folder)), "")


def _alike(operands: list[torch.Tensor], result: Any) -> Any:
    """The first operand that could stand for the result."""
    fits = (
        x for x in operands if isinstance(result, torch.Tensor) and (x.shape, x.dtype) == (result.shape, result.dtype)
    )
    return next(fits, None)


def holds(specimen: Specimen, tensor: torch.Tensor) -> bool:
    if tensor.numel() != specimen.golden.numel() or tensor.is_complex():
        return False
    return specimen.is_explained_by(specimen.at_places(tensor))


def find_intermediate(job: Examining, scratch: Path) -> Findings:
    findings, (entry,) = Findings(), job.results.entries
    if entry.trial.elements <= ELEMENTS and not entry.drawn.postprocess:
        specimens = failing_draws(job)
        specimen = specimens[draw := worst_draw(specimens)]
        # A constant would equal many things by chance.
        if len(specimen.got.unique()) > 1:
            findings.note("intermediate", next(_matches(job, draw, specimen), None))
    return findings


def _matches(job: Examining, draw: int, specimen: Specimen) -> Iterator[Clue]:
    for name, tensor in specimen.inputs.items():
        if holds(specimen, tensor):
            hint = "the computation is skipped, or the wrong buffer is stored."
            yield Clue("intermediate", f"The wrong elements equal the input {name[:60]}.", hint)
    _run(job, draw, whole := _Steps(job.task.folder, specimen))
    for step in whole.steps:
        if step.matches:
            hint = "the steps after it are missing, or an earlier buffer is stored."
            yield Clue("intermediate", f"The wrong elements equal the model's result of {step.words}.", hint)
    reruns = min(RERUNS, RERUN_OPERATIONS // max(job.results.entries[0].trial.operations, 1))
    for step in [step for step in whole.steps if step.can_be_left_out][:reruns]:
        with suppress(RuntimeError, IndexError, ValueError):  # without the step, the rest may make no sense
            if holds(specimen, _run(job, draw, _Steps(job.task.folder, specimen, step.number))):
                yield Clue("intermediate", f"The wrong elements equal the model's output without its {step.words}.")


def _run(job: Examining, draw: int, steps: _Steps) -> torch.Tensor:
    """The model on the very inputs and weights that the kernels were given."""
    task, (entry,) = common.load(job.task), job.results.entries
    case = common.case_of(task, entry.trial)
    given = [common.given(job.inputs, entry, draw, number) for number in range(len(entry.drawn.given))]
    model = task.model(case, seed=0)
    with torch.no_grad():
        for weight, values in zip(weights_of(model).values(), given[len(case.inputs) :], strict=True):
            weight.copy_(values)
        with steps:
            output = model(*case.arguments(given[: len(case.inputs)]))
    return tensors_in(output)[job.output]
