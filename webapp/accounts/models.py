"""API tokens. Only digests are stored, so a copy of the database grants nothing."""

import hashlib
import secrets

from django.contrib.auth.models import User
from django.db import models


def _digest(token: str) -> str:
    return hashlib.sha256(token.encode()).hexdigest()


class Token(models.Model):
    user = models.ForeignKey(User, on_delete=models.CASCADE, related_name="tokens")
    digest = models.CharField(max_length=64, unique=True)
    created = models.DateTimeField(auto_now_add=True)

    @classmethod
    def issue(cls, user: User) -> str:
        """Return the token itself, which cannot be recovered later."""
        token = f"opw_{secrets.token_urlsafe(32)}"
        cls.objects.create(user=user, digest=_digest(token))
        return token

    @classmethod
    def find(cls, token: str) -> "Token | None":
        return cls.objects.select_related("user").filter(digest=_digest(token), user__is_active=True).first()
