"""Puts a backup into an empty data folder and an empty database: all of it, or nothing."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path

import django
from django.db import connection, transaction
from filelock import FileLock

from webapp import home
from webapp.upkeep import UpkeepError, tables, tarball
from webapp.upkeep.tarball import Manifest

_HARMLESS = {home.LOCK_FILE, "lost+found"}  # A new disk has the second.


def restore(path: Path) -> Manifest:
    manifest = tarball.read_manifest(path)
    with _claimed(home.location()) as staging:
        django.setup()
        if tables.unknown(manifest.migrations):
            raise UpkeepError(f"{path} {tarball.NEWER}")
        if connection.introspection.table_names():
            raise UpkeepError(f"The database {connection.settings_dict['NAME']} is not empty. Restore into a new one.")
        tarball.unpack(path, staging)
        _move_in(staging / tarball.FILES, home.location())
        os.sync()  # One call, where flushing each file would take minutes.
        _fill_database(manifest, staging / tarball.TABLES)
    return manifest


@contextmanager
def _claimed(folder: Path) -> Iterator[Path]:
    """While the staging folder is there, no other command uses the data folder, even after a `kill -9`."""
    _check_empty(folder)
    is_new = not folder.exists()
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    with FileLock(folder / home.LOCK_FILE):
        _check_empty(folder)
        folder.chmod(0o700)
        try:
            (folder / home.RESTORING).mkdir()
            (folder / home.DATABASE_FILE).touch(mode=0o600)
            yield folder / home.RESTORING
        except BaseException:
            connection.close()
            _empty(folder, remove=is_new)
            raise
        shutil.rmtree(folder / home.RESTORING)


def _check_empty(folder: Path) -> None:
    home.check_whole(folder)
    if folder.exists() and not (folder.is_dir() and _HARMLESS.issuperset(path.name for path in folder.iterdir())):
        raise UpkeepError(f"The data folder {folder} is not empty. Move it aside, or set OPWRIGHT_HOME to a new one.")


def _empty(folder: Path, remove: bool) -> None:
    for path in sorted(folder.iterdir(), key=lambda path: path.name == home.RESTORING):
        if not path.is_dir():
            path.unlink()
        elif path.name not in _HARMLESS:
            shutil.rmtree(path)
    if remove:
        with suppress(OSError):
            folder.rmdir()


def _move_in(files: Path, folder: Path) -> None:
    for path in list(files.iterdir()):
        if os.path.lexists(folder / path.name) or path.name.startswith(home.DATABASE_FILE):
            raise UpkeepError(f"The backup holds {path.name}, which no backup made by Opwright has.")
        path.chmod(0o700 if path.is_dir() else 0o600)
        path.rename(folder / path.name)


def _fill_database(manifest: Manifest, dumped: Path) -> None:
    """SQLite cannot migrate inside a transaction, and need not: its file goes with the rest if this fails."""
    from webapp.upkeep import resuming

    with nullcontext() if connection.vendor == "sqlite" else transaction.atomic():
        tables.load(manifest, dumped)
        resuming.requeue_all()
