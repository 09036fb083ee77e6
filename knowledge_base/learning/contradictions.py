"""Holds the emulator's results against a device's, and names the cards that rest on those which did not hold.

Two results are about the same thing if the model, the kernels' sources and the case's inputs are all the same.
"""

from collections.abc import Iterator
from statistics import geometric_mean
from typing import Literal, NamedTuple

import msgspec
from msgspec import Struct

from generator.contract import Dtype, Evidence, FailureKind, Observation, Schedule
from knowledge_base.durable import write_atomically
from knowledge_base.library import Library

MAX_SIGHTINGS = 2000
# An estimate is wrong if it is this many times off. A launch's jitter alone could do that to a shorter call.
FAR, SHORTEST_US = 3.0, 10.0
# Wherever these are found, they are about the kernel and not about the machine or its limits.
WRONG_RESULTS: set[FailureKind] = {"precision", "unwritten", "assertion", "build"}
# A device's pass does not refute an overrun or a forbidden write, which it need not notice.
REFUTABLE: set[FailureKind] = {*WRONG_RESULTS, "deadlock", "misaligned", "capacity", "crash"}
REFUTING: set[FailureKind] = {*WRONG_RESULTS, "device_fault", "device_hang", "input_changed", "out_of_bounds"}


class Sighting(Struct, frozen=True):
    run: str
    soc: str | None
    card: str | None  # the one that rests on it
    seen: Observation


class Contradiction(NamedTuple):
    kind: Literal["fails", "passes", "time"]  # what the device showed
    emulated: Sighting
    real: Sighting
    ratio: float = 1.0  # of the measured time to the estimate

    @property
    def schedules(self) -> list[tuple[Dtype, Schedule]]:
        """Those that can no longer be said to work."""
        return self.real.seen.schedules if self.kind == "fails" else []

    def sentence(self) -> str:
        device, emulator = f"run {self.real.run} ({self.real.soc})", f"run {self.emulated.run}"
        if self.kind == "time":
            return f"Kernels took {self.ratio:.2g} times as long in {device} as was estimated in {emulator}."
        if self.kind == "fails":
            failure = self.real.seen.failure_kind
            if self.emulated.run == self.real.run:
                return f"A kernel with a schedule listed here failed with {failure} in {device}, yet passes emulated."
            return f"A kernel that passed on the emulator in {emulator} failed with {failure} in {device}."
        failure = self.emulated.seen.failure_kind
        return f"A kernel that failed with {failure} on the emulator in {emulator} passed in {device}."


class Ledger:
    """The latest results for one model. It does not matter whether the emulator's or the device's came first."""

    def __init__(self, library: Library, evidence: Evidence, card_id: str) -> None:
        self._path = library.folder / "observations" / f"{evidence.target}-{evidence.model}.json"
        self._new = [_sighting(evidence, seen, card_id) for seen in evidence.observations]
        old = msgspec.json.decode(self._path.read_bytes(), type=list[Sighting]) if self._path.exists() else []
        latest = {_slot(sighting): sighting for sighting in old}
        for sighting in self._new:
            latest.pop(_slot(sighting), None)
            latest[_slot(sighting)] = sighting
        self._all, self._run = list(latest.values())[-MAX_SIGHTINGS:], evidence.run_id

    def save(self) -> None:
        write_atomically(self._path, msgspec.json.encode(self._all))

    def contradictions(self) -> Iterator[Contradiction]:
        """Those in which this run is one side."""
        timed: dict[tuple[str, str], list[Contradiction]] = {}
        for emulated, real in self._pairs():
            said, found = emulated.seen, real.seen
            if said.failure_kind is None and found.failure_kind in REFUTING:
                yield Contradiction("fails", emulated, real)
            elif said.failure_kind in REFUTABLE and found.failure_kind is None:
                yield Contradiction("passes", emulated, real)
            elif said.time_us and found.time_us and max(said.time_us, found.time_us) >= SHORTEST_US:
                one = Contradiction("time", emulated, real, found.time_us / said.time_us)
                timed.setdefault((emulated.run, real.run), []).append(one)
        for cases in timed.values():  # a card gives a run's mean, so one case that is off does not make it wrong
            if not 1 / FAR < (ratio := geometric_mean(case.ratio for case in cases)) < FAR:
                yield cases[0]._replace(ratio=ratio)

    def _pairs(self) -> Iterator[tuple[Sighting, Sighting]]:
        on_devices: dict[str, list[Sighting]] = {}
        for real in (each for each in self._all if each.seen.executed_on != "emulator"):
            on_devices.setdefault(real.seen.subject, []).append(real)
        for emulated in (each for each in self._all if each.seen.executed_on == "emulator"):
            for real in on_devices.get(emulated.seen.subject, []):
                if self._run in (emulated.run, real.run):
                    yield emulated, real


def _sighting(evidence: Evidence, seen: Observation, card_id: str) -> Sighting:
    """A run's card rests on the cases that ended as the run did."""
    supports = (seen.executed_on, seen.failure_kind) == (evidence.executed_on, evidence.failure_kind)
    return Sighting(evidence.run_id, evidence.soc, card_id if supports else None, seen)


def _slot(sighting: Sighting) -> tuple[object, ...]:
    """A device's later pass does not replace its failure, since a race shows only now and then."""
    seen = sighting.seen
    return seen.subject, seen.executed_on, seen.failure_kind, sighting.card if seen.executed_on == "emulator" else None
