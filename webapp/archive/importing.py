"""Imports task folders as they are. Their code is never run, so they are never marked as verified."""

import posixpath
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path, PurePath
from typing import IO, Annotated, Literal

from django.core.files.uploadedfile import UploadedFile
from django.utils import timezone
from django.utils.translation import gettext as _
from msgspec import Meta, Struct

from knowledge_base.ingest import sources
from knowledge_base.ingest.batch import Terms, ingest
from knowledge_base.ingest.sources import File, RefusedError
from knowledge_base.library import live_library
from webapp.archive import index, store, task_folders, upstream
from webapp.archive.models import ArchivedTask
from webapp.archive.records import ArchiveError, LeftOut, Record
from webapp.archive.store import MODEL

TRACE = "trace.md"
_TASKS_AT_ONCE, _BYTES_AT_ONCE = 100, 32 << 20


class Item(Struct, frozen=True):
    folder: str
    outcome: Literal["added", "unchanged", "refused"]
    id: str | None = None
    cause: str = ""
    left_out: list[LeftOut] = []


class Report(Struct, frozen=True):
    added: int
    unchanged: int
    refused: int
    drafts: Annotated[int, Meta(description="Lessons from the tasks' traces that went to the curation queue.")]
    tasks: list[Item]
    unread_traces: Annotated[list[str], Meta(description="Why a trace gave no lessons. Its task is imported.")]


def from_path(path: Path) -> list[File]:
    """A folder's or a zip's files. The paths keep the folder's name, which may be a task's."""
    try:
        if path.is_dir():
            return _under(path.resolve().name, sources.from_path(path))
        if not path.is_file():
            raise ArchiveError(f"{path} is neither a folder nor a zip.")
        return _from_zip(path.name, path.open("rb"))
    except OSError as error:
        raise ArchiveError(f"{path} cannot be read: {error.strerror}.") from None
    except sources.SourceError as error:
        raise ArchiveError(str(error)) from None


def from_uploads(uploads: Sequence[UploadedFile]) -> list[list[File]]:
    if not uploads:
        raise ArchiveError(_("Choose a zip or a folder."))
    return [_from_zip(str(upload.name), upload) for upload in uploads]


def _from_zip(name: str, stream: IO[bytes]) -> list[File]:
    try:
        files = sources.unzip(name, stream)
    except sources.SourceError as error:
        raise ArchiveError(str(error)) from None
    return _under(PurePath(name).stem, files) if any(file.path == MODEL for file in files) else files


def _under(name: str, files: list[File]) -> list[File]:
    return [file._replace(path=f"{name.lstrip('.') or 'task'}/{file.path}") for file in files]


def import_tasks(listings: Iterable[list[File]], username: str) -> Report:
    """A task that is refused does not stop the rest."""
    folders = [folder for files in listings for folder in task_folders.among(files)]
    if not any(MODEL in dict(files) for _folder, files in folders):
        raise ArchiveError(_("There is no task here. A task is a folder that holds a model.py."))
    intake = _Intake(username)
    items = [intake.take(folder, files) for folder, files in folders]
    intake.finish()
    index.current()
    # Unchanged tasks too: that repeats no lesson, and finishes an import that was interrupted.
    traces = list(_traces(dict.fromkeys(item.id for item in items if item.id)))
    lessons = ingest(live_library(), traces, Terms(f"human:{username}", is_curator=False)).files if traces else []
    added, unchanged, refused = (sum(item.outcome == x for item in items) for x in ("added", "unchanged", "refused"))
    drafts = sum(lesson.outcome in ("added", "updated", "proposed") for lesson in lessons)
    unread = [f"{lesson.path}: {lesson.cause}" for lesson in lessons if lesson.outcome == "refused"]
    return Report(added, unchanged, refused, drafts, items, unread)


class _Intake:
    """Holds new tasks until there are enough to be worth a wait for the disk."""

    def __init__(self, username: str) -> None:
        self.username = username
        self.waiting: dict[str, tuple[Record, store.Contents]] = {}  # by digest
        self.bytes = 0

    def take(self, folder: str, files: list[tuple[str, File]]) -> Item:
        try:
            contents, left_out = task_folders.read(files)
        except RefusedError as error:
            return Item(_shown(folder), "refused", cause=_shown(str(error)))
        digest = store.digest_of(contents)
        if same := ArchivedTask.objects.filter(digest=digest).first():
            return Item(folder, "unchanged", same.pk, _("It has been withdrawn.") if same.withdrawn else "", left_out)
        if digest in self.waiting:
            return Item(folder, "unchanged", self.waiting[digest][0].id, left_out=left_out)
        record = _record(posixpath.basename(folder), digest, contents, left_out, self.username)
        self.waiting[digest] = record, contents
        self.bytes += sum(map(len, contents.values()))
        if len(self.waiting) >= _TASKS_AT_ONCE or self.bytes >= _BYTES_AT_ONCE:
            self.finish()
        return Item(folder, "added", record.id, left_out=left_out)

    def finish(self) -> None:
        store.add_all(list(self.waiting.values()))
        self.waiting, self.bytes = {}, 0


def _record(name: str, digest: str, contents: store.Contents, left_out: list[LeftOut], username: str) -> Record:
    skimmed = upstream.skim(contents)
    return Record(
        id=store.id_of(name, digest),
        name=name,
        origin="imported",
        digest=digest,
        added=timezone.now(),
        added_by=username,
        description=skimmed.description,
        target=upstream.target_of(contents),
        profile=skimmed.profile,
        claims=upstream.claims_of(contents),
        left_out=left_out,
    )


def _traces(task_ids: Iterable[str]) -> Iterator[File]:
    for task in map(store.find, task_ids):
        if task.origin == "imported" and (trace := store.files_of(task).get(TRACE)):
            yield File(f"archive/{task.pk}/{task.record.name}/{TRACE}", trace.open)


def _shown(text: str) -> str:
    return text.encode(errors="backslashreplace").decode()
