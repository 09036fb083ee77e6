"""The live bundle and its index, kept in step. The files are the truth; everything else is derived from them."""

import fcntl
import logging
import math
import os
import sqlite3
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path

from django.conf import settings
from django.utils.translation import gettext as _
from filelock import FileLock, Timeout

from knowledge_base import batches, indexing, listings, shipped
from knowledge_base.bundle import Bundle
from knowledge_base.cards import Card
from knowledge_base.catalog import Stamp
from knowledge_base.errors import NoSuchCardError
from knowledge_base.index import Index, Snapshot
from knowledge_base.indexing import Progress
from knowledge_base.journal import Journal

# With no watcher, how long an edit made on disk can go unnoticed. Writes made through a Library show at once.
RESCAN_SECONDS = 0.5

_EVERYWHERE = ("",)


class Library:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.bundle = Bundle(folder / "bundle")
        self._index = Index(folder / "index")
        self._lock = FileLock(folder / "lock")
        self._watch_lock = folder / "watcher.lock"
        self._scanned_at = -math.inf

    def get(self, card_id: str) -> Card:
        """A card by its id, which may be spelled as a link to it is: `/guides/matmul.md`."""
        with suppress(NoSuchCardError):
            return self.bundle.read(card_id)
        plain_id = card_id.removeprefix("/").removesuffix(".md")
        if not os.path.isfile(self.bundle.path(plain_id)):  # noqa: PTH113 - Path.is_file raises on an over-long path
            raise NoSuchCardError(_("There is no card %r.") % plain_id)  # the bundle's own words are never translated
        return self.bundle.read(plain_id)

    def snapshot(self) -> Snapshot:
        """The index, with edits on disk picked up. It waits for a writer only if there is nothing to search yet."""
        snapshot = self._index.snapshot()
        if not snapshot or not snapshot.size:
            return self.synchronise()
        if time.monotonic() - self._scanned_at >= RESCAN_SECONDS and not self._is_watched():
            self._scanned_at = time.monotonic()
            if not self.is_current():
                with suppress(Timeout), self._lock.acquire(blocking=False):
                    return self.synchronise()
        return snapshot

    def is_current(self) -> bool:
        """Whether the index has every file as it is now. This looks at them all, but waits for no writer."""
        snapshot = self._index.snapshot()
        return snapshot is not None and self.bundle.scan() == _stamps(snapshot, _EVERYWHERE)

    @contextmanager
    def writing(self, progress: Progress | None = None) -> Iterator[Bundle]:
        """The bundle, with every other writer kept out. What is written is searchable when the block ends."""
        with self._lock:
            batches.recover(self.bundle.root)
            yield self.bundle
            paths = [f"{card_id}.md" for card_id in self.bundle.touched]
            self.bundle.touched.clear()
            self.synchronise(paths if self._is_watched() else _EVERYWHERE, progress)

    @contextmanager
    def still(self) -> Iterator[None]:
        """Keep every writer out, and write nothing."""
        with self._lock:
            yield

    def synchronise(self, paths: Collection[str] = _EVERYWHERE, progress: Progress | None = None) -> Snapshot:
        """Index what changed at or under some paths in the bundle."""
        with self._lock:
            old = self._index.snapshot()
            return self._update(old, paths, progress) if old else self.reindex(progress)

    def reindex(self, progress: Progress | None = None) -> Snapshot:
        """Read every card again. Searches use the old index until the new one is ready."""
        with self._lock:
            return self._update(Snapshot([]), _EVERYWHERE, progress)

    @contextmanager
    def watched(self) -> Iterator[None]:
        """Tell every process that this one picks up edits on disk. The promise ends with the process."""
        with self._watch_lock.open("a") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            yield

    def install(self, offered: dict[str, bytes]) -> None:
        if shipped.is_due(self.bundle, offered):
            with self.writing() as bundle:
                shipped.install(bundle, Journal(self.folder), offered)

    def _is_watched(self) -> bool:
        """A shared lock, so that two processes which ask at once do not take each other for the watcher."""
        try:
            with self._watch_lock.open() as file:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except OSError as error:
            return isinstance(error, BlockingIOError)
        return False

    def _update(self, old: Snapshot, paths: Collection[str], progress: Progress | None) -> Snapshot:
        """The commit comes last, so after a crash the next scan finds the same work to do."""
        batches.recover(self.bundle.root)
        indexed = _stamps(old, paths)
        on_disk = {card_id: stamp for path in paths for card_id, stamp in self.bundle.scan(path).items()}
        if indexed == on_disk and old.size:
            return old
        stale = {card_id for card_id, stamp in indexed.items() if on_disk.get(card_id) != stamp}
        changed = {card_id: stamp for card_id, stamp in on_disk.items() if indexed.get(card_id) != stamp}
        new = self._index.prepare(old, stale, indexing.build(self.bundle, self._index.folder, changed, progress))
        listings.write_indexes(self.bundle.root, new.entries.values(), stale | changed.keys())
        self._record_in_history(sorted(stale | changed.keys()))
        self._index.commit(new)
        return new

    def _record_in_history(self, card_ids: list[str]) -> None:
        try:
            Journal(self.folder).notice(self.bundle, card_ids)
        except sqlite3.Error as error:  # a damaged history should not stop searches too
            logging.getLogger(__name__).warning("Edits on disk are not being kept in the history: %s", error)


def live_library() -> Library:
    """The library in the data folder, with the shipped cards in it."""
    return _open(Path(settings.OPWRIGHT_HOME) / "knowledge")


@lru_cache(maxsize=1)
def _open(folder: Path) -> Library:
    library = Library(folder)
    library.install(shipped.shipped_cards())
    return library


def problems(snapshot: Snapshot) -> list[str]:
    """Each file that is not a readable card, with the cause."""
    return sorted(entry.problem for entry in snapshot.entries.values() if entry.problem)


def _stamps(snapshot: Snapshot, paths: Collection[str]) -> dict[str, Stamp]:
    """What the index knows of the cards at or under some paths."""
    if "" in paths:
        return {entry.id: entry.stamp for entry in snapshot.entries.values()}
    files = {path.removesuffix(".md") for path in paths if path.endswith(".md")}
    folders = tuple(f"{path}/" for path in paths if not path.endswith(".md"))
    return {
        entry.id: entry.stamp
        for entry in snapshot.entries.values()
        if entry.id in files or entry.id.startswith(folders)
    }
