"""Where a request came from and which address it asked for, with or without a proxy in front."""

from collections.abc import Callable
from contextlib import suppress
from ipaddress import IPv6Address, ip_address, ip_network

from django.conf import settings
from django.core.exceptions import DisallowedHost
from django.http import HttpRequest, HttpResponse
from django.urls import Resolver404, resolve

from webapp.errors import error_response, is_for_programs

View = Callable[[HttpRequest], HttpResponse]


def client_address(request: HttpRequest) -> str:
    """Each proxy appends its peer to X-Forwarded-For, so whatever is left of their entries is the client's claim.

    An IPv6 client counts as its /64, since it can take any address in that.
    """
    forwarded = request.headers.get("X-Forwarded-For", "").split(",")
    peer = request.META.get("REMOTE_ADDR", "")
    try:
        address = ip_address(forwarded[-settings.PROXIES :][0].strip() if settings.PROXIES else peer)
    except ValueError:
        return peer
    if isinstance(address, IPv6Address):
        return str(address.ipv4_mapped or ip_network((int(address), 64), strict=False))
    return str(address)


def public_address(get_response: View) -> View:
    def settle(request: HttpRequest) -> HttpResponse:
        _check_host(request)
        if settings.IS_HTTPS and request.is_secure():
            request.META["HTTP_HOST"] = settings.SECURE_SSL_HOST  # Links need the port, which proxies often drop.
        elif settings.IS_HTTPS and (refusal := _not_https(request)):
            return refusal
        return get_response(request)

    return settle


def _check_host(request: HttpRequest) -> None:
    """Workers and health probes come by whatever name their network gives this host. They get no links or cookies."""
    try:
        request.get_host()
    except DisallowedHost:
        with suppress(Resolver404):
            if request.path == "/healthz" or getattr(resolve(request.path_info).func, "for_workers", False):
                request.META["HTTP_HOST"] = "localhost"
                return
        raise


def _not_https(request: HttpRequest) -> HttpResponse | None:
    scheme = request.headers.get("X-Forwarded-Proto")
    if scheme is None and "X-Forwarded-For" in request.headers:  # A redirect would go round for ever.
        return error_response(request, 400, "The proxy must set the header X-Forwarded-Proto.")
    if scheme and is_for_programs(request):  # A redirect would hide that the token travels in the clear.
        return error_response(request, 403, f"Use https://{settings.SECURE_SSL_HOST}, not plain HTTP.")
    return None
