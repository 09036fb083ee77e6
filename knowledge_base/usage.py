"""What people and agents look for, read and find helpful.

An event is one line added to a file, so that a search waits for no database and the command line needs none.
`curation.tally` moves the lines into the database.
"""

import logging
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec
from django.conf import settings
from django.db import DatabaseError
from filelock import FileLock
from msgspec import Struct

if TYPE_CHECKING:
    from knowledge_base.search import Query, Results

MAX_QUERY_CHARACTERS = 300
MAX_NOTE_CHARACTERS = 1000
_TALLY_EVERY_BYTES = 2**16
_MAX_WAITING_BYTES = 2**24


class Searched(Struct, tag=True):
    time: float
    missed: str  # empty if the search found something
    typist: str


class Used(Struct, tag=True):
    time: float
    card_ids: list[str]
    via: str


class Reported(Struct, tag=True):
    time: float
    card_id: str
    helped: bool
    note: str
    user: str


Event = Searched | Used | Reported


def searched(query: "Query", results: "Results", typist: str = "") -> None:
    """The search page passes its user's name as `typist`, so that only what they end up typing is counted."""
    missed = (
        "" if results.confident or query.offset or not query.q.strip() else _redacted(query.q, MAX_QUERY_CHARACTERS)
    )
    if missed or typist:
        _note(Searched(time.time(), missed, typist))


def used(card_ids: Iterable[str], via: str) -> None:
    """The cards were opened, or handed out by preflight. `via` is `page`, `api`, `mcp`, `command` or `run`."""
    if card_ids := list(card_ids):
        _note(Used(time.time(), card_ids, via))


def feedback(card_id: str, helped: bool, note: str = "", user: Any = None) -> None:
    """`user` is a Django user or a name. The caller checks that the card exists."""
    _record(Reported(time.time(), card_id, helped, _redacted(note, MAX_NOTE_CHARACTERS), str(user or "")))


def waiting_file() -> Path:
    return Path(settings.OPWRIGHT_HOME) / "knowledge" / "usage.jsonl"


def lock() -> FileLock:
    """Held to add to the file or to take it away."""
    return FileLock(waiting_file().with_suffix(".lock"))


def append(event: Event) -> tuple[int, int]:
    """Returns the file's size before and after."""
    with lock().acquire(poll_interval=0.002), waiting_file().open("ab") as file:
        before = file.tell()
        # The line break comes first, so that a line cut short by a crash does not spoil the next.
        return before, before + file.write(b"\n" + msgspec.json.encode(event))


def _redacted(text: str, limit: int) -> str:
    """Cutting comes last, because half a secret would no longer be recognised."""
    from knowledge_base.ingest.redaction import redact  # most searches do not need its patterns compiled

    return " ".join(redact(text).split())[:limit]


def _note(event: Event) -> None:
    """A count is not worth failing a search for, or filling a disk."""
    try:
        with suppress(FileNotFoundError):
            if waiting_file().stat().st_size > _MAX_WAITING_BYTES:
                return
        _record(event)
    except OSError as error:
        logging.getLogger(__name__).warning("Usage was not recorded: %s", error)


def _record(event: Event) -> None:
    before, after = append(event)
    if before // _TALLY_EVERY_BYTES != after // _TALLY_EVERY_BYTES:
        from knowledge_base.curation import tally

        with suppress(DatabaseError):  # a data folder that only the command line has used has no tables yet
            tally.collect(patient=True)
