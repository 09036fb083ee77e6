"""The data folder, which holds all mutable state and sets itself up on first use."""

import os
import secrets
from pathlib import Path

import django
from django.core.management import call_command
from django.db import connection
from django.db.migrations.executor import MigrationExecutor
from filelock import FileLock
from platformdirs import user_data_path


def location() -> Path:
    return Path(os.environ.get("OPWRIGHT_HOME") or user_data_path("opwright")).expanduser().resolve()


def secret_key() -> str:
    """Empty until `set_up` has run, so that merely importing the settings writes nothing."""
    path = location() / "secret_key"
    return path.read_text() if path.exists() else ""


def set_up() -> None:
    """Start Django on a data folder that is ready for use. Of several processes, one does the work."""
    home = location()
    home.mkdir(mode=0o700, parents=True, exist_ok=True)
    with FileLock(home / "setup.lock"):
        if not secret_key():
            home.chmod(0o700)
            (home / "secret_key").touch(mode=0o600)
            (home / "secret_key").write_text(secrets.token_urlsafe(50))
        django.setup()
        _migrate()


def _migrate() -> None:
    # `migrate` itself takes a good part of a second even when it has nothing to apply.
    executor = MigrationExecutor(connection)
    if executor.migration_plan(executor.loader.graph.leaf_nodes()):
        call_command("migrate", interactive=False, verbosity=0, skip_checks=True)
    connection.close()
