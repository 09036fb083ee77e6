"""A bounded search for the smallest size at which a case fails in the same way."""

import math
from collections.abc import Iterator, Sequence

from generator.contract import CaseVerdict
from generator.judge.data import Trial
from generator.judge.diagnosis.data import Lengths, Resized
from generator.judge.diagnosis.lab import Lab, manner

ROUNDS = 4
TRIALS = 12  # in a round
TRIALS_WITH_BUILDS = 6  # recording a size costs a TileLang trace, and only two of these will be built
ELEMENTS = 2**22  # in a round
PROBES = 6  # between the shortest length that failed and the next that did not


class Search:
    def __init__(self, lab: Lab, start: Resized) -> None:
        self._lab, self._failed, self._axes = lab, lab.failed, start.axes
        self._best = tuple(axis.length for axis in start.axes)
        self._asked = {self._best}
        self.smallest: Trial = start.failing
        self.tried = 0

    def run(self) -> None:
        for _ in range(ROUNDS):
            if not (wanted := self._proposals()) or (self._lab.needed_builds and not self._lab.allowance):
                return
            trials = _within_budget(self._lab.resize(wanted).trials)
            for lengths, trial, judged in zip(wanted, trials, self._lab.run(trials), strict=True):
                self._note(lengths, trial, judged)

    def _note(self, lengths: Lengths, trial: Trial | None, judged: CaseVerdict | None) -> None:
        if judged or not trial:  # one that only lacked a build may have its turn yet
            self._asked.add(lengths)
        if trial and judged:
            self.tried += 1
            if manner(judged) == manner(self._failed) and _size(lengths) < _size(self._best):
                self._best, self.smallest = lengths, trial

    def _proposals(self) -> list[Lengths]:
        pool = {self._stepped(lengths) for lengths in self._candidates()} - self._asked
        smaller = sorted((lengths for lengths in pool if _size(lengths) < _size(self._best)), key=_size)
        return _by_halves(smaller)[: TRIALS_WITH_BUILDS if self._lab.needed_builds else TRIALS]

    def _candidates(self) -> Iterator[Lengths]:
        """One axis moves, while the others stay or are at their least; and all are cut to one bound."""
        for others in (self._best, tuple(min(length, 1) for length in self._best)):
            for index, length in enumerate(self._best):
                for shorter in (length, *self._shorter(index)):
                    yield (*others[:index], shorter, *others[index + 1 :])
        for bound in (1, 2, 17, 65):
            yield tuple(min(length, bound) for length in self._best)

    def _shorter(self, index: int) -> list[int]:
        """Faults begin where a tile ends, so lengths just past a power of two come before an even search."""
        length, rest = self._best[index], _without(self._best, index)
        below = [asked[index] for asked in self._asked if _without(asked, index) == rest and asked[index] < length]
        if not below:
            return [1, *(2**power + 1 for power in range(length.bit_length()))]
        floor = max(below)
        edges = [edge for power in range(length.bit_length()) for edge in (2**power, 2**power + 1)]
        even = [floor + (length - floor) * part // PROBES for part in range(1, PROBES)]
        return [each for each in (*edges, *even, length - 1) if floor < each < length]

    def _stepped(self, lengths: Lengths) -> Lengths:
        return tuple(-(-length // axis.step) * axis.step for length, axis in zip(lengths, self._axes, strict=True))


def _size(lengths: Lengths) -> tuple[int, int, Lengths]:
    return math.prod(lengths), sum(lengths), lengths


def _without(lengths: Lengths, index: int) -> Lengths:
    return lengths[:index] + lengths[index + 1 :]


def _by_halves(ordered: Sequence[Lengths]) -> list[Lengths]:
    """The first, the middle, the quarters and so on, so that any prefix spans the whole range."""
    places = (
        len(ordered) * part // 2**depth for depth in range(len(ordered).bit_length() + 1) for part in range(2**depth)
    )
    return [ordered[place] for place in dict.fromkeys(places)] if ordered else []


def _within_budget(trials: list[Trial | None]) -> list[Trial | None]:
    """The smallest are kept."""
    spent, kept = 0, set()
    for elements, index in sorted((trial.elements, index) for index, trial in enumerate(trials) if trial):
        if (spent := spent + elements) <= ELEMENTS:
            kept.add(index)
    return [trial if index in kept else None for index, trial in enumerate(trials)]
