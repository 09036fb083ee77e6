"""The database that OPWRIGHT_DATABASE_URL names, for Django and for DBOS. Without it, SQLite in the data folder."""

import os
import time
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


def dbos_url() -> str:
    from django.db import connection
    from sqlalchemy import URL

    given = connection.settings_dict
    if connection.vendor == "sqlite":
        return URL.create("sqlite", database=str(given["NAME"])).render_as_string()
    query = {key: str(value) for key, value in given["OPTIONS"].items()}
    query |= {key: given[key.upper()] for key in ("host", "port") if given[key.upper()]}
    url = URL.create("postgresql", given["USER"] or None, given["PASSWORD"] or None, None, None, given["NAME"], query)
    return url.render_as_string(hide_password=False)


@contextmanager
def changing_schema() -> Iterator[None]:
    """Of processes on any number of hosts, one at a time. On SQLite the caller holds the data folder's lock."""
    from django.db import connection

    try:
        if connection.vendor == "postgresql":
            with connection.cursor() as cursor:
                # To wait inside a statement would deadlock with DBOS's CREATE INDEX CONCURRENTLY, which waits for it.
                while cursor.execute("SELECT pg_try_advisory_lock(%s)", [SCHEMA_LOCK]).fetchone() != (True,):
                    time.sleep(0.05)
        yield
    finally:
        connection.close()  # which releases the lock
