"""The process that indexes edits made on disk as they happen, so that no search has to look for them."""

import logging
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import watchfiles

from knowledge_base.library import Library

# Notifications are lost when too many come at once, and some file systems send none. So the whole bundle is also
# scanned now and then, with pauses long enough that scanning takes a fiftieth of one core.
_PAUSE_PER_SCAN = 50
_SHORTEST_PAUSE = 0.5
_MOST_PATHS = 1000
_RETRY_SECONDS = 60


def watch(library: Library) -> None:
    with library.watched():
        scan_due = 0.0
        for paths in _changes(library.bundle.root):
            if paths:
                library.synchronise(paths if len(paths) <= _MOST_PATHS else [""])
            if (started := time.monotonic()) >= scan_due:
                is_current = library.is_current()
                scan_due = started + max(_SHORTEST_PAUSE, (time.monotonic() - started) * _PAUSE_PER_SCAN)
                if not is_current:
                    library.synchronise()


def _changes(root: Path) -> Iterator[set[str]]:
    """The paths in the bundle that changed, several times a second even if there are none."""
    while True:
        root.mkdir(parents=True, exist_ok=True)
        notifications = watchfiles.watch(
            root, watch_filter=None, debounce=200, step=20, rust_timeout=250, yield_on_timeout=True,
            ignore_permission_denied=True,
        )  # fmt: skip
        for turn, changes in enumerate(notifications):
            paths = {path.removeprefix(str(root)).removeprefix("/") for _, path in changes}
            if "" in paths:  # The folder itself may have been replaced, as by a fresh clone.
                break
            # Anything may have changed before the watch began.
            yield {path for path in paths if "/." not in f"/{path}"} if turn else {""}


def main(folder: str) -> None:
    try:
        watch(Library(Path(folder)))
    except OSError as error:
        logging.getLogger(__name__).warning("The cards are not watched, so searches will look for edits: %s", error)
        time.sleep(_RETRY_SECONDS)  # before the server starts us again


if __name__ == "__main__":
    main(*sys.argv[1:])
