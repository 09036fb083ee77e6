"""Runs as JSON, for the REST API."""

from datetime import datetime

from msgspec import Struct, structs

from generator import contract
from webapp.runs import files
from webapp.runs.models import Run


class RunSummary(contract.Result, frozen=True, kw_only=True):
    """A run's result, and which run it is. `seconds` is null until the run has ended."""

    id: int
    name: str
    owner: str | None
    created: datetime
    seconds: float | None


class RunDetail(RunSummary, frozen=True, kw_only=True):
    request: contract.Request
    phases: list[contract.PhaseRecord]


class RunList(Struct):
    count: int
    next: str | None
    previous: str | None
    results: list[RunSummary]


class RunCases(Struct):
    """A verdict for each case and each unseen size that has been judged so far."""

    executed_on: contract.Executor | None
    timing_method: str | None
    cases: list[contract.CaseVerdict]
    unseen_sizes: list[contract.CaseVerdict]


class TaskFile(Struct):
    path: str
    bytes: int


def summary(run: Run) -> RunSummary:
    owner = run.owner.username if run.owner else None
    return RunSummary(
        **structs.asdict(run.result), id=run.pk, name=run.name, owner=owner, created=run.created, seconds=run.seconds
    )


def detail(run: Run) -> RunDetail:
    return RunDetail(**structs.asdict(summary(run)), request=run.request, phases=run.phase_records())


def cases(run: Run) -> RunCases:
    state = files.state(run)
    result = state.result()
    return RunCases(result.executed_on, result.timing.method if result.timing else None, state.verdicts, state.unseen)
