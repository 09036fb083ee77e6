"""The list of runs."""

from dataclasses import dataclass

from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe

from webapp.api import field_errors
from webapp.runs.models import STATUSES, Run
from webapp.runs.serializers import SORTS, RunFilterSerializer

PAGE_SIZE = 50


@dataclass(frozen=True)
class Column:
    order: str  # The value of aria-sort, on the column that the list is sorted by.
    next_sort: str


@require_safe
def page(request: HttpRequest) -> HttpResponse:
    query = RunFilterSerializer(data=request.GET)
    valid = query.is_valid()
    runs = Paginator(query.runs() if valid else Run.objects.order_by("id").none(), PAGE_SIZE).get_page(
        request.GET.get("page")
    )
    context = {
        "runs": runs,
        "live": any(not run.finished for run in runs),
        "errors": field_errors(query.errors),
        "statuses": STATUSES,
        "columns": {key: _column(key, query.validated_data.get("sort")) for key in SORTS},
    }
    return render(request, "runs/list.html", context, status=200 if valid else 400)


def _column(key: str, sort: str | None) -> Column:
    if sort == key:
        return Column("ascending", f"-{key}")
    return Column("descending" if sort == f"-{key}" else "", key)
