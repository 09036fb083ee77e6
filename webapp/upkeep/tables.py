"""The database as JSON lines, a file for each table, which SQLite and Postgres read alike."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any

import msgspec
from django.apps import apps
from django.apps.registry import Apps
from django.core.management import call_command
from django.core.management.color import no_style
from django.db import connection, connections
from django.db.migrations.executor import MigrationExecutor
from django.db.migrations.loader import MigrationLoader
from django.db.migrations.recorder import MigrationRecorder
from django.db.models import Model
from django.utils import timezone

from webapp.upkeep import counters
from webapp.upkeep.tarball import FORMAT, Manifest, Table

_ROWS_AT_ONCE = 2000


@contextmanager
def frozen() -> Iterator[None]:
    """Every query sees the database as it was on entry, and no writer waits. `atomic` would lock SQLite's out."""
    with connection.cursor() as cursor:
        cursor.execute("BEGIN" if connection.vendor == "sqlite" else "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")
        try:
            cursor.execute(
                "SELECT count(*) FROM django_migrations"
            )  # Both engines choose the moment at the first read.
            yield
        finally:
            cursor.execute("ROLLBACK")


def unknown(migrations: list[tuple[str, str]]) -> list[tuple[str, str]]:
    return sorted(set(migrations) - MigrationLoader(None, replace_migrations=False).graph.nodes.keys())


def dump(folder: Path, left_out: Collection[str] = ()) -> Manifest:
    """Without the rows of the apps that are left out."""
    folder.mkdir()
    models = {name: model for name, model in _models(apps).items() if model._meta.app_label not in left_out}
    dumped = {name: _dump(model, folder / f"{name}.jsonl") for name, model in models.items()}
    migrations = sorted(MigrationRecorder(connection).applied_migrations())
    return Manifest(FORMAT, timezone.now(), migrations, dumped, counters.read())


def load(manifest: Manifest, folder: Path) -> None:
    """Into an empty database: make the tables as they were, fill them, and migrate them to this release."""
    models = _models(_migrate_to(manifest.migrations))
    connection.check_constraints()  # Postgres empties no table while a check is pending.
    # Migrations add rows of their own, which the backup has too.
    connection.ops.execute_sql_flush(connection.ops.sql_flush(no_style(), list(models)))
    with connection.schema_editor():  # One transaction, with the foreign keys checked at its end.
        for name, table in manifest.tables.items():
            _load(models[name], table.columns, folder / f"{name}.jsonl")
        connection.check_constraints()
    counters.advance(manifest.last_ids)
    with counters.kept():
        call_command("migrate", interactive=False, verbosity=0, skip_checks=True)
    with connection.cursor() as cursor:
        if connection.vendor == "postgresql":  # Until then, it plans queries as if the tables were empty.
            cursor.execute(
                f"ANALYZE {', '.join(map(connection.ops.quote_name, connection.introspection.table_names()))}"
            )


def _models(registry: Apps) -> dict[str, type[Model]]:
    every = registry.get_models(include_auto_created=True)
    return {model._meta.db_table: model for model in every if model._meta.managed and not model._meta.proxy}


def _dump(model: type[Model], path: Path) -> Table:
    columns = [field.attname for field in model._meta.local_concrete_fields if not getattr(field, "generated", False)]
    rows, count = model._base_manager.order_by("pk").values_list(*columns).iterator(_ROWS_AT_ONCE), 0
    with path.open("wb") as file:
        for row in rows:
            file.write(msgspec.json.encode(row) + b"\n")
            count += 1
    return Table(columns, count)


def _migrate_to(migrations: list[tuple[str, str]]) -> Apps:
    executor = MigrationExecutor(connection)
    graph = executor.loader.graph
    in_order = dict.fromkeys(key for leaf in graph.leaf_nodes() for key in graph.forwards_plan(leaf))
    return executor.migrate([], [(graph.nodes[key], False) for key in in_order if key in migrations]).apps


def _load(model: type[Model], columns: list[str], path: Path) -> None:
    """In plain SQL, because saving a model would set its `auto_now` fields to today."""
    database = connections["default"]
    fields: list[Any] = [model._meta.get_field(column) for column in columns]
    names = ", ".join(database.ops.quote_name(field.column) for field in fields)
    places = ", ".join(["%s"] * len(fields))
    insert = f"INSERT INTO {database.ops.quote_name(model._meta.db_table)} ({names}) VALUES ({places})"

    def row(line: bytes) -> list[Any]:
        values = msgspec.json.decode(_without_nul(line) if database.vendor == "postgresql" else line)
        pairs = zip(fields, values, strict=True)
        return [field.get_db_prep_save(field.to_python(value), database) for field, value in pairs]

    with path.open("rb") as lines, database.cursor() as cursor:
        while rows := [row(line) for line in islice(lines, _ROWS_AT_ONCE)]:
            cursor.executemany(insert, rows)


def _without_nul(line: bytes) -> bytes:
    """SQLite stores the character, and Postgres cannot. Escaped backslashes are put out of the way first."""
    return line.replace(rb"\\", rb"\u005c").replace(rb"\u0000", rb"\ufffd")
