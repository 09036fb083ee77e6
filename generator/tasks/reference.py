"""Draws a case's inputs and computes what the model makes of them, in chunks where the model allows it."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import nullcontext, suppress
from copy import copy
from dataclasses import dataclass, field, replace
from typing import Any

import torch

from generator.contract import Failure, FailureError
from generator.tasks.arrays import agrees
from generator.tasks.axes import Axes
from generator.tasks.captured import Captured
from generator.tasks.case import Case
from generator.tasks.errors import blamed_on
from generator.tasks.observation import observe
from generator.tasks.recipes import Recipe, tensors_in
from generator.tasks.shadow import Shadow
from generator.tasks.stand_ins import stand_ins
from generator.tasks.task import Task
from generator.tasks.ties import Ties, joined
from generator.tasks.updates import results_of
from generator.tasks.weights import weights_of

# Float64 chunks of this size stay in the cache and reuse their memory, which makes them several times faster.
CHUNK_ELEMENTS = 2**18
WHOLE_ELEMENTS = 2**21


@dataclass(frozen=True)
class Expected:
    structure: str
    golden: list[torch.Tensor]  # computed in float64, then rounded to each output's dtype
    own: list[torch.Tensor]  # computed at the task's dtypes
    neighbours: dict[int, torch.Tensor] = field(default_factory=dict)  # by quantised output, its other right values
    ties: dict[int, Ties] = field(default_factory=dict)  # by output


@dataclass(frozen=True)
class Split:
    """An axis along which the model treats every slice alone."""

    inputs: dict[int, int]  # the dimension of each input that has the axis
    outputs: list[int]


def structure_of(output: Any) -> str:
    """The containers around the tensors, such as "(Tensor, [Tensor, None])"."""
    if isinstance(output, dict):
        return "{" + ", ".join(f"{key!r}: {structure_of(value)}" for key, value in output.items()) + "}"
    if isinstance(output, list | tuple):
        return ("[{}]" if isinstance(output, list) else "({})").format(", ".join(map(structure_of, output)))
    return "Tensor" if isinstance(output, torch.Tensor) else repr(output)


class Reference:
    """The model of one case, with its random weights."""

    def __init__(self, task: Task, case: Case, seed: int) -> None:
        self.task, self.case = task, case
        self.model = task.model(case, seed)
        self._shadow = Shadow()
        self.keeps_integers = False  # Captured integers and booleans are not drawn anew.
        self.seen = observe(task, case)
        now, before = self.seen.extents(), observe(task, case.original or case).extents()
        self._extents = {number: (before.get(number, extent), extent) for number, extent in now.items()}
        in_chunks = self.seen.elements > WHOLE_ELEMENTS and not self.seen.sized_by_data
        self.split = _find_split(task, case) if in_chunks else None

    def draw(self, seed: int, captured: bool = False) -> list[torch.Tensor]:
        def values(number: int, recipe: Recipe) -> torch.Tensor:
            if isinstance(recipe, Captured) and (
                captured or (self.keeps_integers and not recipe.dtype.is_floating_point)
            ):
                return recipe.values.clone()
            return recipe.draw(seed, self._extents.get(number))

        with blamed_on(self.task.folder, self.case.name):
            return self.case.legal([values(number, recipe) for number, recipe in enumerate(self.case.inputs)])

    def as_captured(self, seed: int) -> tuple["Reference", list[torch.Tensor]]:
        """This model with the captured weights, and the captured inputs. What was not captured is drawn."""
        real = copy(self)
        real.model, real._shadow = self.task.model(self.case, seed), Shadow()
        with blamed_on(self.task.folder, self.case.name):
            real.model.load_state_dict(self.task.weights, strict=False)
        return real, self.draw(seed, captured=True)

    def expected(self, inputs: Sequence[torch.Tensor]) -> Expected:
        """The model may change `inputs` in place."""
        if self.split is None:
            return _with_open_ties(self._whole(inputs))
        golden, own = ([torch.empty(x.shape, dtype=x.dtype) for x in self.seen.results] for _ in range(2))
        first, dim = next(iter(self.split.inputs.items()))
        elements = max(x.numel() for x in [*own, *(inputs[number] for number in self.split.inputs)])
        count = max(1, min(elements // CHUNK_ELEMENTS, inputs[first].shape[dim] // 2))  # a slice of 1 may be squeezed
        targets = [x.tensor_split(count, dim) for x, dim in zip(own + golden, self.split.outputs * 2, strict=True)]
        others: dict[int, dict[int, torch.Tensor]] = defaultdict(dict)  # by output, then by chunk
        tied = []
        for at, (chunk, *places) in enumerate(zip(_chunks(inputs, self.split, count), *targets, strict=True)):
            parts = self._whole(chunk)
            for place, part in zip(places, parts.own + parts.golden, strict=True):
                place.copy_(part)
            tied.append(parts.ties)
            for number, part in parts.neighbours.items():
                others[number][at] = part
        neighbours = {
            n: torch.cat([found.get(at, x) for at, x in enumerate(targets[len(own) + n])], self.split.outputs[n])
            for n, found in others.items()
        }
        ties = {number: joined([each[number] for each in tied], self.split.outputs[number]) for number in parts.ties}
        return _with_open_ties(Expected(parts.structure, golden, own, neighbours, ties))

    def _whole(self, inputs: Sequence[torch.Tensor]) -> Expected:
        roundings = self._shadow.roundings
        structure, own, wide = self.run(inputs)
        golden = [twin.to(like.dtype) for twin, like in zip(wide, own, strict=True)]
        others = enumerate(map(roundings.neighbours, wide))
        ties = {number: tied for number, x in enumerate(own) if (tied := self._shadow.rankings.ties(x))}
        return Expected(structure, golden, own, {number: other for number, other in others if other is not None}, ties)

    def run(self, inputs: Sequence[torch.Tensor]) -> tuple[str, list[torch.Tensor], list[torch.Tensor]]:
        """The output's structure, the results, and their float64 twins. The weights are left as they were."""
        given, written = [*inputs, *weights_of(self.model).values()], self.seen.written
        before = {number: given[number].detach().clone() for number in written if number >= len(inputs)}
        self._shadow.changed.clear()
        try:
            structure, own, wide = self._call(inputs, [given[number] for number in written])
            self._require_foreseen(given)
            return structure, [x.detach().clone() for x in own] if before else own, wide
        finally:
            for number, values in before.items():
                given[number].detach().copy_(values)
                self._shadow = Shadow()

    def _call(
        self, inputs: Sequence[torch.Tensor], changed: list[torch.Tensor]
    ) -> tuple[str, list[torch.Tensor], list[torch.Tensor]]:
        with blamed_on(self.task.folder, self.case.name), torch.no_grad(), stand_ins() as arrays:
            oracle = None if changed else self.task.oracle  # it gives only what is returned
            truth = oracle and tensors_in(oracle(*self.case.arguments(list(map(self._shadow.twin, inputs)))))
            with nullcontext() if truth else self._shadow:
                output = self.model(*self.case.arguments(inputs))
            own = results_of(tensors_in(output), changed)
            if truth and [x.shape for x in truth] != [x.shape for x in own]:
                raise ValueError("the oracle's outputs have other shapes than the operator's")
        if arrays.used and not changed:
            self._require_numpys(inputs, own)
        return structure_of(output), own, truth or [self._shadow.twin(tensor) for tensor in own]

    def _require_numpys(self, inputs: Sequence[torch.Tensor], own: Sequence[torch.Tensor]) -> None:
        """The compiler too runs NumPy calls as PyTorch's, so where the two differ, a wrong kernel would pass."""
        with blamed_on(self.task.folder, self.case.name), torch.no_grad():
            real = tensors_in(self.model(*self.case.arguments(inputs)))
        is_precise = all(x.itemsize > 2 for x in [*inputs, *own] if x.is_floating_point())  # 16-bit sums stall in NumPy
        if not all(agrees(*pair, in_values=is_precise) for pair in zip(own, real, strict=True)):
            message = "The model's NumPy calls give another dtype, shape or value when PyTorch runs them."
            raise FailureError(Failure("B", "not_modelled", f"{message} Write them as PyTorch operators."))

    def _require_foreseen(self, given: Sequence[torch.Tensor]) -> None:
        """Which tensors change, and which results lie in them, is found without data."""
        names = self.seen.input_names + self.seen.weight_names
        foreseen = self.seen.written if self.seen.outputs is not None else {}
        for number, (name, tensor) in enumerate(zip(names, given, strict=False)):
            if number not in foreseen and tensor.untyped_storage() in self._shadow.changed:
                message = f"The model changes {name} in place, and its steps depend on a tensor's values."
                raise FailureError(Failure("B", "not_modelled", f"{message} The judge cannot verify that."))


