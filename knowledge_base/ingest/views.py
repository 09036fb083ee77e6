"""The page for handing in files. With scripts on, the answer is a stream of progress lines that ends in the report."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait

import msgspec
from django.conf import settings
from django.http import HttpRequest, HttpResponseBase, StreamingHttpResponse
from django.shortcuts import render
from django.template.loader import render_to_string
from django.utils import translation
from django.views.decorators.http import require_http_methods

from knowledge_base.access import Role, needs
from knowledge_base.errors import CardError, QueryError
from knowledge_base.ingest import uploads
from knowledge_base.ingest.batch import Progress, ingest
from knowledge_base.ingest.report import OUTCOMES, Report
from knowledge_base.library import live_library

_STREAM = "application/x-ndjson"
_TICK_SECONDS = 0.1
_ROWS = 200  # of each outcome, but every refusal is shown


@needs(Role.ENGINEER)
@require_http_methods(["GET", "POST"])
def ingest_page(request: HttpRequest) -> HttpResponseBase:
    def work(progress: Progress) -> dict[str, object]:
        try:
            terms = uploads.parsed(uploads.Options, request.POST).terms(request.user)
            return _shown(ingest(live_library(), uploads.files_of(request.FILES), terms, progress))
        except (CardError, QueryError) as error:
            return {"error": error}

    if request.method == "POST" and request.headers.get("Accept") == _STREAM:
        return StreamingHttpResponse(
            _stream(work, translation.get_language()), content_type=_STREAM, headers={"X-Accel-Buffering": "no"}
        )
    result = work(lambda *_: None) if request.method == "POST" else {}
    context = {**result, "max_bytes": settings.MAX_REQUEST_BYTES, "max_mib": settings.MAX_REQUEST_BYTES >> 20}
    return render(request, "transfer/ingest.html", context, status=400 if "error" in result else 200)


def _stream(work: Callable[[Progress], dict[str, object]], language: str | None) -> Iterator[bytes]:
    """If the browser goes away, the ingest still finishes: leaving the block waits for it."""
    latest: dict[str, object] = {"stage": "Waiting", "done": 0, "total": 0}

    @translation.override(language)  # which a new thread does not inherit
    def report() -> str:
        result = work(lambda stage, done, total: latest.update(stage=stage, done=done, total=total))
        return str.__str__(render_to_string("transfer/report.html", result))

    with ThreadPoolExecutor(1) as thread:
        result = thread.submit(report)
        while not wait([result], _TICK_SECONDS).done:
            yield msgspec.json.encode(latest) + b"\n"
    yield msgspec.json.encode({"html": result.result()}) + b"\n"


def _shown(report: Report) -> dict[str, object]:
    """What needs attention comes first."""
    rows, hidden = [], 0
    for outcome in ("refused", "proposed", "updated", "added", "unchanged"):
        items = sorted((item for item in report.files if item.outcome == outcome), key=lambda item: not item.cause)
        shown = items if outcome == "refused" else items[:_ROWS]
        rows += shown
        hidden += len(items) - len(shown)
    counts = [(outcome, getattr(report, outcome)) for outcome in OUTCOMES]
    return {"report": report, "counts": counts, "rows": rows, "hidden": hidden}
