"""What holds for every request: a size limit and a content security policy."""

from collections.abc import Callable
from typing import Any

from django.conf import settings
from django.http import HttpRequest, HttpResponse, HttpResponsePermanentRedirect
from django.middleware.common import CommonMiddleware
from django.utils.deprecation import MiddlewareMixin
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


class RequestSizeLimit(MiddlewareMixin):
    """Django's own limit leaves uploaded files out. This one refuses before any of the body is read."""

    def process_view(self, request: HttpRequest, view: Any, args: Any, kwargs: Any) -> HttpResponse | None:
        if "Transfer-Encoding" in request.headers:  # Django would take such a body to be empty.
            return error_response(request, 411, _("Send the body with a Content-Length, not in chunks."))
        most = settings.MAX_REQUEST_BYTES
        if int(request.headers.get("Content-Length") or 0) > most and not getattr(view, "for_workers", False):
            advice = " " + _("An admin can raise OPWRIGHT_MAX_UPLOAD_MIB, and the command line takes larger tasks.")
            return error_response(request, 413, _("A request can hold at most %d MiB.") % (most >> 20) + advice)
        return None


class SameMethodRedirect(HttpResponsePermanentRedirect):
    status_code = 308


class AppendSlashMiddleware(CommonMiddleware):
    # After the usual 301, a client repeats a POST as a GET, and seems to have succeeded.
    response_redirect_class = SameMethodRedirect
