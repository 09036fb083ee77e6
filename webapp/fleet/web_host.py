"""A worker's two ways to the host that keeps runs' files and the knowledge base: a call, or HTTP."""

import os
import shutil
from http import HTTPStatus
from http.client import HTTPException
from typing import IO
from urllib.error import HTTPError
from urllib.request import Request, urlopen

from django.db import InterfaceError, OperationalError

from webapp.fleet import exchange, parcels
from webapp.fleet.models import Worker

GREETING_SECONDS, TRANSFER_SECONDS = 10, 60
TRY_AGAIN = (408, 429, 502, 503, 504)


class UnreachableError(Exception):
    pass


class RefusedError(Exception):
    pass


# What a restart of the web server or of the database raises.
PASSING = (UnreachableError, OperationalError, InterfaceError)


class LocalHost:
    def __init__(self, worker: Worker) -> None:
        self.worker = worker

    def greet(self) -> None:
        if not exchange.has_the_files():
            raise RefusedError("The web server has another data folder. Set OPWRIGHT_WEB_URL to its address.")
        exchange.greet()

    def submit(self, parcel: IO[bytes]) -> int:
        return exchange.submit(self.worker, parcel)

    def add_candidate(self, parcel: IO[bytes]) -> IO[bytes]:
        return exchange.add_candidate(self.worker, parcel)

    def download(self, lease_id: int) -> IO[bytes]:
        return exchange.download(self.worker, lease_id)

    def upload(self, lease_id: int, parcel: IO[bytes]) -> None:
        exchange.upload(self.worker, lease_id, parcel)

    def ask(self, lease_id: int, question: str, arguments: bytes) -> bytes:
        return exchange.ask(self.worker, lease_id, question, arguments)


class RemoteHost:
    def __init__(self, worker: Worker, url: str, secret: str) -> None:
        self.worker, self.url, self._secret = worker, url.rstrip("/"), secret

    def greet(self) -> None:
        with self._send("", seconds=GREETING_SECONDS) as answer:
            if answer.read() != str(self.worker.pk).encode():
                raise RefusedError(f"{self.url} is not an Opwright server. Check OPWRIGHT_WEB_URL.")

    def submit(self, parcel: IO[bytes]) -> int:
        with self._send("runs/", parcel) as answer:
            return int(answer.read())

    def add_candidate(self, parcel: IO[bytes]) -> IO[bytes]:
        return self._send("candidates/", parcel)

    def download(self, lease_id: int) -> IO[bytes]:
        return self._send(f"leases/{lease_id}/files/")

    def upload(self, lease_id: int, parcel: IO[bytes]) -> None:
        self._send(f"leases/{lease_id}/phases/", parcel).close()

    def ask(self, lease_id: int, question: str, arguments: bytes) -> bytes:
        with self._send(f"leases/{lease_id}/knowledge/{question}/", arguments) as answer:
            return answer.read()

    def _send(self, path: str, body: IO[bytes] | bytes | None = None, seconds: int = TRANSFER_SECONDS) -> IO[bytes]:
        request = Request(f"{self.url}/api/worker/{path}", body, {"Content-Type": "application/octet-stream"})
        request.add_unredirected_header("Authorization", f"Bearer {self._secret}")
        if body and not isinstance(body, bytes):
            request.add_header("Content-Length", str(body.seek(0, os.SEEK_END)))
            body.seek(0)
        try:
            return _read(request, seconds)
        except HTTPError as error:
            raise self._meaning(error) from None
        except (OSError, HTTPException) as error:
            raise UnreachableError(f"{self.url} does not answer: {error}") from None

    def _meaning(self, error: HTTPError) -> Exception:
        with error:
            message = f"{self.url} answered {error.code}: {error.read(500).decode(errors='replace')}"
        if error.code == HTTPStatus.CONFLICT:
            return exchange.LeaseLostError()
        return UnreachableError(message) if error.code in TRY_AGAIN else RefusedError(message)


def _read(request: Request, seconds: int) -> IO[bytes]:
    answer = parcels.spool()
    with urlopen(request, timeout=seconds) as response:
        shutil.copyfileobj(response, answer)
        if response.length:  # Read in pieces, a body that a dying server cut short raises nothing.
            raise HTTPException("the answer was cut short")
    answer.seek(0)
    return answer
