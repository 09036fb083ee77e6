"""Finds which of a case's numbers are sizes, and which must move together, by trying the model without data."""

import math
from collections.abc import Iterator, Sequence, Set
from dataclasses import dataclass
from itertools import combinations, islice

from generator.tasks.case import Case
from generator.tasks.observation import Observation, observe_if_valid
from generator.tasks.task import Task

# A constructor argument up to this, with no input to match it, is taken for structure, such as a kernel's width.
LARGEST_STRUCTURAL = 7
SUBSETS_TRIED = 64
STEPS_TRIED = 12

Lengths = tuple[int, ...]


@dataclass(frozen=True)
class Axis:
    """Slots that are all `length`, or fixed multiples of it. The model accepts any multiple of `step`."""

    slots: frozenset[int]
    length: int
    step: int = 1

    def nearest(self, length: int) -> int:
        return -(-length // self.step) * self.step


class Axes:
    """The independent sizes of one case, shortest first, less those that would move a `fixed` slot."""

    def __init__(self, task: Task, case: Case, fixed: Set[int] = frozenset()) -> None:
        self.task, self.case = task, case
        self._slots, self._sizes = case.slots, case.sizes
        self._seen: dict[Lengths, Observation | None] = {}
        found = self._find() if self._observe(self._sizes) else []
        found = [axis for axis in found if axis.slots.isdisjoint(fixed)]
        self.axes = sorted(found, key=lambda axis: (axis.length, min(axis.slots)))
        self.lengths = tuple(axis.length for axis in self.axes)

    def sizes(self, lengths: Sequence[int]) -> list[int]:
        """The value of every slot when the axes have these lengths."""
        sizes = self._sizes
        for axis, length in zip(self.axes, lengths, strict=True):
            sizes = self._moved(sizes, axis, length)
        return sizes

    def observe(self, lengths: Sequence[int]) -> Observation | None:
        """None if the model rejects these lengths."""
        return self._observe(self.sizes(lengths))

    def changed(self, lengths: Lengths, index: int, length: int) -> Lengths:
        return (*lengths[:index], self.axes[index].nearest(length), *lengths[index + 1 :])

    def approach(self, wanted: Sequence[int]) -> Lengths:
        """Lengths as near to those wanted as the model accepts, such as no shorter than a window."""
        lengths = tuple(axis.nearest(length) for axis, length in zip(self.axes, wanted, strict=True))
        if self.observe(lengths):
            return lengths
        lengths = self.lengths
        for index in [*range(len(wanted)), *reversed(range(len(wanted)))]:
            trials = (self.changed(lengths, index, wanted[index] * factor) for factor in (1, 3, 9))
            lengths = next((trial for trial in trials if self.observe(trial)), lengths)
        return lengths

    def _observe(self, sizes: Sequence[int]) -> Observation | None:
        if (key := tuple(sizes)) not in self._seen:
            self._seen[key] = observe_if_valid(self.task, self.case.resized(sizes))
        return self._seen[key]

    def _moved(self, sizes: list[int], axis: Axis, length: int) -> list[int]:
        return [self._sizes[i] // axis.length * length if i in axis.slots else size for i, size in enumerate(sizes)]

    def _axis(self, slots: Sequence[int] | frozenset[int], step: int = 1) -> Axis:
        return Axis(frozenset(slots), math.gcd(*(self._sizes[slot] for slot in slots)), step)

    def _grown(self, axis: Axis, by: int) -> Observation | None:
        return self._observe(self._moved(self._sizes, axis, axis.length + by))

    def _can_move(self, slots: Sequence[int]) -> bool:
        axis = self._axis(slots)
        return bool(self._grown(axis, 1) or self._grown(axis, axis.length))

    def _find(self) -> list[Axis]:
        dimensions = [i for i, slot in enumerate(self._slots) if slot.tensor is not None and slot.value > 0]
        groups: list[frozenset[int]] = []
        for seed in [*(i for i in dimensions if self._sizes[i] > 1), *self._weight_sizes()]:
            if not any(seed in group for group in groups) and (found := self._smallest_movable(seed)):
                joined = [group for group in groups if group & found]
                groups = [group for group in groups if group not in joined] + [found.union(*joined)]
        groups = [group for group in groups if self._shapes_something(group)]

        # What is left may still scale in proportion, as when one input is twice as wide as another.
        stuck = {self._sizes[i] for i in dimensions if not any(i in group for group in groups)} - {1}
        rest = [i for i, size in enumerate(self._sizes) if size in stuck and not any(i in group for group in groups)]
        ones = [i for i in dimensions if self._sizes[i] == 1 and self._is_batch_of_one(i)]
        groups += [frozenset(slots) for slots in (rest, ones) if slots and self._can_move(slots)]
        return [self._axis(group, self._step(self._axis(group))) for group in groups]

    def _is_batch_of_one(self, slot: int) -> bool:
        """A broadcast 1 can grow only to the length that it meets, and must stay."""
        return all(self._grown(self._axis([slot]), by) for by in (1, 2))

    def _weight_sizes(self) -> list[int]:
        return [i for i, slot in enumerate(self._slots) if slot.in_constructor and slot.value > LARGEST_STRUCTURAL]

    def _smallest_movable(self, seed: int) -> frozenset[int] | None:
        equals = [i for i, size in enumerate(self._sizes) if size == self._sizes[seed] and i != seed]

        def subsets() -> Iterator[tuple[int, ...]]:
            for count in range(len(equals)):
                yield from combinations(equals, count)

        trials = ((seed, *others) for others in [*islice(subsets(), SUBSETS_TRIED), equals])
        return next((frozenset(slots) for slots in trials if self._can_move(slots)), None)

    def _shapes_something(self, group: frozenset[int]) -> bool:
        """False for a constructor argument that sizes no weight, such as a divisor."""
        if any(self._slots[slot].tensor is not None for slot in group):
            return True
        axis = self._axis(group)
        before, after = self._grown(axis, 0), self._grown(axis, 1) or self._grown(axis, axis.length)
        assert before and after
        return [weight.shape for weight in before.weights] != [weight.shape for weight in after.weights]

    def _step(self, axis: Axis) -> int:
        divisors = (n for n in range(1, min(axis.length, 4096) + 1) if axis.length % n == 0)
        return next((n for n in islice(divisors, STEPS_TRIED) if self._grown(axis, n)), axis.length)
