"""What holds for every request: a size limit and a content security policy."""

from collections.abc import Callable

from django.conf import settings
from django.http import HttpRequest, HttpResponse, HttpResponsePermanentRedirect
from django.middleware.common import CommonMiddleware
from django.utils.translation import gettext as _

from webapp.errors import error_response

View = Callable[[HttpRequest], HttpResponse]

POLICY = "default-src 'self'; object-src 'none'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'"


def content_security_policy(get_response: View) -> View:
    def add_policy(request: HttpRequest) -> HttpResponse:
        response = get_response(request)
        response.headers.setdefault("Content-Security-Policy", POLICY)
        return response

    return add_policy


def request_size_limit(get_response: View) -> View:
    """Django's own limit leaves uploaded files out. This one refuses before any of the body is read."""

    def check_size(request: HttpRequest) -> HttpResponse:
        if "Transfer-Encoding" in request.headers:  # Django would take such a body to be empty.
            return error_response(request, 411, _("Send the body with a Content-Length, not in chunks."))
        if int(request.headers.get("Content-Length") or 0) > settings.MAX_REQUEST_BYTES:
            return error_response(
                request, 413, _("A request can hold at most %d MiB.") % (settings.MAX_REQUEST_BYTES >> 20)
            )
        return get_response(request)

    return check_size


class SameMethodRedirect(HttpResponsePermanentRedirect):
    status_code = 308


class AppendSlashMiddleware(CommonMiddleware):
    # After the usual 301, a client repeats a POST as a GET, and seems to have succeeded.
    response_redirect_class = SameMethodRedirect
