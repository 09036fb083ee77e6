"""The REST endpoints for cards. Their OpenAPI schemas come from the same types that they encode."""

from typing import Any

import msgspec
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework.decorators import api_view
from rest_framework.request import Request
from rest_framework.response import Response

from knowledge_base import search as searching
from knowledge_base.cards import Card
from knowledge_base.errors import BrokenCardError, NoSuchCardError, QueryError
from knowledge_base.library import live_library


class Refusal(msgspec.Struct):
    detail: str


def _schema(kind: type) -> dict[str, Any]:
    """A JSON Schema with its definitions written in place."""
    (schema,), definitions = msgspec.json.schema_components([kind], ref_template="{name}")

    def inline(node: Any) -> Any:
        if isinstance(node, dict):
            return inline(definitions[node["$ref"]]) if "$ref" in node else {k: inline(v) for k, v in node.items()}
        return [inline(item) for item in node] if isinstance(node, list) else node

    return inline(schema)


@extend_schema(
    operation_id="knowledge_search",
    tags=["knowledge"],
    parameters=[
        OpenApiParameter(name, schema, description=schema["description"])
        for name, schema in _schema(searching.Query)["properties"].items()
    ],
    responses={200: _schema(searching.Results), 400: _schema(Refusal)},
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
    responses={200: _schema(Card), 404: _schema(Refusal), 422: _schema(Refusal)},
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
