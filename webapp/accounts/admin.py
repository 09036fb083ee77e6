"""Django admin for tokens. A new one is shown once, and after that it can only be revoked."""

from typing import Any

from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.template.response import TemplateResponse
from django.utils import timezone

from webapp.accounts.models import Token


@admin.register(Token)
class TokenAdmin(admin.ModelAdmin):
    list_display = ["__str__", "user", "created", "is_valid", "revoked"]
    list_filter = [("revoked", admin.EmptyFieldListFilter)]
    search_fields = ["user__username"]
    actions = ["revoke"]

    @admin.display(boolean=True, description="valid")
    def is_valid(self, token: Token) -> bool:
        return token.revoked is None and token.user.is_active

    @admin.action(description="Revoke selected tokens", permissions=["delete"])
    def revoke(self, request: HttpRequest, tokens: QuerySet[Token]) -> None:
        for token in tokens.filter(revoked=None):
            token.revoked = timezone.now()
            token.save()
            self.log_change(request, token, "Revoked.")
        self.message_user(request, "The selected tokens no longer work.")

    def get_fields(self, request: HttpRequest, obj: Token | None = None) -> Any:
        return ["user", "created", "revoked"] if obj else ["user"]

    def has_add_permission(self, request: HttpRequest) -> bool:
        """Whoever can make a token for any user can act as any user."""
        return request.user.is_superuser

    def has_change_permission(self, request: HttpRequest, obj: Token | None = None) -> bool:
        return False

    def save_model(self, request: HttpRequest, obj: Token, form: Any, change: bool) -> None:
        obj.save_with_new_secret()

    def response_add(self, request: HttpRequest, obj: Token, post_url_continue: str | None = None) -> HttpResponse:
        """Not the usual message and redirect, which would put the token in the session."""
        context = {**self.admin_site.each_context(request), "title": str(obj), "secret": obj.secret}
        return TemplateResponse(request, "admin/new_token.html", context)
