"""Each table's id counter. Cards and links name runs by id, so an id is never given out twice, even after a prune."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from django.db import connection

_POSTGRES_COUNTERS = """
    SELECT owner.relname, counter.oid FROM pg_class counter
    JOIN pg_depend ON objid = counter.oid AND classid = 'pg_class'::regclass AND refclassid = classid
    JOIN pg_class owner ON owner.oid = refobjid
    WHERE counter.relkind = 'S' AND pg_table_is_visible(owner.oid)
"""


def read() -> dict[str, int]:
    """By table, the last id that it gave out."""
    with connection.cursor() as cursor:
        if connection.vendor == "postgresql":
            cursor.execute(f"SELECT relname, pg_sequence_last_value(oid) FROM ({_POSTGRES_COUNTERS}) counters")
        elif connection.introspection.table_names(cursor):
            cursor.execute("SELECT name, seq FROM sqlite_sequence")
        else:
            return {}
        return {table: last for table, last in cursor.fetchall() if last}


def advance(last_ids: Mapping[str, int]) -> None:
    """No counter is turned back."""
    current, tables = read(), connection.introspection.table_names()
    with connection.cursor() as cursor:
        for table, last in last_ids.items():
            if table not in tables or last <= current.get(table, 0):
                continue
            if connection.vendor == "postgresql":
                query = f"SELECT setval(oid, %s) FROM ({_POSTGRES_COUNTERS}) counters WHERE relname = %s"
                cursor.execute(query, [last, table])
            else:
                cursor.execute("DELETE FROM sqlite_sequence WHERE name = %s", [table])
                cursor.execute("INSERT INTO sqlite_sequence VALUES (%s, %s)", [table, last])


@contextmanager
def kept() -> Iterator[None]:
    """Around migrations: to alter a table on SQLite, Django copies it, which resets its counter to its highest row."""
    before = read()
    yield
    advance(before)
