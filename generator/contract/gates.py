"""What the workflow's gates say of an attempt, and its 100-point review."""

from typing import Literal

from msgspec import Struct

GateName = Literal["reading", "design", "in_place", "review"]
GateStatus = Literal["passed", "failed", "not_checked", "not_applicable"]
Dimension = Literal["build", "architecture", "coding", "performance", "tests", "precision", "documents"]
# What a point's check looked at. "estimate" is the emulator's timing model; "vendor" is the vendor's compiler.
Basis = Literal["source", "documents", "lowering", "vendor", "emulator", "estimate", "device"]
Outcome = Literal["earned", "lost", "not_checked"]
Grade = Literal["pass", "pass_with_notes", "fail"]


class Gate(Struct, frozen=True):
    """`summary` and `problems` may quote submitted text."""

    name: GateName
    status: GateStatus
    summary: str  # one sentence: what was checked, or why nothing was
    problems: list[str] = []  # each says what to add or change


class Point(Struct, frozen=True):
    """One item of the review, which is earned whole or not at all. `evidence` may quote submitted text."""

    name: str
    dimension: Dimension
    title: str
    worth: int
    required: bool  # losing it fails the review, whatever the score
    outcome: Outcome
    basis: Basis | None  # None unless a check ran
    evidence: str  # what the check found, or why none ran


class Review(Struct, frozen=True):
    """`earned`, `lost` and `not_checked` add up to 100."""

    grade: Grade
    earned: int
    lost: int
    not_checked: int
    points: list[Point]
