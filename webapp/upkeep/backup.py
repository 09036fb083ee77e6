"""Takes the database and the data folder as they were at one moment, while the server goes on."""

import io
import sqlite3
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from itertools import chain
from pathlib import Path

from django.conf import settings
from django.db.models import Q

from knowledge_base import usage
from knowledge_base.curation import tally
from knowledge_base.library import live_library
from webapp import home
from webapp.archive.models import ArchivedTask
from webapp.runs.models import Run
from webapp.upkeep import UpkeepError, pairing, tables, tarball
from webapp.upkeep.folders import Folder, Reader, stamp
from webapp.upkeep.tarball import Manifest, Member

# Whatever is not named here is in the backup, so that no new kind of state is lost by oversight.
_DISPOSABLE = ("*.lock", "cache", "work", "limits.sqlite3*", "lost+found")
_REST = Folder("", (*_DISPOSABLE, f"{home.DATABASE_FILE}*", "runs", "archive", "knowledge"))
_KNOWLEDGE = Folder("knowledge", ("*.lock", "lock", "index", "bundle", "history.sqlite3*", "usage.*"))
_BUNDLE = Folder("knowledge/bundle")
_HISTORY = "knowledge/history.sqlite3"
# Workers, devices and leases belong to the running server, and are rebuilt by its workers.
_TRANSIENT_APPS = ("fleet",)

JUDGED = ("passed", "failed")
# Any other run's folder can still change: an outside run takes candidates until it is decided on.
SETTLED = Q(status__in=JUDGED) & (~Q(author="outside") | Q(only_case=True) | Q(review__isnull=False))


def back_up(path: Path, overwrite: bool, warn: Callable[[str], None]) -> Manifest:
    tarball.check_target(path, overwrite)
    if path.parent.resolve().is_relative_to(settings.OPWRIGHT_HOME):
        raise UpkeepError(f"{path} is inside the data folder, and would be lost with it. Choose a place outside it.")
    pairing.check()
    with (
        pairing.alone(),
        tempfile.TemporaryDirectory(prefix=".opwright-", dir=path.parent) as scratch,
        (Path(scratch) / "held").open("w+b") as held,
    ):
        moment = _Moment(Path(scratch), Reader(settings.OPWRIGHT_HOME, held, warn), warn)
        manifest = moment.take()
        tarball.write(path, manifest, moment.members(), overwrite)
    return manifest


class _Moment:
    def __init__(self, scratch: Path, reader: Reader, warn: Callable[[str], None]) -> None:
        self._scratch, self._reader, self._warn = scratch, reader, warn
        self._home: Path = settings.OPWRIGHT_HOME
        self._folders = [_REST, _KNOWLEDGE, _BUNDLE]
        self._unsettled: set[int] = set()
        self._uses: dict[str, bytes] = {}

    def take(self) -> Manifest:
        """Only the cards' writers wait, and only while what changed since a first copy is copied again."""
        library = live_library()
        self._hold_what_can_change()
        with ExitStack() as frozen:
            with library.still():
                with tally.lock():  # or a use could be both in the database and waiting for it, or in neither
                    frozen.enter_context(tables.frozen())
                    self._uses = _waiting_uses()
                history = frozen.enter_context(closing(sqlite3.connect(self._home / _HISTORY, timeout=20)))
                history.executescript("BEGIN; SELECT count(*) FROM sqlite_master")
                self._hold_what_can_change()
            with closing(sqlite3.connect(self._scratch / "history")) as copy:
                history.backup(copy)
            self._folders += self._folders_of_rows()
            return tables.dump(self._scratch / tarball.TABLES, left_out=_TRANSIENT_APPS)

    def members(self) -> Iterator[Member]:
        copies = {f"{tarball.TABLES}/{path.name}": path for path in sorted((self._scratch / tarball.TABLES).iterdir())}
        for name, path in (copies | {f"{tarball.FILES}/{_HISTORY}": self._scratch / "history"}).items():
            with path.open("rb") as file:
                yield Member(name, file, path.stat().st_size, path.stat().st_mtime)
        for name, content in self._uses.items():
            yield Member(f"{tarball.FILES}/knowledge/{name}", io.BytesIO(content), len(content))
        yield from chain.from_iterable(map(self._reader.members, self._folders))

    def _hold_what_can_change(self) -> None:
        for folder in (_REST, _KNOWLEDGE, _BUNDLE):
            self._reader.hold(folder)
        self._unsettled.update(Run.objects.exclude(SETTLED).values_list("pk", flat=True))
        for run_id in self._unsettled:
            self._hold_run(run_id)

    def _hold_run(self, run_id: int) -> None:
        """A phase writes its checkpoint last, so a copy during which that stood still has all that it stands for."""
        while True:
            before = self._checkpoint(run_id)
            self._reader.hold(_run(run_id))
            if self._checkpoint(run_id) == before:
                return

    def _checkpoint(self, run_id: int) -> object:
        try:
            return stamp((self._home / f"runs/{run_id}/state/run.json").stat())
        except FileNotFoundError:
            return None

    def _folders_of_rows(self) -> Iterator[Folder]:
        """A folder with no row came after the moment."""
        runs = map(_run, Run.objects.order_by("pk").values_list("pk", flat=True))
        tasks = (Folder(f"archive/tasks/{task_id}") for task_id in ArchivedTask.objects.values_list("pk", flat=True))
        for folder in chain(runs, tasks):
            if not (self._home / folder.name).is_dir():
                self._warn(f"{folder.name} is missing from the data folder. Only its record is in the backup.")
            yield folder


def _run(run_id: int) -> Folder:
    return Folder(f"runs/{run_id}", ("scratch", "*.lock", ".*"))


def _waiting_uses() -> dict[str, bytes]:
    files = (usage.waiting_file(), tally.taken_file())
    return {path.name: path.read_bytes() for path in files if path.exists()}
