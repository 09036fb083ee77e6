"""Error responses: a page for people, and `{"detail": ...}` for programs."""

from django.conf import settings
from django.core.exceptions import DisallowedHost, TooManyFilesSent
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import render
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

_TITLES = {
    400: gettext_lazy("Bad Request"),
    403: gettext_lazy("Forbidden"),
    404: gettext_lazy("Not Found"),
    409: gettext_lazy("Conflict"),
    413: gettext_lazy("Request Too Large"),
    429: gettext_lazy("Too Many Requests"),
    500: gettext_lazy("Internal Server Error"),
}


def is_for_programs(request: HttpRequest) -> bool:
    return request.path.startswith(("/api/", "/mcp"))


def error_response(request: HttpRequest, status: int, detail: str) -> HttpResponse:
    if is_for_programs(request) or "HX-Request" in request.headers:
        return JsonResponse({"detail": detail}, status=status)
    context = {"title": _TITLES.get(status, _TITLES[400]), "detail": detail}
    # With a request, the page's frame would ask the database who is signed in, and that may be what failed.
    return render(None if status == 500 else request, "error.html", context, status=status)


def bad_request(request: HttpRequest, exception: Exception) -> HttpResponse:
    detail = _("The request is malformed.")
    if isinstance(exception, TooManyFilesSent):
        detail = _("A request can hold at most %d files.") % (settings.DATA_UPLOAD_MAX_NUMBER_FILES or 0)
    elif isinstance(exception, DisallowedHost):
        detail = _("This host name is neither that of OPWRIGHT_PUBLIC_URL nor listed in OPWRIGHT_ALLOWED_HOSTS.")
    return error_response(request, 400, detail)


def forbidden(request: HttpRequest, exception: Exception) -> HttpResponse:
    return error_response(request, 403, str(exception) or _("You do not have permission to do this."))


def stale_form(request: HttpRequest, reason: str = "") -> HttpResponse:
    return error_response(request, 403, _("This form has expired. Copy what you typed, reload it and send it again."))


def not_found(request: HttpRequest, exception: Exception) -> HttpResponse:
    reason = exception.args[0] if exception.args else None  # The URL resolver gives a dict of what it tried.
    return error_response(request, 404, reason if isinstance(reason, str) else _("There is nothing at this address."))


def server_error(request: HttpRequest) -> HttpResponse:
    return error_response(request, 500, _("Opwright failed to answer. The server's output has the traceback."))
