"""The data folder, which holds all mutable state and sets itself up on first use.

Django is imported inside the functions, so that the command line can start its slowest work first.
"""

import os
import secrets
from pathlib import Path

from filelock import FileLock
from platformdirs import user_data_path

from webapp.commands import BROKEN, CommandError
from webapp.database import changing_schema

DATABASE_FILE = "opwright.sqlite3"
KEY_FILE = "secret_key"
LOCK_FILE = "setup.lock"
RESTORING = ".restoring"


def location() -> Path:
    return Path(os.environ.get("OPWRIGHT_HOME") or user_data_path("opwright")).expanduser().resolve()


def secret_key() -> str:
    """Empty until `set_up` has run, so that merely importing the settings writes nothing."""
    path = location() / KEY_FILE
    return path.read_text() if path.exists() else ""


def set_up(database: bool = True) -> None:
    """Start Django on a data folder that is ready for use. Of several processes, one does the work."""
    try:
        _set_up(location(), database)
    except OSError as error:
        message = f"The data folder {location()} cannot be used: {error.strerror}. Set OPWRIGHT_HOME to another."
        raise CommandError(message, BROKEN) from error


def check_whole(home: Path) -> None:
    if (home / RESTORING).exists():
        raise CommandError(f"A restore into {home} has not finished. If it was killed, empty the folder.", BROKEN)


def _set_up(home: Path, database: bool) -> None:
    import django

    home.mkdir(mode=0o700, parents=True, exist_ok=True)
    os.environ["DJANGO_SETTINGS_MODULE"] = "webapp.settings"
    with FileLock(home / LOCK_FILE):
        check_whole(home)
        if not secret_key():
            _create(home)
        django.setup()
        if database:
            _migrate()


def _create(home: Path) -> None:
    if [path.name for path in home.iterdir()] == [LOCK_FILE]:  # A folder that has other uses keeps its permissions.
        home.chmod(0o700)
    for name in (DATABASE_FILE, KEY_FILE):
        (home / name).touch(mode=0o600)
    (home / KEY_FILE).write_text(secrets.token_urlsafe(50))


def _migrate() -> None:
    from django.core.management import call_command
    from django.db import OperationalError, connection
    from django.db.migrations.executor import MigrationExecutor

    from webapp.upkeep import counters

    try:
        connection.ensure_connection()
    except OperationalError as error:
        raise CommandError(f"The database cannot be reached: {str(error).strip()}", BROKEN) from error
    with changing_schema():
        # `migrate` does a good deal of work even when it has nothing to apply.
        executor = MigrationExecutor(connection)
        if executor.migration_plan(executor.loader.graph.leaf_nodes()):
            with counters.kept():
                call_command("migrate", interactive=False, verbosity=0, skip_checks=True)
