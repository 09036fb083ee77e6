"""Tries on the emulator what failed on a device: it can name the line, or its pass shows that it missed something."""

from contextlib import suppress

from msgspec.structs import replace

from generator.contract import CaseVerdict, FailureError
from generator.judge import CaseInfo, Judge
from generator.workflow.state import Attempt

MAX_CASES = 3
EMULATOR_PASSES = "The emulator passes this case{reduced}. Its arithmetic is not the chip's bit for bit."


def wanted(attempt: Attempt) -> list[CaseVerdict]:
    """The first failures that are the kernel's own and came from running it."""
    failed = [
        verdict
        for verdict in attempt.verdicts + attempt.unseen
        if verdict.status == "failed" and verdict.kernels and verdict.failure
        if verdict.failure.failure_class != "B" and verdict.failure.kind not in ("build", "memory")
    ]
    return failed[:MAX_CASES]


def add(attempt: Attempt, failed: list[CaseVerdict], emulator: Judge, cases: list[CaseInfo]) -> None:
    names = {verdict.name for verdict in failed}
    with suppress(FailureError):  # the device's verdict stands without it
        attempt.emulated = emulator.judge([case for case in cases if case.name in names])
        # Which sizes are derived from a case depends on the other cases, so all are needed to meet the same ones.
        attempt.emulated += emulator.judge_unseen(cases) if any("." in name for name in names) else []
    opinions = {(verdict.name, verdict.inputs): verdict for verdict in attempt.emulated}
    for verdicts in (attempt.verdicts, attempt.unseen):
        verdicts[:] = [_annotated(each, opinions.get((each.name, each.inputs))) for each in verdicts]


def _annotated(verdict: CaseVerdict, emulated: CaseVerdict | None) -> CaseVerdict:
    if not emulated or not verdict.failure or verdict.status != "failed":
        return verdict
    finding = verdict.failure.finding
    if found := emulated.failure:
        finding = finding or found.finding
        note = f"The emulator fails it too{f', at {found.place}' if found.place else ''}: {found.message}"
    else:
        note = EMULATOR_PASSES.format(reduced=" at a reduced size" if emulated.reduced_to else "")
    message = f"{verdict.failure.message}\n{note}"
    return replace(verdict, failure=replace(verdict.failure, message=message, finding=finding))
