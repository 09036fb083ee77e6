"""Counts of recent events, shared by the web server's processes.

They have a small SQLite file of their own, so that a count never waits for the main database's writers.
"""

import math
import os
import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from django.conf import settings
from filelock import FileLock

FILE = "limits.sqlite3"
_SCHEMA = """
    PRAGMA journal_mode=WAL;
    PRAGMA synchronous=NORMAL;
    CREATE TABLE IF NOT EXISTS counts (key TEXT PRIMARY KEY, used INTEGER, ends REAL) WITHOUT ROWID;
    CREATE INDEX IF NOT EXISTS by_end ON counts (ends);
"""
_thread = threading.local()


class Limit(NamedTuple):
    """At most `most` events in the `seconds` from the first of them."""

    key: str
    most: int
    seconds: int


def take(*limits: Limit) -> int:
    """Count an event against every limit and return 0. If one is used up, count none and return the seconds to wait."""
    with _transaction() as counts:
        now = time.time()
        counts.execute("DELETE FROM counts WHERE ends <= ?", [now])
        spent = "SELECT ends FROM counts WHERE key = ? AND used >= ?"
        if ends := [end for limit in limits for (end,) in counts.execute(spent, [limit.key, limit.most])]:
            return math.ceil(max(ends) - now)
        count = "INSERT INTO counts VALUES (?, 1, ?) ON CONFLICT (key) DO UPDATE SET used = used + 1"
        counts.executemany(count, [(limit.key, now + limit.seconds) for limit in limits])
    return 0


def give_back(*limits: Limit) -> None:
    with _transaction() as counts:
        counts.executemany("UPDATE counts SET used = max(used - 1, 0) WHERE key = ?", [[each.key] for each in limits])


@contextmanager
def _transaction() -> Iterator[sqlite3.Connection]:
    """A connection serves one thread, and does not survive a fork."""
    owner = (os.getpid(), settings.OPWRIGHT_HOME)
    if getattr(_thread, "owner", None) != owner:
        _thread.connection, _thread.owner = _connect(), owner
    with _thread.connection as connection:
        connection.execute("BEGIN IMMEDIATE")
        yield connection


def _connect() -> sqlite3.Connection:
    with FileLock(settings.OPWRIGHT_HOME / "limits.lock"):  # Of two that switch to WAL at once, one would fail.
        connection = sqlite3.connect(settings.OPWRIGHT_HOME / FILE, isolation_level=None, timeout=20)
        connection.executescript(_SCHEMA)
    return connection
