"""A run's page, the parts of it that are redrawn, and its files."""

import fnmatch
from dataclasses import dataclass
from functools import partial
from typing import Any

from django.http import FileResponse, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.views.decorators.http import require_safe
from django_htmx.http import HttpResponseClientRefresh

from generator import contract, workflow
from knowledge_base.rendering import render_markdown
from webapp.runs import files, source
from webapp.runs.models import Run

# The run's own documents. Markdown that was submitted beside the model is shown as source, like any other file.
DOCUMENTS = ("trace.md", "design/*.md", "docs/*.md", "README.md", "kernel/README.md")


@dataclass(frozen=True)
class PhaseRow:
    number: int
    name: str
    record: contract.PhaseRecord | None
    log: files.File | None

    @property
    def status(self) -> str:
        return self.record.status if self.record else "pending"

    @property
    def log_tail(self) -> str:
        return files.log_tail(self.log).rstrip() if self.log else ""


@require_safe
def page(request: HttpRequest, run_id: int) -> HttpResponse:
    """htmx asks the same address for the code or the documents alone."""
    run = get_object_or_404(Run.objects.select_related("owner"), pk=run_id)
    viewable = files.viewable_files(run)
    context = {"run": run, "files": viewable}
    match request.headers.get("HX-Target"):
        case "code":
            return render(request, "runs/code.html", context | _code(request, run, viewable))
        case "documents":
            return render(request, "runs/documents.html", context | _documents(request, run))
    context |= _progress(run) | _code(request, run, viewable) | _documents(request, run)
    return render(request, "runs/run.html", context)


@require_safe
def progress(request: HttpRequest, run_id: int) -> HttpResponse:
    run = get_object_or_404(Run, pk=run_id)
    if run.finished:
        return HttpResponseClientRefresh()
    if request.GET.get("seen") == _revision(run):
        return HttpResponse(status=204)
    return render(request, "runs/progress.html", {"run": run, "files": files.viewable_files(run), **_progress(run)})


@require_safe
def file(request: HttpRequest, run_id: int, name: str) -> FileResponse:
    return files.text_response(files.viewable_files(get_object_or_404(Run, pk=run_id)), name)


@require_safe
def log(request: HttpRequest, run_id: int, phase: int) -> FileResponse:
    return files.text_response(files.log_files(get_object_or_404(Run, pk=run_id)), f"{phase}.log")


@require_safe
def download(request: HttpRequest, run_id: int) -> FileResponse:
    return files.zip_response(get_object_or_404(Run, pk=run_id))


def _runs_ahead(run: Run) -> int:
    if run.status != "queued":
        return 0
    return Run.objects.filter(status__in=["queued", "running"], pk__lt=run.pk).exclude(owner=None).count()


def _revision(run: Run) -> str:
    """Changes whenever the progress would look different."""
    return f"{run.updated.timestamp()}-{sum(log.size for log in files.log_files(run).values())}-{_runs_ahead(run)}"


def _progress(run: Run) -> dict[str, Any]:
    revision = _revision(run)  # Taken first, so that a change made while drawing is drawn next time.
    state, logs = files.state(run), files.log_files(run)
    records = {record.number: record for record in run.phase_records()}
    phases = [PhaseRow(n, phase.name, records.get(n), logs.get(f"{n}.log")) for n, phase in enumerate(workflow.PHASES)]
    return {
        "revision": revision,
        "result": run.result,
        "state": state,
        "phases": phases,
        "current": next((phase for phase in phases if phase.status == "running"), None),
        "runs_ahead": _runs_ahead(run),
        "verdicts": _failures_first(state.verdicts),
        "unseen": _failures_first(state.unseen),
        "refused": sum(verdict.status == "refused" for verdict in state.unseen),
    }


def _failures_first(verdicts: list[contract.CaseVerdict]) -> list[contract.CaseVerdict]:
    return sorted(verdicts, key=lambda verdict: verdict.status != "failed")


def _code(request: HttpRequest, run: Run, viewable: dict[str, files.File]) -> dict[str, Any]:
    panes = source.panes(viewable, run.request.model_file, request.GET.get("left"), request.GET.get("right"))
    groups = source.grouped(viewable, run.request.model_file)
    return {"panes": panes, "groups": groups, "stages": [group for group in groups.items() if group[0] != source.OTHER]}


def _documents(request: HttpRequest, run: Run) -> dict[str, Any]:
    shown = {name: file for name, file in files.task_files(run).items() if file.size <= source.MAX_SHOWN_BYTES}
    names = [name for pattern in DOCUMENTS for name in fnmatch.filter(shown, pattern)]
    if not names:
        return {}
    name = asked if (asked := request.GET.get("document")) in names else names[0]
    html = render_markdown(shown[name].text(), link=partial(source.document_link, name, shown))
    return {"documents": names, "document": name, "document_html": html}
