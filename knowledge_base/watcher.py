"""The process that indexes edits made on disk as they happen, so that no search has to look for them."""

import logging
import signal
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import watchfiles

from knowledge_base.library import Library

# Notifications are lost when too many come at once, and some file systems send none. So the whole bundle is also
# scanned whenever it is quiet, with pauses long enough that scanning takes a fiftieth of one core.
_PAUSE_PER_SCAN = 50
_SHORTEST_PAUSE = 0.5
_MOST_PATHS = 1000


def watch(library: Library) -> None:
    with library.watched():
        scan_due = 0.0
        for paths in _changes(library.bundle.root):
            started = time.monotonic()
            if paths:
                library.synchronise(paths if len(paths) <= _MOST_PATHS else [""])
            elif started >= scan_due:
                library.bundle.scan()
                scan_due = started + max(_SHORTEST_PAUSE, (time.monotonic() - started) * _PAUSE_PER_SCAN)
                library.synchronise()


def _changes(root: Path) -> Iterator[set[str]]:
    """The paths in the bundle that changed, several times a second even if there are none."""
    while True:
        root.mkdir(parents=True, exist_ok=True)
        for changes in watchfiles.watch(
            root, watch_filter=None, debounce=200, step=20, rust_timeout=250, yield_on_timeout=True,
            ignore_permission_denied=True,
        ):  # fmt: skip
            paths = {path.removeprefix(str(root)).removeprefix("/") for _, path in changes}
            yield {path for path in paths if "/." not in f"/{path}"}
            if "" in paths:  # The folder itself may have been replaced, as by a fresh clone.
                break


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    logging.getLogger("watchfiles").setLevel(logging.ERROR)
    watch(Library(Path(sys.argv[1])))
