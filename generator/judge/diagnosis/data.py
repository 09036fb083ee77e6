"""What a diagnosis and its jobs tell each other."""

from pathlib import Path
from typing import Annotated

from msgspec import Meta, Struct

from generator.contract import CaseChoice, Check, Clue, Spread
from generator.judge.data import Comparing, TaskFiles, Trial

Lengths = tuple[int, ...]  # of a case's independent axes
Positive = Annotated[int, Meta(ge=1)]
WRITERS = "writers"  # the side under which a replay notes who last stored each element of an output
BLOCKS_PER_LAUNCH = 2**16
# The floats that stand in for a case's own, by the purpose of their trial.
SIMPLE_INPUTS = {
    "zeros": "all zeros",
    "ones": "all ones",
    "small": "values scaled to at most 1/16",
    "positive": "magnitudes only",
}


class Choosing(Struct, frozen=True):
    task: TaskFiles
    choice: CaseChoice
    full_size: bool = False


class Resizing(Struct, frozen=True):
    task: TaskFiles
    name: str  # of the verdict
    sizes: list[int]  # at which it failed
    wanted: list[Lengths] = []


class AxisInfo(Struct, frozen=True):
    label: Annotated[str, Meta(max_length=120)]  # "dimension 1 of x"
    length: int  # at the failing size
    step: Positive
    inner: bool  # one of an input's last two dimensions, which tiles and copies follow


class Resized(Struct, frozen=True):
    axes: list[AxisInfo]
    failing: Trial
    trials: list[Trial | None]  # None where the model rejects the lengths


class Examining(Struct, frozen=True):
    task: TaskFiles
    results: Comparing  # of one entry
    inputs: Path
    output: int


class Findings(Struct):
    """Each check that ran is among the clues or among those ruled out."""

    spread: Spread | None = None
    clues: Annotated[list[Clue], Meta(max_length=16)] = []
    ruled_out: Annotated[list[Check], Meta(max_length=32)] = []

    def note(self, check: Check, found: Clue | None) -> None:
        if found:
            self.clues.append(found)
        else:
            self.ruled_out.append(check)

    def could_be_rounding(self) -> bool:
        """Not if the errors keep to one place, or a check has already said what the wrong values are."""
        explained = any(clue.check in ("constant", "sign", "shift", "transposed", "permuted") for clue in self.clues)
        return not explained and self.spread is not None and self.spread.region in ("everywhere", "scattered")

    def extend(self, other: "Findings") -> None:
        self.spread = self.spread or other.spread
        self.clues += other.clues
        self.ruled_out += other.ruled_out
