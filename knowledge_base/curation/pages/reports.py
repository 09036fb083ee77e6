"""Lint findings, unanswered queries, use, and the glossary."""

from collections import Counter

from django.core.exceptions import BadRequest
from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_http_methods, require_safe

from knowledge_base import lint as linting
from knowledge_base.curation import insights, terms
from knowledge_base.library import live_library

_PAGE_SIZE = 50


@require_safe
def lint(request: HttpRequest) -> HttpResponse:
    library, check = live_library(), request.GET.get("check", "")
    findings = linting.lint(library)
    counts = Counter(finding.check for finding in findings)
    chosen = [finding for finding in findings if check in ("", finding.check)]
    page = Paginator(chosen, _PAGE_SIZE).get_page(request.GET.get("page"))
    entries = library.snapshot().by_id
    context = {
        "total": len(findings),
        "checks": counts.items(),
        "page": page,
        "rows": [(finding, finding.id in entries) for finding in page],
    }
    return render(request, "curation/lint.html", context)


@require_http_methods(["GET", "HEAD", "POST"])
def unanswered(request: HttpRequest) -> HttpResponse:
    dismissed = "dismissed" in request.GET
    if request.method == "POST":
        try:
            insights.dismiss(map(int, request.POST.getlist("query")), not dismissed)
        except (ValueError, OverflowError) as error:
            raise BadRequest from error
        return redirect(request.get_full_path())
    page = Paginator(insights.missed_queries(dismissed), _PAGE_SIZE).get_page(request.GET.get("page"))
    return render(request, "curation/unanswered.html", {"page": page, "dismissed": dismissed})


@require_safe
def use(request: HttpRequest) -> HttpResponse:
    entries = live_library().snapshot().by_id
    page = Paginator(insights.most_used(), _PAGE_SIZE).get_page(request.GET.get("page"))
    context = {
        "page": page,
        "used": [(row, entries.get(row["card_id"])) for row in page],
        "unhelpful": [(row, entries[row["card_id"]]) for row in insights.least_helpful(entries)],
    }
    return render(request, "curation/use.html", context)


@require_safe
def glossary(request: HttpRequest) -> HttpResponse:
    return render(request, "curation/glossary.html", {"topics": terms.topics(live_library(), request.GET.get("q", ""))})
