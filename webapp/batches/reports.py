"""A batch's table as CSV, as Markdown and in a terminal. In each, a task's name and its failure stay text."""

import csv
import io
import re
import sys
from collections.abc import Callable
from itertools import compress

from django.http import HttpResponse
from django.utils.http import content_disposition_header
from django.utils.text import slugify
from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from generator.workflow.documents import markdown
from webapp.batches.summary import BatchDetail, Coverage, Row, Spread

COLUMNS = [
    "task", "run", "status", "executed_on", "cases_passed", "cases_total", "cases_reduced", "timing", "geomean_us",
    "roofline_ratio", "speedup", "run_seconds", "cpu_seconds", "peak_bytes", "review", "failure_kind", "failure",
]  # fmt: skip
HEADINGS = ["Task", "Run", "Status", "Cases", "Time (µs)", "Over roofline", "Speed-up", "Took", "Memory", "Failure"]
METHODS = {"model": "estimated", "device": "measured"}


def as_csv(batch: BatchDetail) -> str:
    text = io.StringIO()
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerows([COLUMNS, *([_defused(value) for value in _values(row)] for row in batch.rows)])
    return text.getvalue()


def as_markdown(batch: BatchDetail) -> str:
    rows = [_cells(row, markdown.code) for row in batch.rows]
    title = f"# Batch {batch.id}: {markdown.code(batch.name)}"
    return markdown.document([title, markdown.bullets(_totals(batch, markdown.code)), markdown.table(HEADINGS, rows)])


def print_table(batch: BatchDetail) -> None:
    rows = [_cells(row, _printable) for row in batch.rows]
    filled = [any(column) for column in zip(*rows, strict=True)]
    table = Table(*(Column(heading, overflow="fold") for heading in compress(HEADINGS, filled)), box=box.SIMPLE_HEAD)
    for cells in rows:
        table.add_row(*map(Text, compress(cells, filled)))
    console = Console(width=None if sys.stdout.isatty() else 240, markup=False, highlight=False, emoji=False)
    console.print(table, *(f"{label}: {value}" for label, value in _totals(batch, _printable)), sep="\n")


def download(batch: BatchDetail, suffix: str) -> HttpResponse:
    if suffix == "csv":  # Without the byte order mark, Excel misreads Chinese names.
        response = HttpResponse(as_csv(batch).encode("utf-8-sig"), "text/csv; charset=utf-8")
    else:
        response = HttpResponse(as_markdown(batch), "text/markdown; charset=utf-8")
    name = f"{slugify(batch.name) or 'batch'}-{batch.id}.{suffix}"
    response["Content-Disposition"] = str(content_disposition_header(True, name))
    return response


def _cells(row: Row, quoted: Callable[[str], str]) -> list[str]:
    """A row under HEADINGS."""
    cases, timing = row.cases, row.timing
    emulated = " (emulated)" if row.status == "passed" and row.executed_on == "emulator" else ""
    return [
        quoted(row.task),
        str(row.run or ""),
        "refused" if row.refused else row.status.replace("_", " ") + emulated,
        f"{cases.passed} / {cases.total}" + (f", {cases.reduced} reduced" if cases.reduced else "") if cases else "",
        f"{timing.geomean_us:,.2f} ({METHODS[timing.method]})" if timing else "",
        f"{timing.roofline_ratio:.2f}×" if timing else "",
        f"{timing.speedup:.2f}×" if timing and timing.speedup else "",
        _seconds(row.seconds) if row.seconds else "",
        _gibibytes(row.resources.peak_bytes) if row.resources else "",
        quoted(row.failure) if row.failure else "",
    ]


def line(row: Row) -> str:
    """For a run that has just ended."""
    task, _, status, cases, _, _, _, took, _, failure = _cells(row, _printable)
    return "  ".join(filter(None, [task, status, cases, took, failure]))


def statuses(batch: BatchDetail) -> str:
    return ", ".join(f"{count} {status.replace('_', ' ')}" for status, count in batch.statuses.items())


def _totals(batch: BatchDetail, quoted: Callable[[str], str]) -> list[tuple[str, str]]:
    found = batch.totals
    lines = [
        ("Target", f"{batch.target}, on the {batch.executor}"),
        ("Tasks", f"{batch.tasks} ({statuses(batch)})"),
        ("Coverage", _coverage(found.coverage)),
        *((f"In {quoted(name)}", _coverage(inside)) for name, inside in found.folders.items()),
        ("Cases passed", f"{found.cases.passed} / {found.cases.total} ({found.cases.reduced} reduced)"),
    ]
    spreads: list[tuple[str, Spread | None, Callable[[float], str]]] = [
        ("A task took", found.task_seconds, _seconds),
        ("CPU time", found.cpu_seconds, _seconds),
        ("Peak memory, at most", found.peak_bytes, _gibibytes),
    ]
    for label, spread, unit in spreads:
        if spread:
            lines.append(
                (label, f"median {unit(spread.median)}, worst {unit(spread.worst)} ({quoted(spread.worst_task)})")
            )
    if found.timing_method and found.roofline_ratio:
        lines.append(("Over roofline", f"{found.roofline_ratio:.2f}× (geometric mean, {METHODS[found.timing_method]})"))
    if found.speedup:
        lines.append(("Speed-up over PyTorch", f"{found.speedup:.2f}× (geometric mean, measured)"))
    return lines + [(f"At least {mark}×", f"{n} of {found.measured}") for mark, n in found.speedups_reaching.items()]


def _coverage(found: Coverage) -> str:
    return f"{found.passed} / {found.tasks} passed, {found.refused} refused"


def _seconds(value: float) -> str:
    return f"{value:,.1f} s"


def _gibibytes(size: float) -> str:
    return f"{size / 2**30:.1f} GiB"


def _values(row: Row) -> list[object]:
    cases, timing = row.cases, row.timing
    return [
        *(row.task, row.run, row.status, row.executed_on),
        *((cases.passed, cases.total, cases.reduced) if cases else [None] * 3),
        *((METHODS[timing.method], timing.geomean_us, timing.roofline_ratio, timing.speedup) if timing else [None] * 4),
        row.seconds and round(row.seconds, 2),
        *((row.resources.cpu_seconds, row.resources.peak_bytes) if row.resources else [None] * 2),
        *(row.review, row.failure_kind, row.failure),
    ]


def _defused(value: object) -> object:
    """A spreadsheet would evaluate text that starts like a formula, even after a separator of its own locale."""
    return re.sub(r"(^|[;\t\r\n])(?=\s*[=+\-@])", r"\1'", value) if isinstance(value, str) else value


def _printable(text: str) -> str:
    return "".join(character if character.isprintable() else " " for character in text)
