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
from webapp.archive import index, store, upstream
from webapp.archive.models import ArchivedTask
from webapp.archive.records import ArchiveError, Record
from webapp.archive.store import MODEL

MAX_TASK_FILES = 2000
MAX_TASK_BYTES = 256 << 20
TRACE = "trace.md"


class Item(Struct, frozen=True):
    folder: str
    outcome: Literal["added", "unchanged", "refused"]
    id: str | None = None
    cause: str = ""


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
    """Each task goes in whole or not at all, and one that is refused does not stop the rest."""
    folders = [folder for files in listings for folder in _folders(files)]
    if not any(MODEL in dict(files) for _folder, files in folders):
        raise ArchiveError(_("There is no task here. A task is a folder that holds a model.py."))
    items = [_take(folder, files, username) for folder, files in folders]
    index.current()
    # Unchanged tasks too: that repeats no lesson, and finishes an import that was interrupted.
    traces = list(_traces(dict.fromkeys(item.id for item in items if item.id)))
    lessons = ingest(live_library(), traces, Terms(f"human:{username}", is_curator=False)).files if traces else []
    added, unchanged, refused = (sum(item.outcome == x for item in items) for x in ("added", "unchanged", "refused"))
    drafts = sum(lesson.outcome in ("added", "updated", "proposed") for lesson in lessons)
    unread = [f"{lesson.path}: {lesson.cause}" for lesson in lessons if lesson.outcome == "refused"]
    return Report(added, unchanged, refused, drafts, items, unread)


def _folders(files: list[File]) -> list[tuple[str, list[tuple[str, File]]]]:
    """The outermost folders that hold a model.py, and the folders beside those, each with its files."""
    tasks = {posixpath.dirname(file.path) for file in files if posixpath.basename(file.path) == MODEL}
    above = {folder for task in tasks for folder in _folders_above(task)} - tasks
    grouped: dict[str, list[tuple[str, File]]] = {}
    for file in files:
        if folder := next((folder for folder in _folders_above(file.path) if folder not in above), None):
            grouped.setdefault(folder, []).append((file.path.removeprefix(f"{folder}/"), file))
    return sorted(grouped.items(), key=lambda group: group[0])


def _folders_above(path: str) -> list[str]:
    """Outermost first."""
    return [path[:end] for end, letter in enumerate(path[: sources.MAX_PATH_BYTES]) if letter == "/" and end]


def _take(folder: str, files: list[tuple[str, File]], username: str) -> Item:
    try:
        contents = _read(files)
    except RefusedError as error:
        return Item(_shown(folder), "refused", cause=_shown(str(error)))
    digest = store.digest_of(contents)
    if same := ArchivedTask.objects.filter(digest=digest).first():
        return Item(folder, "unchanged", same.pk, _("It has been withdrawn.") if same.withdrawn else "")
    name, skimmed = posixpath.basename(folder), upstream.skim(contents)
    record = Record(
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
    )
    return Item(folder, "added", store.add(record, contents).pk)


def _read(files: list[tuple[str, File]]) -> dict[str, bytes]:
    names = {name for name, _file in files}
    if MODEL not in names:
        raise RefusedError(_("The folder has no model.py."))
    if len(names) < len(files) or any(names.intersection(_folders_above(name)) for name in names):
        raise RefusedError(_("Two of its files or folders have the same path."))
    contents, size = {}, 0
    for name, file in files:
        try:
            contents[name] = file.read()
        except RefusedError as error:
            raise RefusedError(f"{name}: {error}") from None
        size += len(contents[name])
        if len(files) > MAX_TASK_FILES or size > MAX_TASK_BYTES:
            limits = {"files": MAX_TASK_FILES, "mib": MAX_TASK_BYTES >> 20}
            raise RefusedError(_("A task can have at most %(files)d files and %(mib)d MiB.") % limits)
    return contents


def _traces(task_ids: Iterable[str]) -> Iterator[File]:
    for task in map(store.find, task_ids):
        if task.origin == "imported" and (trace := store.files_of(task).get(TRACE)):
            yield File(f"archive/{task.pk}/{task.record.name}/{TRACE}", trace.open)


def _shown(text: str) -> str:
    return text.encode(errors="backslashreplace").decode()
