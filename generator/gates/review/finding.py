"""What one of the review's checks found."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from generator.contract import Basis, Outcome
from generator.gates.work import Work

MAX_NAMED = 4


class Finding(NamedTuple):
    outcome: Outcome
    basis: Basis | None
    evidence: str


Check = Callable[[Work], Finding]


def found(holds: object, basis: Basis, evidence: str) -> Finding:
    return Finding("earned" if holds else "lost", basis, evidence)


def not_checked(why: str) -> Finding:
    return Finding("not_checked", None, why)


def some(names: Iterable[str]) -> str:
    distinct = [name[:60] for name in dict.fromkeys(names)]
    return ", ".join(distinct[:MAX_NAMED]) + (f" and {rest} more" if (rest := len(distinct[MAX_NAMED:])) else "")


NOTHING_PASSED = not_checked("No case passed.")
NOTHING_LOWERED = not_checked("No kernel was lowered.")
