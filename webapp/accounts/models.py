"""API tokens. Only digests are stored, so a copy of the database grants nothing."""

import hashlib
import secrets
from datetime import timedelta

from django.contrib.auth.models import User
from django.core.exceptions import ValidationError
from django.core.validators import RegexValidator
from django.db import models
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from knowledge_base.access import ROLES, Role, role_of

ROLE_CHOICES = [(role.value, role.label) for role in ROLES.values()]
MAX_DAYS = 3650
USE_NOTED_EVERY = timedelta(minutes=5)
_ONE_LINE = RegexValidator(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]", _("A name is one line of text."), inverse_match=True)


def digest_of(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()


class Token(models.Model):
    user = models.ForeignKey(User, on_delete=models.CASCADE, related_name="tokens", verbose_name=_("user"))
    digest = models.CharField(max_length=64, unique=True, editable=False)
    name = models.CharField(_("name"), max_length=100, blank=True, validators=[_ONE_LINE])
    scope = models.PositiveSmallIntegerField(
        _("scope"), choices=ROLE_CHOICES, null=True, blank=True
    )  # None narrows nothing
    created = models.DateTimeField(_("created"), auto_now_add=True)
    expires = models.DateTimeField(_("expires"), null=True, blank=True)
    last_used = models.DateTimeField(_("last used"), null=True, editable=False)
    revoked = models.DateTimeField(_("revoked"), null=True, editable=False)

    class Meta:
        verbose_name = _("token")
        verbose_name_plural = _("tokens")

    def __str__(self) -> str:
        return f"Token {self.pk} of {self.user}"

    @classmethod
    def issue(cls, user: User, name: str = "", scope: Role | None = None, days: int | None = None) -> str:
        """Return the token itself, which cannot be recovered later."""
        held = role_of(user)
        if held == Role.ANONYMOUS:
            raise ValidationError(_("%s is deactivated.") % user)
        if scope and scope > held:
            raise ValidationError(_("The scope cannot be wider than the user's role, which is %s.") % held.label)
        if days is not None and not 1 <= days <= MAX_DAYS:
            raise ValidationError(_("A token can last from 1 to %d days, or for ever.") % MAX_DAYS)
        secret = f"opw_{secrets.token_urlsafe(32)}"
        expires = timezone.now() + timedelta(days) if days else None
        token = cls(user=user, digest=digest_of(secret), name=name, scope=scope, expires=expires)
        token.full_clean()
        token.save()
        return secret

    @classmethod
    def find(cls, secret: str) -> "Token | None":
        token = cls.objects.select_related("user").filter(digest=digest_of(secret)).first()
        return token if token and token.is_valid else None

    @property
    def is_expired(self) -> bool:
        return self.expires is not None and self.expires <= timezone.now()

    @property
    def is_valid(self) -> bool:
        return self.user.is_active and not self.revoked and not self.is_expired

    @property
    def role(self) -> Role:
        """What it can do today."""
        return min(role_of(self.user), Role(self.scope or Role.ADMIN))

    def note_use(self) -> None:
        """Only now and then, so that reading does not queue for the database's write lock."""
        now = timezone.now()
        if self.last_used is None or now - self.last_used > USE_NOTED_EVERY:
            Token.objects.filter(pk=self.pk).update(last_used=now)

    def revoke(self) -> None:
        Token.objects.filter(pk=self.pk, revoked=None).update(revoked=timezone.now())
