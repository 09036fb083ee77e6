"""Finds the task folders among the files of an import, and reads each within its limits."""

import posixpath

from django.utils import translation
from django.utils.translation import gettext as _

from generator.workflow.needs import CASE_SUFFIXES
from knowledge_base.ingest import sources
from knowledge_base.ingest.sources import File, RefusedError
from webapp.archive.records import LeftOut
from webapp.archive.store import MODEL

MAX_TASK_FILES = 2000
MAX_TASK_BYTES = 256 << 20


def among(files: list[File]) -> list[tuple[str, list[tuple[str, File]]]]:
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


def read(files: list[tuple[str, File]]) -> tuple[dict[str, bytes], list[LeftOut]]:
    """A build's links and a profiler's dumps are left out. Without its model or cases, it would be another task."""
    _check_names([name for name, _file in files])
    contents, left_out, size = {}, [], 0
    for name, file in files:
        needed = "/" not in name and name.endswith((".py", *CASE_SUFFIXES))
        try:
            sources.check_path(file.path)
            if needed:
                contents[name] = file.read()
            elif isinstance(found := _optional(name, file), LeftOut):
                left_out.append(found)
            else:
                contents[name] = found
        except RefusedError as error:
            raise RefusedError(f"{name}: {error}") from None
        size += len(contents.get(name, b""))
        if len(files) > MAX_TASK_FILES or size > MAX_TASK_BYTES:
            limits = {"files": MAX_TASK_FILES, "mib": MAX_TASK_BYTES >> 20}
            raise RefusedError(_("A task can have at most %(files)d files and %(mib)d MiB.") % limits)
    return contents, left_out


def _check_names(listed: list[str]) -> None:
    names = set(listed)
    if MODEL not in names:
        raise RefusedError(_("The folder has no model.py."))
    if len(names) < len(listed) or any(names.intersection(_folders_above(name)) for name in names):
        raise RefusedError(_("Two of its files or folders have the same path."))


@translation.override("en")  # The task's record stores the cause.
def _optional(name: str, file: File) -> bytes | LeftOut:
    try:
        return file.read()
    except RefusedError as error:
        return LeftOut(name, str(error))
