"""The list of batches, the form that launches one, and a batch's live table."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.utils.translation import gettext_lazy as _
from django.views.decorators.http import require_http_methods, require_POST, require_safe
from rest_framework.exceptions import ValidationError

from knowledge_base.access import Role, needs
from webapp.batches import launching, reports, summary, unpacking
from webapp.batches.models import Batch
from webapp.batches.serializers import BatchOptionsSerializer, launch_zip
from webapp.runs import control
from webapp.runs.models import RESUMABLE, STATUSES
from webapp.runs.pages import forms

PAGE_SIZE, ROWS = 50, 100
LABELS = STATUSES | {"not_launched": _("Not launched"), "pruned": _("Pruned")}


@require_safe
def batch_list(request: HttpRequest) -> HttpResponse:
    page = Paginator(summary.all_batches(), PAGE_SIZE).get_page(request.GET.get("page"))
    batches = summary.summaries(list(page))
    context = {
        "page": page,
        "batches": [(each, _counts(each.statuses)) for each in batches],
        "live": not all(each.finished for each in batches),
    }
    return render(request, "batches/list.html", context)


@needs(Role.ENGINEER)
@require_http_methods(["GET", "HEAD", "POST"])
def launch(request: HttpRequest) -> HttpResponse:
    if request.method != "POST":
        return _form(request)
    return forms.submit(request, partial(_launch, request), partial(_form, request))


@require_safe
def batch(request: HttpRequest, batch_id: int) -> HttpResponse:
    found = get_object_or_404(summary.all_batches(), pk=batch_id)
    table = summary.detail(found)
    rows = [row for row in table.rows if request.GET.get("status") in (None, row.status)]
    page = Paginator(rows, ROWS).get_page(request.GET.get("page"))
    context = {
        "batch": table,
        "page": page,
        "rows": [(row, LABELS[row.status]) for row in page],
        "counts": _counts(table.statuses),
        "folders": list(table.totals.folders.items()),  # In a template, a folder called `items` would hide the method.
        "can_control": control.may_control(found.owner_id, request.user),
        "resumable": sum(table.statuses.get(status, 0) for status in RESUMABLE),
    }
    return render(request, "batches/batch.html", context)


@require_safe
def report(request: HttpRequest, batch_id: int, suffix: str) -> HttpResponse:
    return reports.download(summary.detail(get_object_or_404(summary.all_batches(), pk=batch_id)), suffix)


@needs(Role.ENGINEER)
@require_POST
def cancel(request: HttpRequest, batch_id: int) -> HttpResponse:
    return forms.act(request, launching.cancel_batch, get_object_or_404(Batch, pk=batch_id))


@needs(Role.ENGINEER)
@require_POST
def resume(request: HttpRequest, batch_id: int) -> HttpResponse:
    return forms.act(request, launching.resume_batch, get_object_or_404(Batch, pk=batch_id))


def _launch(request: HttpRequest) -> Batch:
    if "tasks" not in request.FILES:
        raise ValidationError({"tasks": _("Choose a zip or a folder.")})
    return launch_zip(request.user, forms.typed_options(request) | {"tasks": request.FILES["tasks"]})


def _form(request: HttpRequest, **context: Any) -> HttpResponse:
    limits = {"max_tasks": launching.MAX_TASKS, "max_files": unpacking.MAX_FILES}
    context |= forms.form_context(request, request.POST, BatchOptionsSerializer)
    return render(request, "batches/launch.html", context | limits)


def _counts(statuses: Mapping[str, int]) -> list[tuple[str, Any, int]]:
    return [(status, label, statuses[status]) for status, label in LABELS.items() if status in statuses]
