"""Chooses the few cases that an author works against, so that each way in which cases differ is seen early."""

from collections.abc import Sequence
from typing import get_args

from msgspec import Struct

from generator.judge.data import CaseInfo, TraitKind

MAX_SELECTED = 10


class Selection(Struct, frozen=True):
    case: CaseInfo
    reason: str


def select_cases(cases: Sequence[CaseInfo]) -> list[Selection]:
    """Greedy cover, by the order of TraitKind; of equals, the smaller case wins. Returned in the task's order."""
    traits = _traits(cases)
    covered: set[tuple[TraitKind, str]] = set()
    reasons: dict[str, str] = {}

    def news(case: CaseInfo) -> list[tuple[TraitKind, str]]:
        return [trait for trait in traits[case.name] if trait not in covered]

    def gain(case: CaseInfo) -> list[int]:
        kinds = [kind for kind, _ in news(case)]
        return [*map(kinds.count, get_args(TraitKind)), -case.elements]

    while len(reasons) < min(len(cases), MAX_SELECTED):
        best = max((case for case in cases if case.name not in reasons), key=gain)
        if not news(best) and len(cases) > MAX_SELECTED:
            break
        plain = [text for kind, text in news(best) if kind != "combination"]
        reasons[best.name] = "; ".join(plain or [text for _, text in news(best)]) or "there is room for every case"
        covered.update(traits[best.name])
    return [Selection(case, reasons[case.name]) for case in cases if case.name in reasons]


def _traits(cases: Sequence[CaseInfo]) -> dict[str, list[tuple[TraitKind, str]]]:
    traits = {case.name: list(case.traits) for case in cases}
    if len({case.elements for case in cases}) > 1:
        traits[min(cases, key=lambda case: case.elements).name].append(("extreme", "the smallest"))
        traits[max(cases, key=lambda case: case.elements).name].append(("extreme", "the largest"))
    return traits
