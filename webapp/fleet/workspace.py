"""Where a worker keeps its copies of runs. The folder's lock also shows its neighbours at once that it has died."""

from datetime import timedelta
from pathlib import Path

from django.conf import settings
from django.db.models.functions import Now
from filelock import FileLock, Timeout

from generator import workflow
from webapp.fleet.models import Worker

# Jobs end with their worker, but not in the same instant.
JOBS_DIE_WITHIN = timedelta(seconds=1)
UUID_PATTERN = "-".join("[0-9a-f]" * length for length in (8, 4, 4, 4, 12))


class Workspace:
    def __init__(self, worker: Worker) -> None:
        self.folder = _root() / str(worker.pk)
        self._lock = _lock(self.folder)

    def create(self) -> None:
        _root().mkdir(mode=0o700, exist_ok=True)
        self._lock.acquire()
        self.folder.mkdir()

    def remove(self) -> None:
        _remove(self.folder)
        self._lock.release()


def look_at_neighbours() -> None:
    """A dead one's runs need not wait a whole lease, and a command that is only suspended keeps its emulator run."""
    soon, later = Now() + JOBS_DIE_WITHIN, Now() + timedelta(seconds=settings.LEASE_SECONDS)
    for folder in _root().glob(UUID_PATTERN):
        worker = Worker.objects.filter(pk=folder.name)
        try:
            with _lock(folder):
                worker.filter(expires__gt=soon).update(expires=soon)
                _remove(folder)
        except Timeout:
            worker.filter(own_run__executor="emulator").update(expires=later)


def _root() -> Path:
    return settings.OPWRIGHT_HOME / "work"


def _lock(folder: Path) -> FileLock:
    return FileLock(folder.with_suffix(".lock"), blocking=False, thread_local=False)


def _remove(folder: Path) -> None:
    workflow.remove_tree(folder)
    folder.with_suffix(".lock").unlink(missing_ok=True)
