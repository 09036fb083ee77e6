"""Write the database and the data folder to one private file. The server can go on running."""

import sys
from argparse import ArgumentParser, Namespace
from functools import cache
from pathlib import Path

from webapp.upkeep.command import count, megabytes, set_up_existing, tidily


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("file", type=Path, metavar="FILE", help="the file to write, such as opwright.tar.gz")
    parser.add_argument("--overwrite", action="store_true", help="replace FILE, once the new backup is whole")


def run(options: Namespace) -> int:
    with tidily("No backup was written"):
        set_up_existing()
        from webapp.upkeep.backup import back_up

        manifest = back_up(options.file, options.overwrite, _warn_once)
    runs, tasks = manifest.tables["runs_run"].rows, manifest.tables["archive_archivedtask"].rows
    held = f"the accounts, the cards, {count(runs, 'run')} and {count(tasks, 'archived task')}"
    print(f"Wrote {options.file} ({megabytes(options.file.stat().st_size)}), with {held}.")
    print("It holds the server's key and its users' code, so keep it private.")
    return 0


@cache
def _warn_once(message: str) -> None:
    print(f"opwright: {message}", file=sys.stderr)
