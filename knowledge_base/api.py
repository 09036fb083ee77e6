"""The REST endpoints of the verbs."""

from collections.abc import Callable, Mapping
from inspect import getdoc
from typing import Any, get_type_hints

import msgspec
from django.core.files import File
from django.http import HttpResponse
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import OpenApiParameter, extend_schema, extend_schema_view
from rest_framework.decorators import api_view, parser_classes
from rest_framework.parsers import BaseParser, FormParser, JSONParser, MultiPartParser
from rest_framework.request import Request

from knowledge_base import agents, verbs
from knowledge_base.access import Role, needs
from knowledge_base.briefing import task_from
from knowledge_base.errors import BrokenCardError, CardError, NoSuchCardError, QueryError
from knowledge_base.openapi import schema_of
from knowledge_base.parameters import parse

Verb = Callable[[Any, verbs.Caller], msgspec.Struct]

_STATUSES = {QueryError: 400, NoSuchCardError: 404, BrokenCardError: 422}


class Refusal(msgspec.Struct):
    detail: str


class _LogParser(BaseParser):
    media_type = "text/plain"

    def parse(self, stream: Any, media_type: str | None = None, parser_context: Any = None) -> dict[str, str]:
        return {"task": task_from(stream)}


def _described(verb: Verb, in_body: bool = False, name: str = "", in_path: str = "") -> Any:
    """The OpenAPI operation for a verb, from its types and its docstring."""
    kind, _, answer = get_type_hints(verb).values()
    schema = schema_of(kind)
    parameters = [
        OpenApiParameter(field, part, description=part["description"], required=field in schema["required"])
        for field, part in schema["properties"].items()
        if field != in_path
    ]
    refusals = (400, 404, 422) if "id" in schema["properties"] else (400,)
    return extend_schema(
        operation_id=f"knowledge_{name or verb.__name__}",
        description=getdoc(verb),
        tags=["knowledge"],
        parameters=[] if in_body else parameters,
        request={"application/json": schema} if in_body else None,
        responses={200: schema_of(answer)} | dict.fromkeys(refusals, schema_of(Refusal)),
    )


@_described(verbs.search)
@api_view(["GET"])
def search(request: Request) -> HttpResponse:
    return _answer(verbs.search, request)


@extend_schema_view(get=_described(verbs.preflight), post=_described(verbs.preflight, True, "preflight_long"))
@needs(Role.READER)
@api_view(["GET", "POST"])
@parser_classes([JSONParser, _LogParser, MultiPartParser])
def preflight(request: Request) -> HttpResponse:
    return _answer(verbs.preflight, request)


@_described(verbs.get, in_path="id")
@api_view(["GET"])
def card(request: Request, card_id: str) -> HttpResponse:
    return _answer(verbs.get, request, id=card_id)


@_described(verbs.neighbors, in_path="id")
@api_view(["GET"])
def neighbors(request: Request, card_id: str) -> HttpResponse:
    return _answer(verbs.neighbors, request, id=card_id)


@_described(verbs.grep)
@api_view(["GET"])
def grep(request: Request) -> HttpResponse:
    return _answer(verbs.grep, request)


@_described(verbs.discover)
@api_view(["GET"])
def discover(request: Request) -> HttpResponse:
    return _answer(verbs.discover, request)


@_described(verbs.feedback, in_body=True)
@needs(Role.ENGINEER)
@api_view(["POST"])
@parser_classes([JSONParser, FormParser, MultiPartParser])
def feedback(request: Request) -> HttpResponse:
    return _answer(verbs.feedback, request)


@extend_schema(
    operation_id="knowledge_skills", tags=["knowledge"], responses={(200, "application/zip"): OpenApiTypes.BINARY}
)
@api_view(["GET"])
def skills(request: Request) -> HttpResponse:
    """The skills for coding agents, to unpack in an agent's skills folder."""
    headers = {"Content-Disposition": 'attachment; filename="opwright-skills.zip"'}
    return HttpResponse(agents.skills_zip(), content_type="application/zip", headers=headers)


def _answer(verb: Verb, request: Request, **from_path: str) -> HttpResponse:
    """Encoded here, so that the bytes are those that the command line prints and that a budget counts."""
    try:
        asked = _input(next(iter(verb.__annotations__.values())), request, from_path)
        answer, status = verb(asked, verbs.Caller("api", request.user.get_username())), 200
    except (CardError, QueryError) as error:
        answer, status = Refusal(str(error)), _STATUSES.get(type(error), 400)
    return HttpResponse(msgspec.json.encode(answer), content_type="application/json", status=status)


def _input(kind: type[msgspec.Struct], request: Request, from_path: dict[str, str]) -> msgspec.Struct:
    """A misspelt or repeated filter is refused, since passing over it would give a wrong answer without a word."""
    if not isinstance(request.data, Mapping):
        raise QueryError("The body should be a JSON object.")
    if repeated := [name for name, values in request.query_params.lists() if len(values) > 1]:
        raise QueryError(f"`{repeated[0][:50]}` is given twice. Put commas between a filter's values.")
    given = dict([*request.query_params.items(), *request.data.items(), *from_path.items()])
    if unknown := sorted(given.keys() - kind.__struct_fields__):
        raise QueryError(f"There is no parameter `{unknown[0][:50]}`. Use: {', '.join(kind.__struct_fields__)}.")
    return parse(kind, {name: task_from(value) if isinstance(value, File) else value for name, value in given.items()})
