"""Jobs that run the task's model without data: to describe its cases, and to propose the sizes to judge them at."""

import math
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from generator.judge.data import CaseInfo, Inspection, Proposing, TaskFiles, TraitKind, Trial
from generator.judge.jobs.common import load, spec_of, working_on
from generator.tasks import Case, Task, sizes
from generator.tasks.axes import Axes
from generator.tasks.observation import Observation, observe, observe_own_case
from generator.tasks.profile import classify
from generator.tasks.recipes import Recipe
from generator.tasks.task import dtype_name
from generator.traits import CONVOLUTIONS, MATRIX_PRODUCTS

MAX_ELEMENTS = 2**25
MAX_OPERATIONS = 2**34
MAX_SCATTERED = 2**24  # the race detector keeps a record of each
LONGEST_RAGGED = 1021
COPY_ALIGNMENT = 32  # bytes


def inspect(files: TaskFiles, scratch: Path) -> Inspection:
    task = load(files)
    cases, observations = [], []
    for case in task.cases:
        working_on(case.name, scratch)
        observations.append(seen := observe_own_case(task, case))
        traits = list(dict.fromkeys(_traits(task, case, seen)))
        weights = {name: str(spec_of(weight)) for name, weight in zip(seen.weight_names, seen.weights, strict=True)}
        outputs = (
            None if seen.outputs is None or seen.sized_by_data else [str(spec_of(output)) for output in seen.outputs]
        )
        cases.append(CaseInfo(case.name, task.describe(case), seen.elements, seen.operations, traits, weights, outputs))
    return Inspection(cases, classify(observations))


def _traits(task: Task, case: Case, seen: Observation) -> Iterator[tuple[TraitKind, str]]:
    for tensor in seen.inputs:
        yield "dtype", dtype_name(tensor.dtype)
    if seen.inputs:
        main = max(seen.inputs, key=lambda tensor: tensor.numel())
        yield "rank", f"rank {main.dim()}"
        if main.dim() and main.shape[-1] * main.itemsize % COPY_ALIGNMENT:
            yield "tail", "an unaligned tail"
            yield "combination", f"an unaligned tail in {dtype_name(main.dtype)}"
        if "Broadcast" in classify([seen]).paradigms:
            yield "broadcast", "a broadcast"
            yield "combination", f"a broadcast in {dtype_name(main.dtype)}"
    for name, value in zip(task.parameter_names(case), case.args, strict=True):
        if value is None:
            yield "absent", f"no {name}"
        elif not isinstance(value, Recipe):
            yield "attribute", _attribute_class(name, value)


def _attribute_class(name: str, value: Any) -> str:
    if isinstance(value, list | tuple):
        return f"{name} of length {len(value)}"
    if isinstance(value, bool | str) or not isinstance(value, int | float):
        return f"{name}={value!r:.40}"
    return f"{name}={value}" if value in (0, 1, -1) else f"{'negative' if value < 0 else 'positive'} {name}"


def propose_reduced(proposing: Proposing, scratch: Path) -> list[Trial]:
    """Each case at its own size, followed by smaller ones if it is too large."""
    task, trials = load(proposing.task), []
    for case in (case for case in task.cases if case.name in proposing.cases):
        working_on(case.name, scratch)
        trials += with_reductions(task, case, proposing.full_size)
    return trials


def with_reductions(task: Task, case: Case, full_size: bool) -> list[Trial]:
    seen = observe(task, case)
    trials = [trial_of(task, case, seen, "own")]
    if not full_size and _is_too_large(seen):
        axes = Axes(task, case, fixed=task.captured_slots(case))
        trials += [_resized(axes, lengths, "reduced") for lengths in sizes.reductions(axes)]
    return trials


def propose_unseen(proposing: Proposing, scratch: Path) -> list[Trial]:
    task, trials = load(proposing.task), []
    for case in sizes.distinct(case for case in task.cases if case.name in proposing.cases):
        working_on(case.name, scratch)
        axes = Axes(task, case)
        trials += [_resized(axes, lengths, purpose) for purpose, lengths in sizes.unseen(axes)]
    return trials


def propose_multiples(proposing: Proposing, scratch: Path) -> list[Trial]:
    """Each case with one axis changed and the others held, for a candidate that fixes or aligns some of them."""
    task, trials = load(proposing.task), []
    known = [case.sizes for case in task.cases]
    for case in (case for case in task.cases if case.name in proposing.cases):
        working_on(case.name, scratch)
        axes = Axes(task, case)
        ran_reduced = _is_too_large(observe(task, case)) and not proposing.full_size
        for lengths, purpose in _one_axis_changed(axes, ran_reduced).items():
            seen = axes.observe(lengths)
            if seen and axes.sizes(lengths) not in known and not (ran_reduced and _is_too_large(seen)):
                trials.append(_resized(axes, lengths, purpose))
    return trials


def _one_axis_changed(axes: Axes, ran_reduced: bool) -> dict[tuple[int, ...], str]:
    """A case that ran reduced has already shown a size other than its own, and needs no multiples."""
    own, factors = list(enumerate(axes.lengths)), () if ran_reduced else (0.5, 2, 3)
    ragged = (axes.changed(axes.lengths, at, min(old + 1 | 1, LONGEST_RAGGED)) for at, old in own)
    others = [(at, math.ceil(old * factor)) for factor in factors for at, old in own]
    # An operator that returns a tensor for each piece of an axis fixes their number, which only a nearby size keeps.
    others += [(at, old - 1) for at, old in own if factors and old > 2]
    multiples = (axes.changed(axes.lengths, at, length) for at, length in others)
    return dict.fromkeys(multiples, "multiple") | dict.fromkeys(ragged, "ragged")


def _is_too_large(seen: Observation) -> bool:
    return seen.elements > MAX_ELEMENTS or seen.operations > MAX_OPERATIONS or seen.scattered > MAX_SCATTERED


def _resized(axes: Axes, lengths: tuple[int, ...], purpose: str) -> Trial:
    seen = axes.observe(lengths)
    assert seen
    return trial_of(axes.task, axes.case.resized(axes.sizes(lengths)), seen, purpose)


def trial_of(task: Task, case: Case, seen: Observation, purpose: str) -> Trial:
    size = sum(tensor.nbytes for tensor in [*seen.inputs, *seen.weights, *seen.results])
    return Trial(
        name=case.name,
        case=case.name,
        sizes=case.sizes,
        inputs=task.describe(case),
        elements=seen.elements,
        operations=seen.operations,
        bytes=size,
        purpose=purpose,
        given=list(map(spec_of, [*seen.inputs, *seen.weights])),
        outputs=None if seen.outputs is None or seen.sized_by_data else list(map(spec_of, seen.results)),
        cube_operations=_cube_operations(seen),
        written=seen.written,
        scattered=seen.scattered,
    )


def _cube_operations(seen: Observation) -> dict[str, int]:
    operations: Counter[str] = Counter()
    for call in seen.calls:
        if call.name in MATRIX_PRODUCTS | CONVOLUTIONS:
            operations[dtype_name(call.operands[0].dtype)] += call.operations
    return dict(operations)
