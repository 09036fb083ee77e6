"""The timelines in a task folder, as pages and the API hand them out."""

from io import BytesIO

import msgspec
from django.http import FileResponse, Http404
from django.utils.translation import gettext as _

from generator import contract, workflow
from webapp.runs.files import File


def file_name(case: str) -> str:
    return f"timelines/{case}.json"


def read(files: dict[str, File], case: str) -> list[contract.Timeline]:
    """One for each launch of the case's call; none if they were not kept."""
    if not (file := files.get(file_name(case))):
        return []
    with file.open() as content:
        try:
            return msgspec.json.decode(content.read(), type=list[contract.Timeline])
        except msgspec.DecodeError:  # An imported task can hold anything under this name.
            return []


def require(files: dict[str, File], case: str) -> list[contract.Timeline]:
    if not (found := read(files, case)):
        raise Http404(_("There is no timeline for that case. Selected cases that passed on the emulator have one."))
    return found


def perfetto_response(files: dict[str, File], case: str, task: str) -> FileResponse:
    trace = BytesIO(workflow.perfetto_trace(require(files, case)))
    return FileResponse(trace, as_attachment=True, filename=f"{task}-case-{case}-estimated.perfetto.json")
