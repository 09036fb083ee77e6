"""Restore a backup into an empty data folder, and an empty database if OPWRIGHT_DATABASE_URL names one."""

import os
from argparse import ArgumentParser, Namespace
from pathlib import Path

from webapp import home
from webapp.upkeep.command import count, tidily


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("file", type=Path, metavar="FILE", help="a file that `opwright backup` wrote")


def run(options: Namespace) -> int:
    os.environ["DJANGO_SETTINGS_MODULE"] = "webapp.settings"
    with tidily("Nothing was restored"):
        from webapp.upkeep.restore import restore

        manifest = restore(options.file)
    from knowledge_base.library import live_library
    from webapp.archive import index
    from webapp.runs.models import Run
    from webapp.runs.queue import queued

    print(f"Restored the backup of {manifest.created:%Y-%m-%d %H:%M} UTC into {home.location()}.")
    print("Building the search indexes...", flush=True)
    cards, tasks = len(live_library().snapshot().entries), len(index.current().entries)
    print(f"It has {count(Run.objects.count(), 'run')}, {count(cards, 'card')} and {count(tasks, 'archived task')}.")
    if unfinished := queued().count():
        print(f"{count(unfinished, 'unfinished run')} will go on when a worker starts.")
    return 0
