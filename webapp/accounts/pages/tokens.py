"""The page on which people make and revoke their own tokens."""

from typing import Any

from django import forms
from django.contrib import messages
from django.core.exceptions import ValidationError
from django.core.paginator import Paginator
from django.db.models import F
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils.translation import gettext_lazy as _
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_http_methods, require_POST

from knowledge_base.access import Role, needs, role_of
from webapp.accounts.models import MAX_DAYS, ROLE_CHOICES, Token

_PAGE_SIZE = 50


class TokenForm(forms.Form):
    name = forms.CharField(label=_("Name"), max_length=100, help_text=_("Where you will use it."))
    scope = forms.TypedChoiceField(label=_("Scope"), coerce=lambda value: Role(int(value)))
    days = forms.IntegerField(
        label=_("Days until it expires"),
        min_value=1,
        max_value=MAX_DAYS,
        required=False,
        help_text=_("Leave it empty for a token that does not expire."),
    )

    def __init__(self, data: Any, held: Role) -> None:
        super().__init__(data, initial={"scope": min(held, Role.ENGINEER).value})
        scope: Any = self.fields["scope"]
        scope.choices = [choice for choice in ROLE_CHOICES if choice[0] <= held]


@needs(Role.READER)
@never_cache
@require_http_methods(["GET", "HEAD", "POST"])
def page(request: Any) -> HttpResponse:
    """A new token is in the answer itself. A message and a redirect would put it in the session's table."""
    form, secret = TokenForm(request.POST or None, role_of(request)), None
    if form.is_valid():
        try:
            secret, form = Token.issue(request.user, **form.cleaned_data), TokenForm(None, role_of(request))
        except ValidationError as error:
            form.add_error(None, error)
    tokens = request.user.tokens.order_by(F("revoked").desc(nulls_first=True), "-pk")
    context = {"form": form, "secret": secret, "page": Paginator(tokens, _PAGE_SIZE).get_page(request.GET.get("page"))}
    return render(request, "accounts/tokens.html", context, status=400 if form.errors else 200)


@needs(Role.READER)
@require_POST
def revoke(request: Any, token_id: int) -> HttpResponse:
    get_object_or_404(request.user.tokens, pk=token_id).revoke()
    messages.success(request, _("The token no longer works."))
    return redirect("accounts:tokens")
