"""The database that OPWRIGHT_DATABASE_URL names. Without it, SQLite in the data folder."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from webapp.commands import BROKEN, CommandError

VARIABLE = "OPWRIGHT_DATABASE_URL"
SCHEMES = ("postgres", "postgresql")
SCHEMA_LOCK = int.from_bytes(b"opwright")
SQLITE_OPTIONS = {
    "init_command": "PRAGMA journal_mode=WAL",
    # A transaction that takes the write lock late fails at once instead of waiting for it.
    "transaction_mode": "IMMEDIATE",
    "timeout": 20,
}
# Without these, a connection to a host that has vanished blocks for a quarter of an hour.
POSTGRES_OPTIONS = {"connect_timeout": 5, "tcp_user_timeout": 10_000, "keepalives_idle": 5, "keepalives_interval": 2}


def django_settings(sqlite_file: Path) -> dict[str, Any]:
    if not (url := os.environ.get(VARIABLE, "").strip()):
        return {"ENGINE": "django.db.backends.sqlite3", "NAME": sqlite_file, "OPTIONS": SQLITE_OPTIONS}
    given = _parameters(url)
    named = {key.upper(): given.pop(key, "") for key in ("user", "password", "host", "port")}
    return named | {
        "ENGINE": "django.db.backends.postgresql",
        "NAME": given.pop("dbname"),
        "OPTIONS": POSTGRES_OPTIONS | given,
        "CONN_MAX_AGE": 300,
        "CONN_HEALTH_CHECKS": True,
    }


def _parameters(url: str) -> dict[str, Any]:
    from psycopg import ProgrammingError
    from psycopg.conninfo import conninfo_to_dict

    try:
        parameters = conninfo_to_dict(url) if url.partition("://")[0] in SCHEMES else {}
    except ProgrammingError:  # Its message would quote the password.
        parameters = {}
    if "dbname" not in parameters:
        form = "postgres://USER:PASSWORD@HOST:PORT/DATABASE, with any @, / or % in the password percent-encoded"
        raise CommandError(f"{VARIABLE} must have the form {form}.", BROKEN)
    return parameters


@contextmanager
def changing_schema() -> Iterator[None]:
    """Of processes on any number of hosts, one at a time. On SQLite the caller holds the data folder's lock."""
    from django.db import connection

    try:
        if connection.vendor == "postgresql":
            with connection.cursor() as cursor:
                cursor.execute("SELECT pg_advisory_lock(%s)", [SCHEMA_LOCK])
        yield
    finally:
        connection.close()  # which releases the lock
