"""The REST endpoints for cards."""

import msgspec
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework.decorators import api_view
from rest_framework.request import Request
from rest_framework.response import Response

from knowledge_base import search as searching
from knowledge_base.cards import Card
from knowledge_base.errors import BrokenCardError, NoSuchCardError, QueryError
from knowledge_base.library import live_library
from knowledge_base.openapi import schema_of


class Refusal(msgspec.Struct):
    detail: str


@extend_schema(
    operation_id="knowledge_search",
    tags=["knowledge"],
    parameters=[
        OpenApiParameter(name, schema, description=schema["description"])
        for name, schema in schema_of(searching.Query)["properties"].items()
    ],
    responses={200: schema_of(searching.Results), 400: schema_of(Refusal)},
)
@api_view(["GET"])
def search(request: Request) -> Response:
    """Search the cards, best first. Retired cards are left out unless `status` asks for them."""
    try:
        query = searching.parse_query(request.query_params)
    except QueryError as error:
        return Response({"detail": str(error)}, status=400)
    return Response(msgspec.to_builtins(searching.search(live_library(), query)))


@extend_schema(
    operation_id="knowledge_get",
    tags=["knowledge"],
    responses={200: schema_of(Card), 404: schema_of(Refusal), 422: schema_of(Refusal)},
)
@api_view(["GET"])
def card(request: Request, card_id: str) -> Response:
    """One card, whole. A file that cannot be read as a card gives 422 and the cause."""
    try:
        return Response(msgspec.to_builtins(live_library().get(card_id)))
    except NoSuchCardError as error:
        return Response({"detail": str(error)}, status=404)
    except BrokenCardError as error:
        return Response({"detail": str(error)}, status=422)
