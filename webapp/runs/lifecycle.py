"""A run from its creation to its end, the same under the worker and on the command line."""

import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec
from django.conf import settings
from django.contrib.auth.models import User
from django.db import transaction
from filelock import FileLock, Timeout

from generator import contract, workflow
from knowledge_base.runs import RunKnowledge
from webapp.runs.models import MAX_NAME, UNFINISHED, Run


@contextmanager
def staging_folder() -> Iterator[Path]:
    """Where a run's input/ is put together, so that a run exists only once its files do."""
    (settings.OPWRIGHT_HOME / "runs").mkdir(mode=0o700, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".new-", dir=settings.OPWRIGHT_HOME / "runs") as folder:
        yield Path(folder)


@transaction.atomic
def create_run(staged: Path, request: contract.Request, owner: User | None) -> Run:
    workflow.start(staged, request)
    run = Run(name=request.name[:MAX_NAME], owner=owner, request_json=msgspec.to_builtins(request))
    run.record(workflow.result(staged))
    while run.folder.exists():  # Left by a crash or by an earlier database. It is kept, and its number is passed over.
        run.delete()
        run.save()
    staged.rename(run.folder)
    return run


class RunRecorder:
    """The `contract.Recorder` that keeps a run's rows in step with its folder."""

    def __init__(self, run: Run) -> None:
        self.run = run
        self._lock = threading.Lock()  # Jobs report their progress from several threads.

    def phase(self, record: contract.PhaseRecord) -> None:
        with self._lock, transaction.atomic():
            self.run.phases.update_or_create(number=record.number, defaults=msgspec.structs.asdict(record))
            self.run.record(workflow.result(self.run.folder))


def context(run: Run, sandbox: workflow.Sandbox) -> workflow.Context:
    cache = settings.OPWRIGHT_HOME / "cache"
    return workflow.Context(str(run.pk), run.folder, sandbox, RunKnowledge(), RunRecorder(run), cache=cache)


def abort(run: Run, kind: contract.FailureKind, message: str) -> None:
    """End a run whose phases could not end it themselves."""
    with transaction.atomic():
        run.refresh_from_db()
        if run.finished:
            return
        run.phases.filter(status="running").update(status="errored", summary=message)
        run.record(msgspec.structs.replace(run.result, status="errored", failure=contract.Failure("B", kind, message)))
    workflow.remove_tree(run.folder / "scratch")


def command_lock(run: Run) -> FileLock:
    """Held by the command that executes `run`. The kernel releases it however that command ends."""
    return FileLock(run.folder / "command.lock", blocking=False)


def end_abandoned_runs() -> None:
    for run in Run.objects.filter(status__in=UNFINISHED, owner=None):
        with suppress(Timeout), command_lock(run):
            abort(run, "environment", "The command that was executing this run was killed.")
