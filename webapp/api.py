"""What the REST endpoints share: the shape of errors, and how the OpenAPI document names our tokens."""

from typing import Any

import msgspec
from drf_spectacular.authentication import TokenScheme
from rest_framework import views
from rest_framework.exceptions import ValidationError
from rest_framework.response import Response


class Error(msgspec.Struct):
    """`errors` has the messages for each field that was refused."""

    detail: str
    errors: dict[str, list[str]] = {}


def field_errors(detail: Any) -> dict[str, list[str]]:
    """A serializer's errors, with those of a list's items moved up to the list."""
    return {_encodable(name): _messages(errors) for name, errors in detail.items()}


def _encodable(text: str) -> str:
    """A message may quote what was sent, and JSON can carry half of a surrogate pair."""
    return text.encode(errors="backslashreplace").decode()


def _messages(errors: Any) -> list[str]:
    if isinstance(errors, str):
        return [_encodable(errors)]
    return [
        message for item in (errors.values() if isinstance(errors, dict) else errors) for message in _messages(item)
    ]


def sentence_of(detail: Any) -> str:
    """An APIException's detail on one line."""
    if not isinstance(detail, dict):
        return " ".join(_messages(detail))
    return " ".join(f"{name}: {message}" for name, messages in field_errors(detail).items() for message in messages)


def exception_handler(exception: Exception, context: dict[str, Any]) -> Response | None:
    if isinstance(exception, ValidationError):
        errors = field_errors(exception.detail) if isinstance(exception.detail, dict) else {}
        return Response(msgspec.to_builtins(Error(sentence_of(exception.detail), errors)), status=400)
    return views.exception_handler(exception, context)


class BearerScheme(TokenScheme):  # type: ignore[no-untyped-call]
    target_class = "webapp.accounts.authentication.BearerAuthentication"
    name = "bearerToken"
    priority = 1
