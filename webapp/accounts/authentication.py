"""`Authorization: Bearer TOKEN`, for the REST API and MCP."""

from typing import Any

from django.contrib.auth.models import AnonymousUser, User
from django.http import HttpRequest
from rest_framework.authentication import TokenAuthentication

from knowledge_base.access import Role
from webapp.accounts.models import Token


def token_user(request: HttpRequest) -> User | AnonymousUser:
    """The token's user, carrying its scope, so that the cap holds in every function that the user is passed to."""
    scheme, _, secret = request.headers.get("Authorization", "").partition(" ")
    token = Token.find(secret.strip()) if scheme.lower() == "bearer" else None
    if token is None:
        return AnonymousUser()
    token.note_use()
    vars(token.user)["token_scope"] = Role(token.scope or Role.ADMIN)
    return token.user


class BearerAuthentication(TokenAuthentication):
    """Tells Django REST framework whom the gate let in by token."""

    keyword = "Bearer"

    def authenticate(self, request: Any) -> tuple[User, None] | None:
        user = request._request.user
        return (user, None) if hasattr(user, "token_scope") else None
