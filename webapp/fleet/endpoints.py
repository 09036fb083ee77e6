"""exchange.py over HTTP, under /api/worker/. A worker shows the secret whose digest it put in the database."""

import logging
import shutil
from collections.abc import Callable
from functools import wraps
from typing import IO, Any

import msgspec
from django.db import InterfaceError, OperationalError
from django.http import FileResponse, HttpRequest, HttpResponse, HttpResponseBase, JsonResponse
from django.urls import path

from knowledge_base.access import for_workers
from webapp.accounts.models import digest_of
from webapp.errors import error_response
from webapp.fleet import exchange, parcels
from webapp.fleet.models import Worker

logger = logging.getLogger(__name__)

View = Callable[..., HttpResponseBase]


def _endpoint(method: str) -> Callable[[View], View]:
    def decorate(view: View) -> View:
        @wraps(view)
        def answer(request: HttpRequest, **arguments: Any) -> HttpResponseBase:
            try:
                worker = _worker(request)
                return _refusal(request, method, worker) or view(request, worker, **arguments)
            except exchange.LeaseLostError:
                return error_response(request, 409, "This worker does not hold that lease.")
            except (parcels.ParcelError, msgspec.DecodeError) as error:
                return error_response(request, 400, str(error))
            except (OperationalError, InterfaceError):
                return error_response(request, 503, "The web server cannot reach the database.")
            except Exception as error:  # The worker puts this in the run's log, where its owner can see it.
                logger.exception("A worker's request failed.")
                return error_response(request, 500, f"The web host failed: {type(error).__name__}: {error}")

        return for_workers(answer)

    return decorate


def _worker(request: HttpRequest) -> Worker | None:
    secret = request.headers.get("Authorization", "").removeprefix("Bearer ")
    return Worker.objects.filter(digest=digest_of(secret)).first()


def _refusal(request: HttpRequest, method: str, worker: Worker | None) -> HttpResponse | None:
    if not worker:
        return error_response(request, 401, "This server's database has no such worker.")
    if request.method != method:
        return error_response(request, 405, f"This address takes only {method}.")
    if int(request.headers.get("Content-Length") or 0) > parcels.MAX_BYTES:
        return error_response(request, 413, f"A parcel can hold at most {parcels.MAX_BYTES >> 30} GiB.")
    return None


def _body(request: HttpRequest) -> IO[bytes]:
    body = parcels.spool()
    shutil.copyfileobj(request, body)  # type: ignore[misc]
    body.seek(0)
    return body


@_endpoint("GET")
def greet(request: HttpRequest, worker: Worker) -> HttpResponse:
    exchange.greet()
    return HttpResponse(worker.pk, content_type="text/plain")


@_endpoint("POST")
def submit(request: HttpRequest, worker: Worker) -> HttpResponse:
    with _body(request) as parcel:
        return JsonResponse(exchange.submit(worker, parcel), safe=False)


@_endpoint("POST")
def add_candidate(request: HttpRequest, worker: Worker) -> FileResponse:
    with _body(request) as parcel:
        return FileResponse(exchange.add_candidate(worker, parcel), content_type="application/zip")


@_endpoint("GET")
def download(request: HttpRequest, worker: Worker, lease_id: int) -> FileResponse:
    return FileResponse(exchange.download(worker, lease_id), content_type="application/zip")


@_endpoint("POST")
def upload(request: HttpRequest, worker: Worker, lease_id: int) -> HttpResponse:
    with _body(request) as parcel:
        exchange.upload(worker, lease_id, parcel)
    return HttpResponse(status=204)


@_endpoint("POST")
def ask(request: HttpRequest, worker: Worker, lease_id: int, question: str) -> HttpResponse:
    if question not in exchange.QUESTIONS:
        return error_response(request, 404, "The knowledge base has no such method. Do the hosts' versions differ?")
    arguments = request.read(parcels.MAX_NOTE_BYTES)
    return HttpResponse(exchange.ask(worker, lease_id, question, arguments), content_type="application/json")


urlpatterns = [
    path("", greet),
    path("runs/", submit),
    path("candidates/", add_candidate),
    path("leases/<int:lease_id>/files/", download),
    path("leases/<int:lease_id>/phases/", upload),
    path("leases/<int:lease_id>/knowledge/<slug:question>/", ask),
]
