"""Writes tasks in upstream's layout: a folder for each, named after it, with its files and nothing else."""

import re
import stat
import tempfile
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import IO

from django.http import FileResponse
from django.utils.translation import gettext as _

from webapp.archive import store
from webapp.archive.models import ArchivedTask
from webapp.archive.records import ArchiveError, Record
from webapp.runs.files import File


def chosen(task_ids: Sequence[str]) -> list[ArchivedTask]:
    """The tasks with these ids or, given none, all that have not been withdrawn."""
    if task_ids:
        return [store.find(task_id) for task_id in dict.fromkeys(task_ids)]
    return list(ArchivedTask.objects.filter(withdrawn=None).order_by("pk"))


def zip_response(tasks: Sequence[ArchivedTask]) -> FileResponse:
    packed = tempfile.TemporaryFile()  # noqa: SIM115  The response closes it.
    write_zip(tasks, packed)
    packed.seek(0)
    name = tasks[0].pk if len(tasks) == 1 else "archive_tasks"
    return FileResponse(packed, as_attachment=True, filename=f"{name}.zip")


def write_zip(tasks: Iterable[ArchivedTask], stream: IO[bytes]) -> None:
    with zipfile.ZipFile(stream, "w") as zipped:
        for path, file, record in _layout(tasks):
            entry = zipfile.ZipInfo(path, record.added.timetuple()[:6])
            entry.external_attr = (stat.S_IFREG | _mode(path)) << 16
            zipped.writestr(entry, store.read(file), zipfile.ZIP_DEFLATED)


def write_folder(tasks: Iterable[ArchivedTask], folder: Path) -> None:
    for path, file, _record in _layout(tasks):
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).touch(_mode(path), exist_ok=False)
        (folder / path).write_bytes(store.read(file))


def _layout(tasks: Iterable[ArchivedTask]) -> Iterator[tuple[str, File, Record]]:
    """A task whose name is taken, in any case of its letters, goes under its id."""
    taken: set[str] = set()
    for task in tasks:
        # A run's name can be anything. An imported task's was a folder's, and passes unchanged.
        folder = re.sub(r"[/\\\x00-\x1f]|^\.", "_", task.record.name).encode()[:240].decode(errors="ignore")
        folder = folder if folder and folder.casefold() not in taken else task.pk
        taken.add(folder.casefold())
        if not (files := store.files_of(task)):
            raise ArchiveError(_("The files of %(task)s are missing from the data folder.") % {"task": task.pk})
        yield from ((f"{folder}/{name}", file, task.record) for name, file in files.items())


def _mode(path: str) -> int:
    return 0o755 if path.endswith(".sh") else 0o644
