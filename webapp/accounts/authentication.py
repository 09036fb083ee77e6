"""`Authorization: Bearer TOKEN` for the REST API."""

from django.contrib.auth.models import User
from rest_framework.authentication import TokenAuthentication
from rest_framework.exceptions import AuthenticationFailed

from webapp.accounts.models import Token


class BearerAuthentication(TokenAuthentication):
    keyword = "Bearer"

    def authenticate_credentials(self, key: str) -> tuple[User, Token]:
        token = Token.find(key)
        if token is None:
            raise AuthenticationFailed("This token is not valid. `opwright token create USER` makes a new one.")
        return token.user, token
