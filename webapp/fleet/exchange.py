"""What the web host does for a worker. A local worker calls these functions; a remote one reaches them over HTTP."""

from hashlib import sha256
from pathlib import Path
from typing import IO, Any, get_type_hints

import msgspec
from django.db import connection, transaction
from msgspec import Struct
from rest_framework.exceptions import APIException

from generator import contract, workflow
from webapp import home
from webapp.api import sentence_of
from webapp.archive.knowledge import KnowledgeWithArchive
from webapp.candidates import submitting
from webapp.fleet import parcels
from webapp.fleet.models import Lease, WebFolder, Worker
from webapp.runs import files, lifecycle
from webapp.runs.control import ConflictError
from webapp.runs.models import BUSY, Run

WRITTEN = ("task", "logs", "state")
WHOLE = ("input", *WRITTEN)
CHECKPOINT = "state/run.json"
# Each method of the contract's Knowledge, with its parameters' types and then that of its answer.
QUESTIONS = {
    name: list(get_type_hints(method).values()) for name, method in vars(contract.Knowledge).items() if name[0] != "_"
}


class LeaseLostError(Exception):
    """The run was cancelled or given to another worker."""


class Upload(Struct, frozen=True):
    """The note of a parcel that holds what changed since the last."""

    number: int  # rises within a lease, so that a repeated or overtaken upload is known
    record: contract.PhaseRecord
    task_files: list[str] | None = None  # all of them, at a checkpoint


class Addition(Struct, frozen=True):
    """The note of a parcel that holds a task in input/, with a command's candidate for an earlier run of it."""

    run_id: int
    request: contract.Request
    files: dict[str, bytes]
    note: str


def claim_data_folder() -> None:
    """The web server says, as it starts, that runs' files are in its data folder."""
    WebFolder.objects.update_or_create(pk=1, defaults={"fingerprint": _fingerprint()})


def has_the_files() -> bool:
    return connection.vendor == "sqlite" or not WebFolder.objects.exclude(fingerprint=_fingerprint()).exists()


def _fingerprint() -> str:
    return sha256(f"data folder {home.secret_key()}".encode()).hexdigest()


def greet() -> None:
    """Every worker greets each second, which is the web host's only clock."""
    lifecycle.finish_the_silent()


def submit(worker: Worker, parcel: IO[bytes]) -> int:
    """Create the one run that a command will execute itself, and return its id."""
    with lifecycle.staging_folder() as staged:
        request = parcels.unpack(parcel, staged, ["input", "state"], contract.Request)
        with transaction.atomic():
            worker = Worker.objects.select_for_update().get(pk=worker.pk)
            worker.own_run = worker.own_run or lifecycle.create_run(staged, request, owner=None, trusted=True)
            worker.save(update_fields=["own_run"])
    return worker.own_run.pk


def add_candidate(worker: Worker, parcel: IO[bytes]) -> IO[bytes]:
    """Make a run the command's own, to judge this candidate. Answers with its files and the attempt, or why not."""
    with lifecycle.staging_folder() as staged:
        addition = parcels.unpack(parcel, staged, ["input"], Addition)
        try:
            with transaction.atomic():
                run = _continuable(worker, addition, staged)
                number = submitting.add(run, addition.files, addition.note)
                if run.status == "queued":
                    Worker.objects.filter(pk=worker.pk).update(own_run=run)
        except APIException as error:
            return parcels.pack(staged, [], sentence_of(error.detail))
    return parcels.pack(run.folder, parcels.names_in(run.folder, WRITTEN), number)


def _continuable(worker: Worker, addition: Addition, staged: Path) -> Run:
    run = lifecycle.locked(addition.run_id)
    if run.status in BUSY:
        raise ConflictError(f"Run {run.pk} is {run.status}. Try again when it has its verdict.")
    if not (worker.confined or run.trusted):
        raise ConflictError(f"Run {run.pk} is another user's, and this machine cannot confine its code.")
    if not files.is_same_task(run, staged, addition.request):
        raise ConflictError(f"Run {run.pk} has another model, other cases or other files. Leave out --run.")
    return run


def download(worker: Worker, lease_id: int) -> IO[bytes]:
    folder = _held(worker, lease_id).run.folder
    if not folder.exists():
        raise parcels.ParcelError("This run's folder has been removed from the data folder.")
    return parcels.pack(folder, parcels.names_in(folder, WHOLE))


def upload(worker: Worker, lease_id: int, parcel: IO[bytes]) -> None:
    run_id = _held(worker, lease_id).run_id
    with lifecycle.staging_folder() as staged:
        note = parcels.unpack(parcel, staged, WRITTEN, Upload)
        with transaction.atomic():
            run = lifecycle.locked(run_id)
            if note.number <= _held(worker, lease_id).uploads:  # Asked again, now that nobody can revoke it.
                return
            if run.status != "running":
                raise LeaseLostError
            _move_in(staged, run.folder, note.task_files)
            lifecycle.record_phase(run, note.record)
            Lease.objects.filter(pk=lease_id).update(uploads=note.number)
            if run.status != "running":
                Worker.objects.filter(own_run=run).update(own_run=None)  # Any worker may take its next candidate.
                lifecycle.wake(run)


def ask(worker: Worker, lease_id: int, question: str, arguments: bytes) -> bytes:
    """Call a method of the knowledge base. Both the list of arguments and the answer are JSON."""
    _held(worker, lease_id)
    kinds: Any = tuple(QUESTIONS[question][:-1])
    values = msgspec.json.decode(arguments, type=tuple[kinds])
    return msgspec.json.encode(getattr(KnowledgeWithArchive(), question)(*values))


def _held(worker: Worker, lease_id: int) -> Lease:
    if lease := Lease.objects.filter(pk=lease_id, worker=worker, ended=None, revoked=False).first():
        return lease
    raise LeaseLostError


def _move_in(staged: Path, folder: Path, task_files: list[str] | None) -> None:
    """The checkpoint comes last, so that after a crash it never claims a phase whose files are missing."""
    if task_files is not None:
        for stale in set(workflow.files_under(folder / "task")) - set(task_files):
            (folder / "task" / stale).unlink()
    for name in sorted(parcels.names_in(staged, WRITTEN), key=lambda name: name == CHECKPOINT):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (staged / name).replace(folder / name)
