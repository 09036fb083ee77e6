"""The choice of language and theme. Cookies hold it, so that it applies before sign-in and before the first paint."""

from django.conf import settings
from django.core.exceptions import BadRequest
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.utils.http import url_has_allowed_host_and_scheme
from django.utils.translation import gettext_lazy as _
from django.views.decorators.http import require_POST

from knowledge_base.access import Role, needs

THEMES = {"auto": _("System"), "light": _("Light"), "dark": _("Dark")}
THEME_COOKIE = "opwright_theme"
_KEPT_SECONDS = 400 * 24 * 3600  # the longest that browsers allow


def context(request: HttpRequest) -> dict[str, object]:
    theme = request.COOKIES.get(THEME_COOKIE)
    return {"theme": theme if theme in THEMES else "auto", "themes": THEMES, "languages": settings.LANGUAGES}


@needs(Role.ANONYMOUS)
@require_POST
def choose(request: HttpRequest) -> HttpResponse:
    response = HttpResponse(status=204) if "HX-Request" in request.headers else HttpResponseRedirect(_back(request))
    languages = [code for code, _name in settings.LANGUAGES]
    fields = {"language": (settings.LANGUAGE_COOKIE_NAME, languages), "theme": (THEME_COOKIE, list(THEMES))}
    for field, (cookie, choices) in fields.items():
        if value := request.POST.get(field):
            if value not in choices:
                raise BadRequest
            response.set_cookie(cookie, value, _KEPT_SECONDS, secure=request.is_secure(), httponly=True, samesite="Lax")
    return response


def _back(request: HttpRequest) -> str:
    """The Referer, and not a field of the form, because searches and filters change the address without a reload."""
    page = request.headers.get("Referer", "")
    return page if url_has_allowed_host_and_scheme(page, request.get_host()) else "/"
