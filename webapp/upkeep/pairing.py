"""What backup and prune both need first: that the folder and the database belong together, and each other's absence."""

from collections.abc import Iterator
from contextlib import contextmanager

from django.conf import settings
from filelock import FileLock, Timeout

from webapp.fleet.exchange import has_the_files
from webapp.runs.models import Run
from webapp.upkeep import UpkeepError


def run_folders() -> set[int]:
    return {int(path.name) for path in (settings.OPWRIGHT_HOME / "runs").glob("*") if path.name.isdecimal()}


def is_a_workers_folder() -> bool:
    """The database has runs, and their files are on another host."""
    return not has_the_files() or (not run_folders() and Run.objects.exists())


def check() -> None:
    """A job started by cron has none of the server's variables unless it is given them."""
    home = settings.OPWRIGHT_HOME
    if is_a_workers_folder():
        raise UpkeepError(f"{home} is not where the database's runs are. Set OPWRIGHT_HOME as for the web server.")
    if run_folders() and not Run.objects.exists():
        raise UpkeepError(f"The database has none of the runs in {home}. Set OPWRIGHT_DATABASE_URL as for the server.")


@contextmanager
def alone() -> Iterator[None]:
    """A prune would remove folders whose rows a backup has already taken."""
    try:
        held = FileLock(settings.OPWRIGHT_HOME / "upkeep.lock").acquire(blocking=False)
    except Timeout:
        raise UpkeepError("A backup or a prune of this data folder is going on. Try again when it has ended.") from None
    with held:
        yield
