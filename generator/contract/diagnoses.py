"""What the judge found out about a failure, and how one case at one size is named so that it can be judged again."""

import re
from typing import Annotated, Literal

from msgspec import Meta, Struct

Region = Literal["everywhere", "one_element", "tail", "head", "one_slice", "one_core", "periodic", "range", "scattered"]
Check = Literal[
    # Quick: read from the failing tensors and from the other verdicts.
    "constant", "special", "overflow", "sign", "scale", "offset", "row_scale", "shift", "transposed", "permuted",
    "rounding", "input_range", "dtypes", "cases", "growth",
    # Deep: each runs the kernels or the model again.
    "alignment", "tiles", "simple_inputs", "intermediate",
]  # fmt: skip
Sentence = Annotated[str, Meta(max_length=600)]
MAX_ELEMENTS = 3  # of the expected result, in one diagnosis
CHOICE = re.compile(r"([1-9]\d{0,5}(?:\.[1-9]\d{0,5})?)(?::(-?\d{1,19}(?:,-?\d{1,19}){0,255}))?(?:@(\d{1,20}))?", re.A)


class CaseChoice(Struct, frozen=True):
    """The value of `--case`: NAME[:SIZES][@SEED], such as "3" or "3:1,33@2718"."""

    name: str  # a CaseVerdict.name
    sizes: tuple[int, ...] | None = None  # every dimension and integer argument, the constructor's first
    seed: int | None = None

    @classmethod
    def parse(cls, text: str) -> "CaseChoice":
        """Raises ValueError, with a message for the user."""
        if not (found := CHOICE.fullmatch(text.strip())):
            raise ValueError(
                f"{text[:60]!r} does not name a case. Give its number, such as 3, or copy the value from a failed "
                "verdict, such as 3:1,33@2718."
            )
        name, sizes, seed = found.groups()
        if "." in name and not sizes:
            raise ValueError(f"{name} is an unseen size, so it needs its sizes: copy the value from its verdict.")
        return cls(name, tuple(map(int, sizes.split(","))) if sizes else None, int(seed) if seed else None)

    @property
    def case(self) -> str:
        """The task's own case, from which any other size is derived."""
        return self.name.partition(".")[0]

    def __str__(self) -> str:
        sizes = ":" + ",".join(map(str, self.sizes)) if self.sizes else ""
        return f"{self.name}{sizes}{'' if self.seed is None else f'@{self.seed}'}"


class WrongElement(Struct, frozen=True):
    index: list[int]
    got: str  # as text, since JSON has no NaN; "unwritten" if no kernel stored it
    expected: str


class Spread(Struct, frozen=True):
    """Where in one output the errors lie."""

    region: Region
    text: Sentence
    output: int
    wrong: int
    total: int
    axis: int | None = None  # of a tail, a head, a slice or a period; None if it runs along the flattened output
    worst: Annotated[list[WrongElement], Meta(max_length=MAX_ELEMENTS)] = []


class Clue(Struct, frozen=True):
    """The result of one check that ran. `hint` is what usually causes it, and is not itself a finding."""

    check: Check
    text: Sentence
    hint: Sentence | None = None


class Reproduction(Struct, frozen=True):
    """The smallest size at which the judge saw the same failure. A smaller one may exist."""

    case: str  # a CaseChoice, as text
    inputs: str  # "x: float16[1, 33]"
    command: str
    tried: int = 0  # other sizes that ran


class Diagnosis(Struct, frozen=True):
    stage: Literal["quick", "deep"]
    spread: Spread | None = None  # for wrong or unwritten elements
    smallest: Reproduction | None = None
    clues: list[Clue] = []
    ruled_out: list[Check] = []  # the checks that ran and found nothing
    note: str | None = None  # why something is missing

    def lines(self) -> list[str]:
        """The whole diagnosis in words, for a terminal or a prompt."""
        lines = []
        if spread := self.spread:
            worst = "; ".join(f"{each.index} got {each.got}, expected {each.expected}" for each in spread.worst)
            lines += [f"Where: {spread.text}", f"Worst: {worst}."]
        lines += [clue.text + (f" Usual cause: {clue.hint}" if clue.hint else "") for clue in self.clues]
        if self.ruled_out:
            lines.append(f"Checked, and not found: {', '.join(self.ruled_out).replace('_', ' ')}.")
        if self.smallest:
            lines += [f"Smallest failing size found: {self.smallest.inputs}", f"Reproduce: {self.smallest.command}"]
        return [*lines, self.note] if self.note else lines
