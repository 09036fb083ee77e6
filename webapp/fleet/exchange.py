"""What the web host does for a worker. A local worker calls these functions; a remote one reaches them over HTTP."""

from hashlib import sha256
from pathlib import Path
from typing import IO, Any, get_type_hints

import msgspec
from django.db import connection, transaction
from msgspec import Struct

from generator import contract, workflow
from webapp import home
from webapp.archive.knowledge import KnowledgeWithArchive
from webapp.fleet import parcels
from webapp.fleet.models import Lease, WebFolder, Worker
from webapp.runs import lifecycle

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
    task_files: list[str] | None = None  # all of them, once the phase is over


def claim_data_folder() -> None:
    """The web server says, as it starts, that runs' files are in its data folder."""
    WebFolder.objects.update_or_create(pk=1, defaults={"fingerprint": _fingerprint()})


def has_the_files() -> bool:
    return connection.vendor == "sqlite" or not WebFolder.objects.exclude(fingerprint=_fingerprint()).exists()


def _fingerprint() -> str:
    return sha256(f"data folder {home.secret_key()}".encode()).hexdigest()


def submit(worker: Worker, parcel: IO[bytes]) -> int:
    """Create the one run that a command will execute itself, and return its id."""
    with lifecycle.staging_folder() as staged:
        request = parcels.unpack(parcel, staged, ["input"], contract.Request)
        with transaction.atomic():
            worker = Worker.objects.select_for_update().get(pk=worker.pk)
            worker.own_run = worker.own_run or lifecycle.create_run(staged, request, owner=None, trusted=True)
            worker.save(update_fields=["own_run"])
    return worker.own_run.pk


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
            if run.finished:
                raise LeaseLostError
            _move_in(staged, run.folder, note.task_files)
            lifecycle.record_phase(run, note.record)
            Lease.objects.filter(pk=lease_id).update(uploads=note.number)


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
