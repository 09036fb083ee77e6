"""What a run still allows, and when it stops. All of it follows from the attempts, so no counter can drift."""

import re
from collections import Counter
from typing import TYPE_CHECKING, get_args

from msgspec.structs import asdict

from generator.contract import BadInputKind, Budgets, Failure, Stage, Stop

if TYPE_CHECKING:
    from generator.workflow.state import Attempt, State

REPEATS = 3
# An author can help a case that is too large, with kernels that take their sizes as arguments.
TASKS_FAULT = set(get_args(BadInputKind)) - {"too_large", "bad_candidate"}
# What moves while an error stays the same: addresses, numbers, shapes, generated names' suffixes and layout.
COSMETIC = re.compile(r"0x[0-9a-f]+|\b\d[\d.]*(?:e[-+]?\d+)?|_\d+\b|[\s,^~-]")


def left(state: "State") -> Budgets:
    spent: Counter[str] = Counter(attempt.stage for attempt in _counted(state))
    spent["design"] += len(state.designs[1:])
    return Budgets(**{stage: limit - spent[stage] for stage, limit in asdict(Budgets()).items()})


def next_stage(state: "State") -> Stage | None:
    """What another candidate would count as, or None if the budget for that is spent."""
    stage, budgets = _wanted(state), left(state)
    if stage == "quick" and not budgets.quick:
        stage = "deep"
    return stage if stage == "first" or getattr(budgets, stage) > 0 else None


def is_repeated(state: "State") -> bool:
    """Whether the last attempts all failed with one error of class A, though its lines and sizes may have moved."""
    errors = [_signature(attempt.failure) for attempt in _counted(state)[-REPEATS:]]
    return not state.best and len(errors) == REPEATS and errors[0] is not None and len(set(errors)) == 1


def stop(state: "State") -> Stop | None:
    """Why the author is asked for nothing after the last attempt."""
    failure = state.attempts[-1].failure
    if failure and failure.failure_class == "B":
        return "environment"
    if failure and failure.kind in TASKS_FAULT:
        return "task"
    if not next_stage(state):
        return "budget"
    return "repeated" if failure and failure.failure_class == "C" else None


def _counted(state: "State") -> list["Attempt"]:
    """An author pays neither for our faults nor for the compiler's."""
    own = [attempt for attempt in state.attempts if attempt.author != "compiler"]
    return [attempt for attempt in own if not attempt.errored]


def _wanted(state: "State") -> Stage:
    if state.best:
        return "improve"
    last = next(reversed(_counted(state)), None)
    if not last or not last.failure:
        return "first"
    if last.failure.kind == "gate":
        return "review" if all(gate.name == "review" for gate in last.failed_gates) else "design"
    return "quick" if last.failure.failure_class == "D" else "code"


def _signature(failure: Failure | None) -> tuple[str, str] | None:
    if not failure or failure.failure_class not in "AC" or failure.kind == "gate":
        return None
    return failure.kind, COSMETIC.sub("", failure.message)
