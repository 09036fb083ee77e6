"""The one place where a request is matched against its sender's rate and what its view declares."""

from collections.abc import Callable
from functools import partial
from typing import Any

from django.contrib.auth.models import AnonymousUser
from django.contrib.auth.views import redirect_to_login
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse
from django.utils.deprecation import MiddlewareMixin
from django.utils.translation import gettext as _

from knowledge_base.access import ROLES, SAFE_METHODS, Role, require, role_of
from webapp.accounts.authentication import token_user
from webapp.accounts.limits import too_many_requests
from webapp.errors import error_response, is_for_programs


class Gate(MiddlewareMixin):
    def process_view(self, request: Any, view: Any, args: Any, kwargs: Any) -> HttpResponse | None:
        if getattr(view, "for_workers", False):
            request.user = AnonymousUser()
            return None
        needed = Role.ADMIN if "admin" in request.resolver_match.app_names else role_needed(view, request.method)
        if _takes_only_a_token(request):
            request.user = token_user(request)
        if refusal := too_many_requests(request):
            return refusal
        if needed == Role.ANONYMOUS:
            return None
        if not request.user.is_authenticated:
            return _ask_to_sign_in(request)
        if needed is None:
            raise PermissionDenied(_("This address does not take a %s request.") % request.method)
        require(request, needed)
        return None


def role_needed(view: Any, method: str) -> Role | None:
    """None if nobody may: the method changes something, and the view does not say who can."""
    kind = getattr(view, "view_class", None)
    handler = getattr(kind, "get" if method == "HEAD" else method.lower(), None)
    for holder in (handler, view, kind):
        if rule := getattr(holder, "access_rule", None):
            return rule.read if method in SAFE_METHODS else rule.write
    answers_405 = kind is not None and handler is None
    return Role.READER if method in SAFE_METHODS or answers_405 else None


def _takes_only_a_token(request: HttpRequest) -> bool:
    """Pages take no token, so a token cannot make another. MCP has no CSRF check, so it takes no session."""
    has_token = request.headers.get("Authorization", "").lower().startswith("bearer")
    return request.path == "/mcp" or (has_token and is_for_programs(request))


def _ask_to_sign_in(request: Any) -> HttpResponse:
    if is_for_programs(request):
        detail = _("Send `Authorization: Bearer TOKEN`. `opwright token create USER` makes one.")
        if "Authorization" in request.headers:
            detail = _("This token is unknown, expired or revoked. `opwright token create USER` makes a new one.")
        response = error_response(request, 401, detail)
        response.headers["WWW-Authenticate"] = "Bearer"
        return response
    if request.htmx:  # It would follow a redirect, and swap the sign-in form into the middle of the page.
        return error_response(request, 403, _("You are signed out. Sign in again in another tab to carry on."))
    return redirect_to_login(request.get_full_path())


def template_flags(request: HttpRequest) -> dict[str, dict[str, Callable[[], bool]]]:
    """`{% if can.engineer %}` and the like, to hide what the user cannot use."""

    def has(role: Role) -> bool:
        return hasattr(request, "user") and role_of(request) >= role

    return {"can": {key: partial(has, role) for key, role in ROLES.items()}}
