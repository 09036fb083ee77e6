"""How many requests, and how many wrong passwords, anybody gets."""

import math
import secrets
from typing import Any

from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.utils.crypto import salted_hmac
from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from webapp.accounts import counters
from webapp.accounts.counters import Limit
from webapp.accounts.users import find_user
from webapp.errors import error_response
from webapp.proxy import client_address

GUESS_SECONDS = 15 * 60
GUESSES_AT_AN_ACCOUNT_FROM_ONE_PLACE = 5
GUESSES_FROM_AN_ADDRESS = 30
GUESSES_AT_AN_ACCOUNT = 30
BROWSER_COOKIE = "opwright_browser"
BROWSER_SECONDS = 365 * 24 * 3600


def too_many_requests(request: Any) -> HttpResponse | None:
    """A user's tokens share one allowance and their pages another, so they can still revoke a runaway agent's token."""
    most = settings.REQUESTS_PER_MINUTE
    if not most or request.path == "/healthz":
        return None
    if request.user.is_authenticated:
        limit = Limit(f"{'tokens' if hasattr(request.user, 'token_scope') else 'pages'} {request.user.pk}", most, 60)
    else:
        limit = Limit(f"anonymous {client_address(request)}", most, 60)
    if not (wait := counters.take(limit)):
        return None
    response = error_response(request, 429, _("Too many requests. Try again in %d s.") % wait)
    response.headers["Retry-After"] = str(wait)
    return response


class Guess:
    """One try of an account's password. It is counted before the check, so that parallel tries gain nothing.

    A browser that has signed in to the account has an allowance of its own, which no stranger can use up. Counts are
    of guesses at the present password, so setting a new one unlocks the account.
    """

    def __init__(self, request: HttpRequest, name: str) -> None:
        user = find_user(name)
        self._account = salted_hmac("guess", repr((name, user and user.password)), algorithm="sha256").hexdigest()
        self._browser = request.get_signed_cookie(BROWSER_COOKIE, None, self._account, BROWSER_SECONDS)
        address = client_address(request)
        allowances = {f"{self._account} {self._browser or address}": GUESSES_AT_AN_ACCOUNT_FROM_ONE_PLACE}
        if not self._browser:
            allowances |= {address: GUESSES_FROM_AN_ADDRESS, self._account: GUESSES_AT_AN_ACCOUNT}
        self._limits = [Limit(f"guess {key}", most, GUESS_SECONDS) for key, most in allowances.items()]

    def count(self) -> int:
        """Return the seconds to wait, or 0 if the password may be checked."""
        return counters.take(*self._limits)

    def was_right(self) -> None:
        counters.give_back(*self._limits)

    def remember_browser(self, response: HttpResponse) -> None:
        response.set_signed_cookie(
            BROWSER_COOKIE,
            self._browser or secrets.token_hex(16),
            self._account,
            max_age=BROWSER_SECONDS,
            secure=settings.SESSION_COOKIE_SECURE,
            httponly=True,
            samesite="Strict",
        )


def too_many_guesses(seconds: int) -> str:
    minutes = math.ceil(seconds / 60)
    return (
        ngettext(
            "Too many wrong passwords. Try again in %d minute.",
            "Too many wrong passwords. Try again in %d minutes.",
            minutes,
        )
        % minutes
    )
