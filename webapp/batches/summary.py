"""A batch's table: a row for each task, and the totals."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from datetime import datetime
from statistics import geometric_mean, median
from typing import Any, Literal

from django.db.models import Count, QuerySet
from django.utils.text import Truncator
from msgspec import Struct
from msgspec.structs import astuple

from generator import contract
from webapp.batches.models import Batch, Entry
from webapp.fleet.waiting import waiting_for
from webapp.reviews.models import State, state_of
from webapp.runs import queue
from webapp.runs.models import UNFINISHED

SPEEDUP_MARKS = (0.6, 0.8, 1.0)
MAX_FOLDERS = 20
MAX_FAILURE = 300  # characters; the run has the whole message

Status = Literal[contract.Status, "not_launched", "pruned"]


class Row(Struct):
    """Only a task that passed has a `timing`, whose `method` says whether it is an estimate."""

    task: str
    status: Status
    run: int | None = None
    executed_on: contract.Executor | None = None
    cases: contract.CaseCounts | None = None
    timing: contract.Timing | None = None
    seconds: float | None = None
    resources: contract.Resources | None = None
    review: State | None = None
    failure_kind: contract.FailureKind | None = None
    failure: str | None = None

    @property
    def refused(self) -> bool:
        return self.failure_kind == "unsupported"


class Spread(Struct):
    """Over the runs that have ended."""

    median: float
    worst: float
    worst_task: str


class Coverage(Struct):
    """`refused` counts the tasks that the compiler does not cover; their rows name the operator."""

    tasks: int
    passed: int
    refused: int


class Totals(Struct):
    """The ratios are geometric means. `speedups_reaching` counts the `measured` tasks at 0.6, 0.8 and 1.0 or more."""

    coverage: Coverage
    folders: dict[str, Coverage]  # by the first part of the tasks' paths, if there are several
    cases: contract.CaseCounts
    timing_method: contract.TimingMethod | None
    roofline_ratio: float | None
    measured: int
    speedup: float | None
    speedups_reaching: dict[str, int]
    seconds: float
    task_seconds: Spread | None
    cpu_seconds: Spread | None
    peak_bytes: Spread | None


class BatchSummary(Struct, kw_only=True):
    id: int
    name: str
    owner: str | None
    target: str
    executor: str
    created: datetime
    finished: bool
    tasks: int
    statuses: dict[str, int]


class BatchDetail(BatchSummary, kw_only=True):
    """`ignored` names the first of the files that were neither a task nor a part of one."""

    waiting_for: str | None
    totals: Totals
    rows: list[Row]
    ignored: list[str]


class BatchList(Struct):
    count: int
    next: str | None
    previous: str | None
    results: list[BatchSummary]


def all_batches() -> QuerySet[Batch]:
    return Batch.objects.select_related("owner").order_by("-id")


def summaries(batches: Sequence[Batch]) -> list[BatchSummary]:
    statuses: dict[int, Counter[str]] = {batch.pk: Counter() for batch in batches}
    groups = Entry.objects.filter(batch__in=statuses).values_list("batch", "run__status", "problem").order_by()
    for batch_id, status, problem, count in groups.annotate(Count("id")):
        statuses[batch_id][status or _without_run(problem)] += count
    return [BatchSummary(**_heading(batch, statuses[batch.pk])) for batch in batches]


def detail(batch: Batch) -> BatchDetail:
    rows = [_row(entry) for entry in batch.entries.select_related("run__review").defer("run__request_json")]
    heading = _heading(batch, Counter(row.status for row in rows))
    waiting = None if "running" in heading["statuses"] else _waiting(batch)
    return BatchDetail(**heading, waiting_for=waiting, totals=_totals(rows), rows=rows, ignored=batch.ignored)


def _waiting(batch: Batch) -> str | None:
    first = queue.queued().filter(batch_entry__batch=batch).first()
    return waiting_for([first]).get(first.pk) if first else None


def _heading(batch: Batch, statuses: Counter[str]) -> dict[str, Any]:
    return {
        "id": batch.pk,
        "name": batch.name,
        "owner": batch.owner and batch.owner.username,
        "target": batch.target,
        "executor": batch.executor,
        "created": batch.created,
        "finished": not any(statuses[status] for status in UNFINISHED),
        "tasks": statuses.total(),
        "statuses": dict(sorted(statuses.items())),
    }


def _without_run(problem: str) -> Status:
    return "not_launched" if problem else "pruned"


def _row(entry: Entry) -> Row:
    if not (run := entry.run):
        return Row(entry.path, _without_run(entry.problem), failure=entry.problem or None)
    result = run.result
    return Row(
        entry.path,
        result.status,
        run.pk,
        executed_on=result.executed_on,
        cases=result.cases if result.cases.total else None,
        timing=result.timing if result.status == "passed" else None,
        seconds=run.seconds,
        resources=result.resources if run.finished and result.resources.peak_bytes else None,
        review=state_of(run),
        failure_kind=result.failure.kind if result.failure else None,
        failure=_first_line(result.failure.message) if result.failure else None,
    )


def _first_line(message: str) -> str:
    return Truncator(message.strip().partition("\n")[0]).chars(MAX_FAILURE)


def _totals(rows: list[Row]) -> Totals:
    """A batch has one executor, so its times are all estimates or all measurements."""
    counts = [row.cases for row in rows if row.cases]
    timings = [row.timing for row in rows if row.timing]
    speedups = [timing.speedup for timing in timings if timing.speedup]
    used = {row.task: row.resources for row in rows if row.resources}
    return Totals(
        coverage=_coverage(rows),
        folders=_by_folder(rows),
        cases=contract.CaseCounts(*(sum(column) for column in zip(*map(astuple, counts), strict=True))),
        timing_method=timings[0].method if timings else None,
        roofline_ratio=_geomean(timing.roofline_ratio for timing in timings),
        measured=len(speedups),
        speedup=_geomean(speedups),
        speedups_reaching={str(mark): sum(each >= mark for each in speedups) for mark in SPEEDUP_MARKS if speedups},
        seconds=sum(row.seconds or 0.0 for row in rows),
        task_seconds=_spread({row.task: row.seconds for row in rows if row.seconds}),
        cpu_seconds=_spread({task: each.cpu_seconds for task, each in used.items()}),
        peak_bytes=_spread({task: each.peak_bytes for task, each in used.items()}),
    )


def _coverage(rows: list[Row]) -> Coverage:
    return Coverage(len(rows), sum(row.status == "passed" for row in rows), sum(row.refused for row in rows))


def _by_folder(rows: list[Row]) -> dict[str, Coverage]:
    folders = defaultdict(list)
    for row in (row for row in rows if "/" in row.task):
        folders[row.task.partition("/")[0]].append(row)
    return {name: _coverage(inside) for name, inside in folders.items()} if 1 < len(folders) <= MAX_FOLDERS else {}


def _spread(values: dict[str, float]) -> Spread | None:
    if not values:
        return None
    worst = max(values, key=values.__getitem__)
    return Spread(median(values.values()), values[worst], worst)


def _geomean(values: Iterable[float]) -> float | None:
    positive = [value for value in values if value > 0]
    return round(geometric_mean(positive), 3) if positive else None
