"""Which card a run belongs on, and how that card starts out."""

from typing import NamedTuple

from generator.contract import Evidence, FailureKind, Family, Paradigm, Target
from knowledge_base.learning.guidance import GUIDANCE

AUTHOR = "process:opwright"
FOLDER = "learned"

# Each target's name, and the words by which cards name its platform. We write the first.
TARGET_NAMES: dict[Target, str] = {"ascend950": "Ascend 950"}
PLATFORMS: dict[Target, tuple[str, ...]] = {"ascend950": ("950", "ascend950", "a5")}

_SCHEDULES_BODY = """\
Start from a schedule below when designing a similar operator. Each was part of a run that passed all its cases,
on the emulator or on a device as its line says, which shows that it works there and not that it is the fastest.

## Schedules

## Evidence
"""


class Lesson(NamedTuple):
    card_id: str
    type: str
    title: str
    description: str
    body: str
    tags: list[str]  # those that this run adds to the card


def lesson_of(evidence: Evidence) -> Lesson | None:
    """None for a run that neither failed nor passed cleanly, such as one that was cancelled."""
    if evidence.failure_kind:
        return _failure(evidence, evidence.failure_kind)
    if evidence.schedules and evidence.cases.passed == evidence.cases.total > 0:
        return _clean_pass(evidence)
    return None


def family_tag(family: Family, paradigms: list[Paradigm]) -> str:
    """The tag that similar runs share. Operators of no known family are only alike if their paradigms are."""
    return ".".join(["family", family, *(sorted(set(paradigms)) if family == "other" else [])]).lower()


def schedules_id(target: Target, family: Family) -> str:
    return f"{FOLDER}/{target}/{family}"


def failures_folder(target: Target) -> str:
    return f"{FOLDER}/{target}/failures/"


def _clean_pass(evidence: Evidence) -> Lesson:
    target = TARGET_NAMES[evidence.target]
    return Lesson(
        card_id=schedules_id(evidence.target, evidence.family),
        type="Optimization",
        title=f"Schedules that passed for {evidence.family} operators on {target}",
        description=f"Tile sizes, core counts and buffering from {evidence.family} runs that passed.",
        body=_SCHEDULES_BODY,
        tags=["schedule", family_tag(evidence.family, evidence.paradigms)],
    )


def _failure(evidence: Evidence, kind: FailureKind) -> Lesson:
    """Every failure is recorded, but preflight goes by family tags, and only one that teaches gets such a tag."""
    guidance = GUIDANCE[kind]
    # A limit that was hit before the model's family was known is the task's own doing.
    teaches = guidance.about == "kernel" or (guidance.about == "limits" and evidence.family != "other")
    return Lesson(
        card_id=failures_folder(evidence.target) + kind,
        type="Runbook",
        title=f"{guidance.title} ({kind})",
        description=guidance.symptom,
        body=f"## Fix\n\n{guidance.fix}\n\n## Evidence\n",
        tags=["failure", *([family_tag(evidence.family, evidence.paradigms)] if teaches else [])],
    )
