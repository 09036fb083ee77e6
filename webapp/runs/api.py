"""The REST endpoints under /api/v1/runs/."""

from typing import Any

import msgspec
from django.http import FileResponse
from django.shortcuts import get_object_or_404
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework.decorators import api_view
from rest_framework.pagination import PageNumberPagination
from rest_framework.parsers import MultiPartParser
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from knowledge_base.access import Role, needs
from knowledge_base.openapi import schema_of
from webapp.api import Error
from webapp.runs import documents, files
from webapp.runs.launch import launch
from webapp.runs.models import Run
from webapp.runs.serializers import LaunchSerializer, RunFilterSerializer

TEXT = {(200, "text/plain"): OpenApiTypes.STR}


def _operation(name: str, responses: dict[Any, Any], **more: Any) -> Any:
    return extend_schema(operation_id=name, tags=["runs"], responses={**responses, "4XX": schema_of(Error)}, **more)


class Pages(PageNumberPagination):
    page_size = 50


class Runs(APIView):
    parser_classes = [MultiPartParser]

    @_operation(
        "list_runs",
        {200: schema_of(documents.RunList)},
        parameters=[RunFilterSerializer, OpenApiParameter("page", int)],
    )
    def get(self, request: Request) -> Response:
        """List runs, newest first, 50 to a page."""
        query = RunFilterSerializer(data=request.query_params)
        query.is_valid(raise_exception=True)
        pages = Pages()
        runs = pages.paginate_queryset(query.runs(), request) or []
        return pages.get_paginated_response(msgspec.to_builtins([documents.summary(run) for run in runs]))

    @_operation("create_run", {201: schema_of(documents.RunDetail)}, request=LaunchSerializer)
    @needs(Role.ENGINEER)
    def post(self, request: Request) -> Response:
        """Queue a run. Poll it until its status is none of queued, running and waiting."""
        submission = LaunchSerializer(data=request.data)
        submission.is_valid(raise_exception=True)
        run = launch(request.user, **submission.validated_data)
        location = f"{request.path}{run.pk}/"
        return Response(msgspec.to_builtins(documents.detail(run)), status=201, headers={"Location": location})


@_operation("get_run", {200: schema_of(documents.RunDetail)})
@api_view()
def run(request: Request, id: int) -> Response:
    """A run's result so far, and its phases."""
    return Response(msgspec.to_builtins(documents.detail(get_object_or_404(Run, pk=id))))


@_operation("get_run_cases", {200: schema_of(documents.RunCases)})
@api_view()
def cases(request: Request, id: int) -> Response:
    """The verdict, precision and timing of each case and each unseen size."""
    return Response(msgspec.to_builtins(documents.cases(get_object_or_404(Run, pk=id))))


@_operation("list_run_files", {200: schema_of(list[documents.TaskFile])})
@api_view()
def file_list(request: Request, id: int) -> Response:
    """The files in the task folder."""
    listing = files.task_files(get_object_or_404(Run, pk=id)).values()
    return Response(msgspec.to_builtins([documents.TaskFile(file.name, file.size) for file in listing]))


@_operation("get_run_file", TEXT)
@api_view()
def file(request: Request, id: int, path: str) -> FileResponse:
    """One file of the task folder, or one that was submitted."""
    return files.text_response(files.viewable_files(get_object_or_404(Run, pk=id)), path)


@_operation("get_run_log", TEXT)
@api_view()
def log(request: Request, id: int, phase: int) -> FileResponse:
    """The log of one phase, 0 to 7."""
    return files.text_response(files.log_files(get_object_or_404(Run, pk=id)), f"{phase}.log")


@_operation("download_run", {(200, "application/zip"): OpenApiTypes.BINARY})
@api_view()
def download(request: Request, id: int) -> FileResponse:
    """The task folder as a zip archive."""
    return files.zip_response(get_object_or_404(Run, pk=id))
