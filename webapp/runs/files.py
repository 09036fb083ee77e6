"""A run's files as pages and the API hand them out: regular files only, and never through a link."""

import filecmp
import os
import stat
import tempfile
import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from django.http import FileResponse, Http404
from django.utils.translation import gettext as _

from generator import contract, workflow
from generator.workflow.needs import CASE_SUFFIXES, holds_cases, needed_files
from webapp.runs.models import Run

LOG_TAIL_BYTES = 32 << 10


@dataclass(frozen=True)
class File:
    folder: Path
    name: str
    size: int

    def open(self) -> BinaryIO:
        return workflow.open_file(self.folder, self.name, limit=1 << 30)

    def text(self) -> str:
        with self.open() as file:
            return file.read().decode("utf-8-sig", errors="replace")


def listing(folder: Path) -> dict[str, File]:
    files = []
    for parent, _folders, names in os.walk(folder):
        for name in names:
            path = Path(parent, name)
            try:
                status = path.lstat()
            except FileNotFoundError:  # A phase is replacing it.
                continue
            if stat.S_ISREG(status.st_mode):
                files.append(File(folder, str(path.relative_to(folder)), status.st_size))
    return {file.name: file for file in sorted(files, key=lambda file: (file.name.count("/"), file.name))}


def state(run: Run) -> workflow.State:
    try:
        return workflow.read_state(run.folder)
    except FileNotFoundError as error:
        raise Http404(_("This run's folder has been removed from the data folder.")) from error


def task_files(run: Run) -> dict[str, File]:
    return listing(run.folder / "task")


def input_files(run: Run) -> dict[str, File]:
    """The task as it was submitted, without its candidates."""
    found = listing(run.folder / "input")
    return {name: file for name, file in found.items() if not name.startswith(f"{workflow.INBOX}/")}


def is_same_task(run: Run, staged: Path, request: contract.Request) -> bool:
    """By what the model needs, under any names: a task's folder may also hold candidates, or be a delivered one."""
    model = staged / "input" / request.model_file
    needed = [model, *needed_files(model), *([model.with_name(request.cases_file)] if request.cases_file else [])]
    ours = [file.folder / file.name for file in input_files(run).values()]
    return all(any(filecmp.cmp(path, own, shallow=False) for own in ours) for path in needed)


def is_captured(name: str) -> bool:
    return name.lower().endswith(".safetensors")


def cases_name(run: Run, submitted: dict[str, File]) -> str | None:
    """The submitted file that holds the cases: the one that was given for them, or the model's own."""
    own = (Path(run.request.model_file).stem + suffix for suffix in CASE_SUFFIXES)
    if named := next((name for name in (run.request.cases_file, *own) if name in submitted), None):
        return named
    # A task folder's model.py keeps its cases under the operator's name.
    others = [name for name in submitted if name.endswith(CASE_SUFFIXES) and "/" not in name]
    return others[0] if len(others) == 1 and holds_cases(run.folder / "input" / others[0]) else None


def viewable_files(run: Run) -> dict[str, File]:
    """The task folder, and the submitted files, which are all there is of a task that did not load."""
    return input_files(run) | task_files(run)


def log_files(run: Run) -> dict[str, File]:
    return listing(run.folder / "logs")


def log_tail(log: File) -> str:
    with log.open() as file:
        file.seek(max(0, log.size - LOG_TAIL_BYTES))
        return file.read(LOG_TAIL_BYTES).decode(errors="replace")


def text_response(files: dict[str, File], name: str) -> FileResponse:
    """Always plain text, so that a browser never runs what somebody submitted."""
    if name not in files:
        raise Http404(_("This run has no file named %(name)s.") % {"name": name})
    return FileResponse(files[name].open(), content_type="text/plain; charset=utf-8", filename=Path(name).name)


def zip_response(run: Run) -> FileResponse:
    files = task_files(run)
    if not files:
        raise Http404(_("This run has no task folder to download."))
    root = f"{run.slug}-{run.pk}"
    archive = tempfile.TemporaryFile()  # noqa: SIM115  The response closes it.
    with zipfile.ZipFile(archive, "w") as zipped:
        for name, file in files.items():
            entry = zipfile.ZipInfo(f"{root}/{name}", run.created.timetuple()[:6])
            entry.external_attr = (stat.S_IFREG | (0o755 if name.endswith(".sh") else 0o644)) << 16
            with file.open() as content:
                zipped.writestr(entry, content.read(), zipfile.ZIP_DEFLATED)
    archive.seek(0)
    return FileResponse(archive, as_attachment=True, filename=f"{root}.zip")
