"""`opwright knowledge export`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from knowledge_base.commands import Answer
from knowledge_base.commands.ingest import progress_bars
from knowledge_base.export.writing import DIALECTS, LOSSES_FILE, Request, export_to
from knowledge_base.library import live_library

_LOSSES_SHOWN = 10


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("target", type=Path, metavar="PATH", help="a new or empty folder, or a new .zip")
    parser.add_argument("--dialect", choices=DIALECTS, default="okf", help="default: okf, which is OKF 0.2")
    parser.add_argument("--under", default="", metavar="FOLDER", help="only this folder of the bundle")


def run(options: Namespace) -> Answer:
    with progress_bars() as progress:
        done = export_to(live_library(), options.target, Request(options.dialect, options.under), progress)
    is_strict = done.dialect != "okf"
    lines = [f"{loss.path}: {loss.what}" for loss in done.losses[: _LOSSES_SHOWN if is_strict else None]]
    if lines and is_strict:
        lines = [
            f"{done.dialect} could not hold all of {len(done.losses):,} files. {LOSSES_FILE} has the full list.",
            *lines,
        ]
    return Answer(done, "\n".join([*lines, f"Wrote {done.files:,} files to {options.target}."]))
