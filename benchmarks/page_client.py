"""Asks for addresses in this process, as an admin, and counts what each costs."""

import time
from typing import NamedTuple

from django.conf import settings
from django.contrib.auth.models import User
from django.db import connection
from django.test import Client
from django.test.utils import CaptureQueriesContext

from webapp.accounts.models import Token


class Cost(NamedTuple):
    cpu_ms: float  # without Postgres's own
    queries: int


class Visitor:
    def __init__(self) -> None:
        admin = User.objects.filter(is_superuser=True).earliest("pk")
        bearer = f"Bearer {Token.issue(admin)}"
        self._agent = Client(headers={"Host": "localhost", "Authorization": bearer})
        self._browser = Client(headers={"Host": "localhost"})
        self._browser.force_login(admin)
        session = self._browser.cookies[settings.SESSION_COOKIE_NAME]
        self.credentials = {"Authorization": bearer, "Cookie": f"{session.key}={session.value}"}

    def costs(self, addresses: list[str]) -> dict[str, Cost]:
        """Of a second request. Without those that take only POST, and the forms that the admin site withholds."""
        return {address: self._cost(address) for address in addresses if self._answers(address)}

    def _answers(self, address: str) -> bool:
        status = self._get(address)
        if status == 405 or (status == 403 and address.startswith("/admin/")):
            return False
        if status >= 400:
            raise RuntimeError(f"{address} answered {status}.")
        return True

    def _cost(self, address: str) -> Cost:
        started = time.process_time()
        with CaptureQueriesContext(connection) as queries:
            self._get(address)
        return Cost((time.process_time() - started) * 1e3, len(queries))

    def _get(self, address: str) -> int:
        response = (self._agent if address.startswith("/api/") else self._browser).get(address)
        response.getvalue()
        return response.status_code
