"""The REST endpoint for handing in cards and traces."""

from collections.abc import Mapping
from typing import Annotated, Any

import msgspec
from django.core.files.uploadedfile import UploadedFile
from drf_spectacular.utils import extend_schema
from rest_framework.decorators import api_view, parser_classes
from rest_framework.parsers import JSONParser, MultiPartParser
from rest_framework.request import Request
from rest_framework.response import Response

from knowledge_base.access import Role, needs
from knowledge_base.api import Refusal
from knowledge_base.errors import CardError, QueryError
from knowledge_base.ingest import uploads
from knowledge_base.ingest.batch import ingest, ingest_text
from knowledge_base.ingest.report import Report
from knowledge_base.library import live_library
from knowledge_base.openapi import schema_of


class Text(uploads.Options, kw_only=True):
    name: Annotated[str, msgspec.Meta(description="The file's path. `trace.md` or `NAME.trace.md` makes it a trace.")]
    text: str


def _upload_schema() -> dict[str, Any]:
    files = {"type": "array", "items": {"type": "string", "format": "binary"}, "description": "Cards, traces and zips."}
    schema = schema_of(uploads.Options)
    return schema | {"properties": {"files": files, **schema["properties"]}, "required": ["files"]}


@extend_schema(
    operation_id="knowledge_ingest",
    tags=["knowledge"],
    request={"application/json": schema_of(Text), "multipart/form-data": _upload_schema()},
    responses={200: schema_of(Report), 400: schema_of(Refusal)},
)
@needs(Role.ENGINEER)
@api_view(["POST"])
@parser_classes([JSONParser, MultiPartParser])
def ingest_files(request: Request) -> Response:
    """Hand in cards and traces. Unless you are a curator, they arrive as drafts and replace nothing."""
    try:
        return Response(msgspec.to_builtins(_ingest(request)))
    except (CardError, QueryError) as error:
        return Response({"detail": str(error)}, status=400)


def _ingest(request: Request) -> Report:
    if not isinstance(request.data, Mapping):
        raise QueryError("The body should be a JSON object.")
    given = {name: value for name, value in request.data.items() if not isinstance(value, UploadedFile)}
    given |= request.query_params.dict()
    if request.content_type.startswith("multipart/"):
        terms = uploads.parsed(uploads.Options, given).terms(request.user)
        return ingest(live_library(), uploads.files_of(request.FILES), terms)
    text = uploads.parsed(Text, given)
    return ingest_text(live_library(), text.name, text.text, text.terms(request.user))
