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
    revoked = models.DateTimeField(null=True, editable=False)

    def __str__(self) -> str:
        return f"Token {self.pk} of {self.user}"

    @classmethod
    def issue(cls, user: User) -> str:
        """Return the token itself, which cannot be recovered later."""
        token = cls(user=user)
        token.save_with_new_secret()
        return token.secret

    def save_with_new_secret(self) -> None:
        self.secret = f"opw_{secrets.token_urlsafe(32)}"  # not a field: only this object ever has it
        self.digest = _digest(self.secret)
        self.save()

    @classmethod
    def find(cls, token: str) -> "Token | None":
        valid = cls.objects.select_related("user").filter(revoked=None, user__is_active=True)
        return valid.filter(digest=_digest(token)).first()
