"""Jobs that describe one case at other sizes: those that `--case` names, and those that a diagnosis wants."""

from pathlib import Path

from msgspec.structs import replace

from generator.judge.data import Trial
from generator.judge.diagnosis.data import AxisInfo, Choosing, Lengths, Resized, Resizing
from generator.judge.jobs.common import load
from generator.judge.jobs.describing import trial_of, with_reductions
from generator.tasks import Case, Task
from generator.tasks.axes import Axes, Axis
from generator.tasks.errors import bad_task
from generator.tasks.observation import observe

MAX_ELEMENTS = 2**48  # PyTorch's own count of bytes overflows not far above


def propose_choice(choosing: Choosing, scratch: Path) -> list[Trial]:
    task, choice = load(choosing.task), choosing.choice
    case = task.case(choice.case)
    if choice.sizes is not None:
        case = _at_sizes(task, case, choice.sizes)
    return [_as_in(choice.name, replace(t, name=choice.name)) for t in with_reductions(task, case, choosing.full_size)]


def _as_in(name: str, trial: Trial) -> Trial:
    """At any size, a task's own case gets more kinds of input than an unseen size does."""
    return replace(trial, purpose="own" if name == trial.case else "unseen")


def _at_sizes(task: Task, case: Case, sizes: tuple[int, ...]) -> Case:
    if len(sizes) != len(case.sizes):
        own = f"{case.name}:{','.join(map(str, case.sizes))}"
        message = f"Case {case.name} ({task.describe(case)}) takes {len(case.sizes)} sizes, as in {own}."
        raise bad_task("bad_case", message, case=case.name)
    volumes: dict[tuple[bool, int], int] = {}
    for slot, size in zip(case.slots, sizes, strict=True):
        if slot.tensor is not None:
            key = slot.in_constructor, slot.tensor
            volumes[key] = volumes.get(key, 1) * max(size, 1)
            if size < 0 or volumes[key] > MAX_ELEMENTS:
                raise bad_task("bad_case", f"No tensor can have a dimension of {size:,} here.", case=case.name)
    return case.resized(sizes)


def resize(job: Resizing, scratch: Path) -> Resized:
    task = load(job.task)
    own = task.case(job.name.partition(".")[0])
    failing = own.resized(job.sizes)
    # The case's own sizes show its axes best: a length of 1 could be a broadcast, and two equal ones could be one.
    axes = Axes(task, own)
    if axes.sizes(_lengths(axes, job.sizes)) != job.sizes:
        axes = Axes(task, failing)
    lengths = _lengths(axes, job.sizes)
    described = [_described(task, own, axis, length) for axis, length in zip(axes.axes, lengths, strict=True)]
    trials = [(trial := _trial(axes, wanted)) and _as_in(job.name, trial) for wanted in job.wanted]
    again = replace(trial_of(task, failing, observe(task, failing), ""), name=job.name)
    return Resized(described, _as_in(job.name, again), trials)


def _lengths(axes: Axes, sizes: list[int]) -> Lengths:
    own = axes.case.sizes
    return tuple(sizes[min(axis.slots)] * axis.length // own[min(axis.slots)] for axis in axes.axes)


def _trial(axes: Axes, lengths: Lengths) -> Trial | None:
    seen = axes.observe(lengths)
    return trial_of(axes.task, axes.case.resized(axes.sizes(lengths)), seen, "") if seen else None


def _described(task: Task, case: Case, axis: Axis, length: int) -> AxisInfo:
    slots = [case.slots[index] for index in sorted(axis.slots)]
    places = [(s.tensor, s.axis) for s in slots if s.tensor is not None and s.axis is not None and not s.in_constructor]
    if not places:
        return AxisInfo("a size of the weights", length, axis.step, inner=True)
    inner = any(dim >= len(case.inputs[tensor].shape) - 2 for tensor, dim in places)
    tensor, dim = places[0]
    return AxisInfo(f"dimension {dim} of {task.input_names(case)[tensor][:60]}", length, axis.step, inner)
