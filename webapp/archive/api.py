"""The REST endpoints under /api/v1/archive/."""

from typing import Annotated, Any

import msgspec
from django.http import FileResponse
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework.decorators import api_view, parser_classes
from rest_framework.parsers import JSONParser, MultiPartParser
from rest_framework.request import Request
from rest_framework.response import Response

from knowledge_base.access import Role, needs
from knowledge_base.errors import QueryError
from knowledge_base.openapi import schema_of
from knowledge_base.parameters import Input, parse
from webapp.api import Error
from webapp.archive import actions, documents, exporting, importing, search, store
from webapp.archive.records import ArchiveError
from webapp.runs import documents as run_documents
from webapp.runs import files

ZIPS = {"type": "array", "minItems": 1, "items": {"type": "string", "format": "binary"}, "description": "Zips."}
IDS = OpenApiParameter("id", {"type": "array", "items": {"type": "string"}}, explode=True, description="Repeat it.")
FILTERS = [
    OpenApiParameter(name, next((one for one in part.get("anyOf", ()) if one.get("type") != "null"), part))
    for name, part in schema_of(search.Query)["properties"].items()
]
TASK = {200: schema_of(documents.Detail)}


class Reason(msgspec.Struct):
    reason: Annotated[str, msgspec.Meta(min_length=1, max_length=actions.MAX_REASON)]


def _operation(name: str, responses: dict[Any, Any], **more: Any) -> Any:
    return extend_schema(operation_id=name, tags=["archive"], responses={**responses, "4XX": schema_of(Error)}, **more)


def _parsed(kind: type[Input], given: Any) -> Input:
    try:
        return parse(kind, given if isinstance(given, dict) else {})
    except QueryError as error:
        raise ArchiveError(str(error)) from None


def _answer(document: msgspec.Struct, status: int = 200) -> Response:
    return Response(msgspec.to_builtins(document), status=status)


@_operation("search_archive", {200: schema_of(search.Results)}, parameters=FILTERS)
@api_view()
def tasks(request: Request) -> Response:
    """Archived tasks: best first for a text, and otherwise newest first."""
    return _answer(search.search(_parsed(search.Query, request.query_params)))


@_operation("get_archived_task", TASK)
@api_view()
def task(request: Request, id: str) -> Response:
    """Where a task came from, how it was verified, its files and the tasks that are similar to it."""
    return _answer(documents.detail(store.find(id)))


@_operation("get_archived_file", {(200, "text/plain"): OpenApiTypes.STR})
@api_view()
def file(request: Request, id: str, path: str) -> FileResponse:
    """One file of a task, byte for byte."""
    return files.text_response({path: store.file_of(store.find(id), path)}, path)


@_operation("export_archive", {(200, "application/zip"): OpenApiTypes.BINARY}, parameters=[IDS])
@api_view()
def export(request: Request) -> FileResponse:
    """A zip with a folder for each task. Without `id`, it has all that have not been withdrawn."""
    return exporting.zip_response(exporting.chosen(request.query_params.getlist("id")))


@_operation(
    "import_into_archive",
    {200: schema_of(importing.Report)},
    request={"multipart/form-data": {"type": "object", "properties": {"files": ZIPS}, "required": ["files"]}},
)
@needs(Role.CURATOR)
@api_view(["POST"])
@parser_classes([MultiPartParser])
def import_tasks(request: Request) -> Response:
    """Import zips of task folders, marked as not verified here. Their traces go to the curation queue."""
    listings = importing.from_uploads(request.FILES.getlist("files"))
    return _answer(importing.import_tasks(listings, request.user.get_username()))


@_operation("launch_archived_task", {201: schema_of(run_documents.RunDetail)}, request=None)
@needs(Role.ENGINEER)
@api_view(["POST"])
def launch(request: Request, id: str) -> Response:
    """Queue a new run of the task's model.py."""
    return _answer(run_documents.detail(actions.launch(store.find(id), request.user)), status=201)


@_operation("withdraw_archived_task", TASK, request={"application/json": schema_of(Reason)})
@needs(Role.CURATOR)
@api_view(["POST"])
@parser_classes([JSONParser])
def withdraw(request: Request, id: str) -> Response:
    """Stop listing and offering a task. It can still be read by its id."""
    archived = store.find(id)
    actions.withdraw(archived, request.user.get_username(), _parsed(Reason, request.data).reason)
    return _answer(documents.detail(archived))


@_operation("reinstate_archived_task", TASK, request=None)
@needs(Role.CURATOR)
@api_view(["POST"])
def reinstate(request: Request, id: str) -> Response:
    """Undo a withdrawal."""
    archived = store.find(id)
    archived.reinstate()
    return _answer(documents.detail(archived))
