"""The REST endpoints under /api/v1/batches/."""

import msgspec
from django.http import HttpResponse
from django.shortcuts import get_object_or_404
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import OpenApiParameter
from rest_framework.decorators import api_view
from rest_framework.parsers import MultiPartParser
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from knowledge_base.access import Role, needs
from knowledge_base.openapi import schema_of
from webapp.batches import reports, summary
from webapp.batches.launching import cancel_batch, resume_batch
from webapp.batches.models import Batch
from webapp.batches.serializers import BatchSerializer, launch_zip
from webapp.runs.api import Pages, operation

DETAIL = schema_of(summary.BatchDetail)


def _batch(id: int) -> Batch:
    return get_object_or_404(summary.all_batches(), pk=id)


@needs(Role.READER, write=Role.ENGINEER)
class Batches(APIView):
    parser_classes = [MultiPartParser]

    @operation(
        "list_batches", {200: schema_of(summary.BatchList)}, "batches", parameters=[OpenApiParameter("page", int)]
    )
    def get(self, request: Request) -> Response:
        """List batches, newest first, 50 to a page."""
        pages = Pages()
        batches = pages.paginate_queryset(summary.all_batches(), request) or []
        return pages.get_paginated_response(msgspec.to_builtins(summary.summaries(batches)))

    @operation("create_batch", {201: DETAIL}, "batches", request=BatchSerializer)
    def post(self, request: Request) -> Response:
        """Queue a run of each task in a zip. A task that cannot be launched is a row that says why."""
        created = summary.detail(launch_zip(request.user, request.data))
        return Response(msgspec.to_builtins(created), status=201, headers={"Location": f"{request.path}{created.id}/"})


@operation("get_batch", {200: DETAIL}, "batches")
@api_view()
def batch(request: Request, id: int) -> Response:
    """A batch's table so far. Poll it until it is `finished`."""
    return Response(msgspec.to_builtins(summary.detail(_batch(id))))


@operation("get_batch_csv", {(200, "text/csv"): OpenApiTypes.STR}, "batches")
@api_view()
def as_csv(request: Request, id: int) -> HttpResponse:
    """The table as CSV."""
    return reports.download(summary.detail(_batch(id)), "csv")


@operation("get_batch_markdown", {(200, "text/markdown"): OpenApiTypes.STR}, "batches")
@api_view()
def as_markdown(request: Request, id: int) -> HttpResponse:
    """The totals and the table as Markdown."""
    return reports.download(summary.detail(_batch(id)), "md")


@needs(Role.ENGINEER)
@operation("cancel_batch", {200: DETAIL}, "batches", request=None)
@api_view(["POST"])
def cancel(request: Request, id: int) -> Response:
    """Cancel each of the batch's runs that has not ended."""
    cancel_batch(found := _batch(id), request.user)
    return Response(msgspec.to_builtins(summary.detail(found)))


@needs(Role.ENGINEER)
@operation("resume_batch", {200: DETAIL}, "batches", request=None)
@api_view(["POST"])
def resume(request: Request, id: int) -> Response:
    """Queue again each of the batch's runs that was cancelled or that errored."""
    resume_batch(found := _batch(id), request.user)
    return Response(msgspec.to_builtins(summary.detail(found)))
