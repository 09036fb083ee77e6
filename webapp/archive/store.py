"""Puts a task into the archive, and reads it back. The folder is whole and on the disk before its row exists."""

import re
import tempfile
from collections.abc import Mapping, Sequence
from hashlib import sha256
from pathlib import Path

import msgspec
from django.db import transaction
from django.http import Http404
from django.utils.text import slugify
from django.utils.translation import gettext as _

from knowledge_base import durable
from webapp.archive.models import ArchivedTask, root
from webapp.archive.records import Record
from webapp.runs.files import File, listing
from webapp.runs.models import Run

Contents = Mapping[str, bytes]  # by path within the task folder
MODEL = "model.py"


def digest_of(contents: Contents) -> str:
    listed = sorted((name, sha256(content).hexdigest()) for name, content in contents.items())
    return sha256(msgspec.json.encode(listed)).hexdigest()


def id_of(name: str, identity: str) -> str:
    """Tasks of one name differ in the second part."""
    return f"{slugify(name)[:60] or 'task'}-{sha256(identity.encode()).hexdigest()[:10]}"


def add(record: Record, contents: Contents, run: Run | None = None) -> ArchivedTask:
    return add_all([(record, contents)], run)[0]


def add_all(tasks: Sequence[tuple[Record, Contents]], run: Run | None = None) -> list[ArchivedTask]:
    """Adding a task again, even at the same moment or after a crash, changes nothing."""
    if new := [(record, contents) for record, contents in tasks if not ArchivedTask(id=record.id).folder.exists()]:
        _write(new)
    with transaction.atomic():
        return [_row(record, run) for record, _contents in tasks]


def _row(record: Record, run: Run | None) -> ArchivedTask:
    row = {"origin": record.origin, "digest": record.digest, "record_json": msgspec.to_builtins(record), "run": run}
    return ArchivedTask.objects.get_or_create(id=record.id, defaults=row)[0]


def _write(tasks: Sequence[tuple[Record, Contents]]) -> None:
    """Together, because waiting for the disk takes about as long for many tasks as for one."""
    parent = root() / "tasks"
    parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".new-", dir=parent) as staged:
        files: dict[Path, bytes] = {}
        for record, contents in tasks:
            files |= {Path(staged, record.id, "task", path): content for path, content in contents.items()}
            files[Path(staged, record.id, "record.json")] = msgspec.json.format(msgspec.json.encode(record))
        durable.write_all(files)
        for record, _contents in tasks:
            try:
                Path(staged, record.id).rename(parent / record.id)
            except OSError:
                if not (parent / record.id).exists():  # otherwise another process has just stored the same files
                    raise
    durable.flush(parent)


def find(task_id: str) -> ArchivedTask:
    task = ArchivedTask.objects.filter(pk=task_id).first() if re.fullmatch(r"[-\w]+", task_id, re.ASCII) else None
    if not task:
        raise Http404(_("The archive has no such task."))
    return task


def files_of(task: ArchivedTask) -> dict[str, File]:
    return listing(task.task_folder)


def file_of(task: ArchivedTask, name: str) -> File:
    if file := files_of(task).get(name):
        return file
    raise Http404(_("This task has no such file."))


def read(file: File) -> bytes:
    with file.open() as stream:
        return stream.read()
