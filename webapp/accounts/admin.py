"""Django admin for everybody's tokens, which can only be read and revoked there."""

from django.contrib import admin
from django.contrib.auth import admin as auth_admin
from django.db.models import QuerySet
from django.http import HttpRequest
from django.utils.translation import gettext_lazy as _

from knowledge_base.admin import RecordAdmin
from webapp.accounts.models import Token

# People are managed on a page of their own. Django's forms would let the last admin be demoted or deleted.
admin.site.unregister([auth_admin.User, auth_admin.Group])  # type: ignore[attr-defined]


@admin.register(Token)
class TokenAdmin(RecordAdmin):
    list_display = ["__str__", "name", "scope", "created", "expires", "last_used", "is_valid"]
    list_filter = [("revoked", admin.EmptyFieldListFilter)]
    list_select_related = ["user"]
    search_fields = ["user__username", "name"]
    fields = ["user", "name", "scope", "created", "expires", "last_used", "revoked"]
    actions = ["revoke"]

    @admin.display(boolean=True, description=_("valid"))
    def is_valid(self, token: Token) -> bool:
        return token.is_valid

    @admin.action(description=_("Revoke selected tokens"), permissions=["delete"])
    def revoke(self, request: HttpRequest, tokens: QuerySet[Token]) -> None:
        for token in tokens.filter(revoked=None):
            token.revoke()
            self.log_change(request, token, "Revoked.")
        self.message_user(request, _("The selected tokens no longer work."))
