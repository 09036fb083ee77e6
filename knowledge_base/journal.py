"""Every version that each card has had, in one SQLite file beside the bundle. It needs no Django and no migrations."""

import sqlite3
import time
import zlib
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from datetime import UTC, datetime
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple

from knowledge_base.bundle import MAX_CARD_BYTES, Bundle
from knowledge_base.errors import NoSuchCardError

ON_DISK = "process:disk"
ABSENT = ""  # the version of a card that has no file

_SCHEMA = """
PRAGMA journal_mode = WAL;
CREATE TABLE IF NOT EXISTS revision (number INTEGER PRIMARY KEY, card_id, time, actor, reason, version, content);
CREATE INDEX IF NOT EXISTS by_card ON revision (card_id, number, version);
"""
_COLUMNS = "number, card_id, time, actor, reason, version"


class Revision(NamedTuple):
    number: int
    card_id: str
    time: float
    actor: str
    reason: str
    version: str

    @property
    def at(self) -> datetime:
        return datetime.fromtimestamp(self.time, UTC)


def version_of(content: bytes | None) -> str:
    return ABSENT if content is None else sha256(content).hexdigest()


def stored(bundle: Bundle, card_id: str) -> bytes | None:
    """The file's exact bytes, whether or not they make a card."""
    try:
        return bundle.path(card_id).read_bytes()
    except (FileNotFoundError, NotADirectoryError, IsADirectoryError):
        return None


class Journal:
    """Hold the library's lock to record anything."""

    def __init__(self, folder: Path) -> None:
        self._path = folder / "history.sqlite3"

    def add(self, revisions: Iterable[tuple[str, bytes | None, str]], actor: str) -> None:
        """Record each card's new content (None: it was deleted) with the reason."""
        with self._connected() as database:
            for card_id, content, reason in revisions:
                _insert(database, card_id, content, actor, reason)

    def notice(self, bundle: Bundle, card_ids: Iterable[str]) -> None:
        """Record those of the cards that something other than Opwright has created, changed or deleted."""
        self.keep(_readable(bundle, card_ids))

    def keep(self, found: Iterable[tuple[str, bytes | None]]) -> None:
        """Record each content that is not already its card's latest revision."""
        with self._connected() as database:
            for card_id, content in found:
                known = _latest_version(database, card_id)
                if version_of(content) != known:
                    verb = "Deleted" if content is None else "Edited" if known else "Found"
                    _insert(database, card_id, content, ON_DISK, f"{verb} on disk")

    def revisions(self, card_id: str = "", before: int = 0, limit: int = -1) -> list[Revision]:
        """Of one card or of all, newest first, from the latest or from `before` a revision's number."""
        where = "number < :before" + (" AND card_id = :card_id" if card_id else "")
        with self._connected() as database:
            query = f"SELECT {_COLUMNS} FROM revision WHERE {where} ORDER BY number DESC LIMIT :limit"
            rows = database.execute(query, {"card_id": card_id, "before": before or 2**62, "limit": limit})
            return [Revision(*row) for row in rows]

    def content(self, card_id: str, version: str) -> bytes | None:
        """None for a version that the card never had."""
        with self._connected() as database:
            query = "SELECT content FROM revision WHERE card_id = ? AND version = ? AND content IS NOT NULL"
            row = database.execute(query, (card_id, version)).fetchone()
        return zlib.decompress(row[0]) if row else None

    @contextmanager
    def _connected(self) -> Iterator[sqlite3.Connection]:
        with closing(sqlite3.connect(self._path, timeout=20)) as database, database:
            database.executescript(_SCHEMA)
            yield database


def _readable(bundle: Bundle, card_ids: Iterable[str]) -> Iterator[tuple[str, bytes | None]]:
    for card_id in card_ids:
        with suppress(OSError, NoSuchCardError):
            path = bundle.path(card_id)
            if not path.exists() or path.stat().st_size <= MAX_CARD_BYTES:
                yield card_id, stored(bundle, card_id)


def _latest_version(database: sqlite3.Connection, card_id: str) -> str:
    query = "SELECT version FROM revision WHERE card_id = ? ORDER BY number DESC LIMIT 1"
    row = database.execute(query, (card_id,)).fetchone()
    return row[0] if row else ABSENT


def _insert(database: sqlite3.Connection, card_id: str, content: bytes | None, actor: str, reason: str) -> None:
    packed = None if content is None else zlib.compress(content, level=1)
    row = (card_id, time.time(), actor, reason, version_of(content), packed)
    database.execute("INSERT INTO revision VALUES (NULL, ?, ?, ?, ?, ?, ?)", row)
