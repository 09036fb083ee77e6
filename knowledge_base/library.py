"""The live bundle and its index, kept in step. The files are the truth; everything else is derived from them."""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path

from django.conf import settings
from filelock import FileLock, Timeout

from knowledge_base import listings, ranking, shipped
from knowledge_base.bundle import Bundle, Stamp
from knowledge_base.cards import Card
from knowledge_base.catalog import Entry
from knowledge_base.errors import CardError, NoSuchCardError
from knowledge_base.index import Index, Snapshot, Weights

# How long an edit made on disk can go unnoticed. Writes made through a Library show at once.
RESCAN_SECONDS = 0.5


class Library:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.bundle = Bundle(folder / "bundle")
        self._index = Index(folder / "index")
        self._lock = FileLock(folder / "lock")
        self._scanned_at = -math.inf

    def get(self, card_id: str) -> Card:
        """A card by its id, which may be spelled as a link to it is: `/guides/matmul.md`."""
        with suppress(NoSuchCardError):
            return self.bundle.read(card_id)
        return self.bundle.read(card_id.removeprefix("/").removesuffix(".md"))

    def snapshot(self) -> Snapshot:
        """The index, after picking up edits on disk. It waits for a writer only if there is nothing to search yet."""
        snapshot = self._index.snapshot()
        if not snapshot or not snapshot.entries:
            with self._lock:
                return self._synchronise()
        if time.monotonic() - self._scanned_at >= RESCAN_SECONDS:
            self._scanned_at = time.monotonic()
            if self.bundle.scan() != _stamps(snapshot):
                with suppress(Timeout), self._lock.acquire(blocking=False):
                    return self._synchronise()
        return snapshot

    @contextmanager
    def writing(self) -> Iterator[Bundle]:
        """The bundle, with every other writer kept out. What is written is searchable when the block ends."""
        with self._lock:
            yield self.bundle
            self._synchronise()

    def reindex(self) -> Snapshot:
        """Read every card again. Searches use the old index until the new one is ready."""
        with self._lock:
            return self._synchronise(rebuild=True)

    def install(self, offered: dict[str, bytes]) -> None:
        if shipped.is_due(self.bundle, offered):
            with self.writing() as bundle:
                shipped.install(bundle, offered)

    def _synchronise(self, rebuild: bool = False) -> Snapshot:
        """Index what changed. The commit comes last, so after a crash the next scan finds the same work to do."""
        old = None if rebuild else self._index.snapshot()
        indexed = old.entries if old else {}
        on_disk = self.bundle.scan()
        stale = {number: entry.id for number, entry in indexed.items() if on_disk.get(entry.id) != entry.stamp}
        current = {entry.id: entry for number, entry in indexed.items() if number not in stale}
        changed = sorted(on_disk.keys() - current.keys())

        def documents() -> Iterator[tuple[Entry, Weights]]:
            for card_id in changed:
                current[card_id], weights = self._document(card_id, on_disk[card_id])
                yield current[card_id], weights
            listings.write_indexes(self.bundle.root, current.values(), [*changed, *stale.values()])

        if changed or stale or not old:
            self._index.update(stale if old else None, documents())
        if not (new := self._index.snapshot()):
            raise OSError(f"The search index in {self.folder} cannot be read back after writing it.")
        return new

    def _document(self, card_id: str, stamp: Stamp) -> tuple[Entry, Weights]:
        try:
            card = self.bundle.read(card_id)
        except CardError as error:
            return Entry(card_id, stamp, problem=str(error)), {}
        return Entry.of(card, stamp), ranking.weigh(card)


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


def _stamps(snapshot: Snapshot) -> dict[str, Stamp]:
    return {entry.id: entry.stamp for entry in snapshot.entries.values()}
