"""The export page, and the zip that it and the REST endpoint answer with."""

import tempfile

from django.http import FileResponse, HttpRequest, HttpResponseBase
from django.shortcuts import render
from django.views.decorators.http import require_safe
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework.decorators import api_view
from rest_framework.request import Request as ApiRequest
from rest_framework.response import Response

from knowledge_base.api import Refusal
from knowledge_base.errors import CardError, QueryError
from knowledge_base.export.writing import DIALECTS, LOSSES_FILE, Request, export_zip
from knowledge_base.ingest.uploads import parsed
from knowledge_base.library import live_library
from knowledge_base.openapi import schema_of


@require_safe
def export_page(request: HttpRequest) -> HttpResponseBase:
    problem = None
    if "dialect" in request.GET:
        try:
            return _zip(parsed(Request, request.GET))
        except (CardError, QueryError) as error:
            problem = error
    ids = (entry.id for entry in live_library().snapshot().entries.values())
    folders = sorted({card_id.partition("/")[0] for card_id in ids if "/" in card_id})
    context = {"error": problem, "folders": folders, "losses_file": LOSSES_FILE}
    return render(request, "transfer/export.html", context, status=400 if problem else 200)


@extend_schema(
    operation_id="knowledge_export",
    tags=["knowledge"],
    parameters=[
        OpenApiParameter("dialect", enum=DIALECTS, description="The default, `okf`, is OKF 0.2."),
        OpenApiParameter("under", description="Only this folder of the bundle."),
    ],
    responses={(200, "application/zip"): OpenApiTypes.BINARY, 400: schema_of(Refusal)},
)
@api_view(["GET"])
def export_api(request: ApiRequest) -> HttpResponseBase:
    """The cards as a zip. What a strict dialect could not hold is listed in NOT-EXPORTED.txt, inside it."""
    try:
        return _zip(parsed(Request, request.query_params))
    except (CardError, QueryError) as error:
        return Response({"detail": str(error)}, status=400)


def _zip(request: Request) -> FileResponse:
    stream = tempfile.TemporaryFile()  # noqa: SIM115 - the response closes it
    try:
        export_zip(live_library(), stream, request)
    except BaseException:
        stream.close()
        raise
    stream.seek(0)
    return FileResponse(stream, as_attachment=True, filename=f"opwright-{request.dialect}.zip")
