"""Execute queued runs, and resume any that an earlier worker left unfinished."""

import signal
import sys
from argparse import ArgumentParser, Namespace

from filelock import FileLock, Timeout

from generator import workflow
from webapp import home


def add_arguments(parser: ArgumentParser) -> None:
    """It takes none."""


def run(options: Namespace) -> int:
    # Every step survives a crash, so the cleanest way to stop is at once. The sandbox's jobs end with their owner.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    with workflow.LandlockSandbox(hidden=[home.location()]) as sandbox:
        home.set_up()
        from webapp.runs.worker import work

        with _only_worker():
            work(sandbox)


def _only_worker() -> FileLock:
    """A starting worker resumes all unfinished runs, so a second one would repeat what the first is doing."""
    lock = FileLock(home.location() / "worker.lock")
    try:
        lock.acquire(blocking=False)
    except Timeout:
        print("Another worker serves this data folder. This one takes over when that one stops.", file=sys.stderr)
    return lock
