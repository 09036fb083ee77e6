"""`opwright knowledge ingest`."""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from rich import progress as bars
from rich.console import Console

from knowledge_base.access import command_line_actor
from knowledge_base.commands import Answer
from knowledge_base.ingest import sources
from knowledge_base.ingest.batch import Progress, Terms, ingest
from knowledge_base.ingest.report import OUTCOMES, Item, Report
from knowledge_base.library import live_library

_PLAIN_LINES = 20


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("paths", nargs="+", type=Path, metavar="PATH", help="a folder, a zip, a card or a trace.md")
    parser.add_argument("--dry-run", action="store_true", help="report what would happen, and change nothing")
    parser.add_argument("--into", default="", metavar="FOLDER", help="a folder of the bundle to put the files in")
    parser.add_argument("--overwrite", action="store_true", help="also replace cards edited, retired or deleted here")


def run(options: Namespace) -> Answer:
    files = [file for path in options.paths for file in sources.from_path(path)]
    terms = Terms(command_line_actor(), True, options.dry_run, options.into, options.overwrite)
    with progress_bars() as progress:
        report = ingest(live_library(), files, terms, progress)
    return Answer(report, _text(report), exit_code=1 if report.refused else 0)


@contextmanager
def progress_bars() -> Iterator[Progress]:
    """A bar for each stage, when standard error is a terminal."""
    console = Console(stderr=True)
    columns = [bars.TextColumn("{task.description}"), bars.BarColumn(), bars.MofNCompleteColumn()]
    stages: dict[str, bars.TaskID] = {}
    with bars.Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as display:

        def show(stage: str, done: int, total: int) -> None:
            if stage not in stages:
                stages[stage] = display.add_task(stage)
            display.update(stages[stage], completed=done, total=total)

        yield show


def _text(report: Report) -> str:
    """Every file that has a cause or replaced something, and the others too if they are few."""
    is_short = len(report.files) <= _PLAIN_LINES
    lines = [_line(item) for item in report.files if item.cause or item.outcome == "updated" or is_short]
    counts = ", ".join(f"{getattr(report, outcome):,} {outcome}" for outcome in OUTCOMES)
    return "\n".join([*lines, f"Dry run, nothing was written: {counts}." if report.dry_run else f"{counts}."])


def _line(item: Item) -> str:
    card = f" -> {item.id}" if item.id and item.path != f"{item.id}.md" else ""
    return f"{item.outcome:<10}{item.path}{card}" + (f": {item.cause}" if item.cause else "")