def _with_open_ties(expected: Expected) -> Expected:
    return replace(expected, ties={number: ties for number, ties in expected.ties.items() if ties.is_open})


def _chunks(inputs: Sequence[torch.Tensor], split: Split, count: int) -> Iterator[list[torch.Tensor]]:
    """Contiguous like the whole, since the layout decides which results lie in an input that is changed."""
    parts = {number: inputs[number].tensor_split(count, dim) for number, dim in split.inputs.items()}
    for chunk in range(count):
        yield [parts[n][chunk].contiguous() if n in parts else whole for n, whole in enumerate(inputs)]


def _find_split(task: Task, case: Case) -> Split | None:
    """Prefers an axis long enough for small chunks, then an outer one, whose slices are contiguous."""
    axes = Axes(task, case)
    splits = [(index, split) for index in range(len(axes.axes)) if (split := _split_along(axes, index))]
    splits.sort(key=lambda found: (-min(axes.lengths[found[0]], 32), min(found[1].inputs.values())))
    for index, split in splits:
        with suppress(FailureError):  # a chunk may be too short for the indices that point into it
            if _is_exact(axes, index, split):
                return split
    return None


def _split_along(axes: Axes, index: int) -> Split | None:
    """The split that the shapes suggest: the axis sizes only inputs, and is one dimension of every output."""
    axis, slots = axes.axes[index], [axes.case.slots[slot] for slot in axes.axes[index].slots]
    inputs = {slot.tensor: slot.axis for slot in slots if slot.tensor is not None and slot.axis is not None}
    plain = all(slot.value == axis.length and not slot.in_constructor for slot in slots)
    whole, part = axes.observe(axes.lengths), axes.observe(axes.changed(axes.lengths, index, 2))
    if not (plain and axis.step == 1 and len(inputs) == len(slots) and whole and part and whole.results):
        return None
    if [call.operator for call in whole.calls] != [call.operator for call in part.calls]:
        return None
    if len(whole.results) != len(part.results):
        return None
    dims = []
    for before, after in zip(whole.results, part.results, strict=True):
        moved = [
            (dim, *pair) for dim, pair in enumerate(zip(before.shape, after.shape, strict=False)) if len({*pair}) > 1
        ]
        if len(moved) != 1 or moved[0][1:] != (axis.length, 2):
            return None
        dims.append(moved[0][0])
    return Split(inputs, dims)


def _is_exact(axes: Axes, index: int, split: Split) -> bool:
    """Whether, on a small version of the case, the chunks give what the whole gives."""
    lengths = axes.changed(axes.approach([5] * len(axes.axes)), index, 6)
    seen = axes.observe(lengths)
    if seen is None or seen.elements > WHOLE_ELEMENTS:
        return False
    small = Reference(axes.task, axes.case.resized(axes.sizes(lengths)), seed=0)
    whole = small.run(small.draw(seed=0))[2]
    if len(whole) != len(split.outputs):  # their number follows a size, as a split's does
        return False
    parts = zip(*(small.run(chunk)[2] for chunk in _chunks(small.draw(seed=0), split, 3)), strict=True)
    joined = [torch.cat(pieces, dim) for pieces, dim in zip(parts, split.outputs, strict=True)]
    telling = all((x != x.flatten()[0]).any() for x in whole if x.numel())  # a constant would agree by chance
    return telling and all(torch.allclose(a, b, 1e-10, 1e-13, True) for a, b in zip(whole, joined, strict=True))
