"""Which language a request is answered in: the person's on a page, and always English for a program."""

from collections.abc import Callable

from django.http import HttpRequest, HttpResponse
from django.utils import translation
from django.utils.cache import patch_vary_headers

View = Callable[[HttpRequest], HttpResponse]

_FOR_PROGRAMS = ("/api/", "/mcp", "/healthz")


def page_language(get_response: View) -> View:
    """Django's LocaleMiddleware would translate REST's errors too, and leave the language set on the thread."""

    def answer(request: HttpRequest) -> HttpResponse:
        if request.path_info.startswith(_FOR_PROGRAMS):
            return get_response(request)
        language = translation.get_language_from_request(request)
        with translation.override(language, deactivate=True):
            response = get_response(request)
        if response.get("Content-Type", "").startswith("text/html"):
            response.headers.setdefault("Content-Language", language)
            patch_vary_headers(response, ["Accept-Language", "Cookie"])
        return response

    return answer
