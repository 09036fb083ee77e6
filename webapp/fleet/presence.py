"""A worker's life in the fleet: it announces its devices, renews its leases, and stops any run that it has lost."""

import logging
import os
import secrets
import socket
import threading
import time
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Self
from uuid import uuid4

from django.conf import settings
from django.db import Error as DatabaseError
from django.db import connection, transaction
from django.db.models import QuerySet
from django.db.models.functions import Now

from generator import workflow
from webapp.accounts.models import digest_of
from webapp.fleet import devices, leases, workspace
from webapp.fleet.models import Lease, Offer, Worker
from webapp.fleet.web_host import LocalHost, RefusedError, RemoteHost, UnreachableError
from webapp.runs import queue
from webapp.runs.models import Run

logger = logging.getLogger(__name__)

POLL_SECONDS = 0.1
BEAT_SECONDS = 1.0
# The rest of a lease's term is the time that jobs have to die before anybody else can be given their device.
TRUSTED_SHARE = 0.75
WEB_PATIENCE_SECONDS = 300


@dataclass
class Holding:
    """A lease, as its worker knows it."""

    lease: Lease
    offer: Offer
    device_lock: socket.socket
    cancel: threading.Event = field(default_factory=threading.Event)
    dropped: bool = False

    def drop(self) -> None:
        """Kill the run's jobs, and report nothing more of it."""
        self.dropped = True
        self.cancel.set()


class Presence:
    def __init__(
        self,
        executors: Collection[str],
        containers: bool,
        is_command: bool = False,
        only: QuerySet[Run] | None = None,
        emulators: int = 1,
    ) -> None:
        """A command executes its own run or, if `only` is given, those runs."""
        self.endpoint, self._only = workflow.Endpoint.configured(), only
        secret, url = secrets.token_urlsafe(32), settings.WEB_URL
        self.worker = Worker(
            id=uuid4(),
            name=(settings.WORKER_NAME or f"{socket.gethostname()}:{os.getpid()}")[:100],
            digest=digest_of(secret),
            is_command=is_command,
            remote=bool(url),
            containers=containers,
            confined=containers or not workflow.confinement_problem(),
            has_endpoint=self.endpoint is not None,
        )
        self.host = RemoteHost(self.worker, url, secret) if url else LocalHost(self.worker)
        self.offers = devices.offers(self.worker, executors, emulators)
        self.workspace = workspace.Workspace(self.worker)
        self.holdings: dict[int, Holding] = {}
        self._taking, self._over = threading.Lock(), threading.Event()
        self._renewed = self._greeted = _clock()
        self._unsettled = False  # the database may have a lease of ours that is not among the holdings

    def __enter__(self) -> Self:
        self.workspace.create()
        self._renew()
        with suppress(RefusedError, UnreachableError):
            self._greet()
        self._renew()
        tasks = [(task, BEAT_SECONDS) for task in (self._renew, self._greet, self._sweep)]
        tasks += [(task, POLL_SECONDS) for task in (self._follow_leases, self._fence)]
        self._threads = [threading.Thread(target=self.repeat, args=task, daemon=True) for task in tasks]
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._over.set()
        for thread in self._threads:
            thread.join(BEAT_SECONDS)
        with suppress(DatabaseError):  # Then the leases run out, as they do for jobs that would not stop.
            self._follow_leases()
            if not self.holdings:
                Worker.objects.filter(pk=self.worker.pk).delete()
                self.workspace.remove()

    def take(self) -> Holding | None:
        """Lease a free device to the run that is next for it."""
        if not self.worker.reaches_web or self._overdue():
            return None
        wanted = set(queue.queued().order_by().values_list("executor", "target").distinct())
        busy = set(Lease.objects.filter(ended=None).values_list("device", flat=True)) if wanted else set()
        free = (offer for offer in self.offers if (offer.executor, offer.target) in wanted and offer.device not in busy)
        return next(filter(None, map(self._take, free)), None)

    def give_back(self, holding: Holding) -> None:
        """Call it once the run's jobs have ended. The database is told as soon as it answers."""
        holding.device_lock.close()
        with self._taking:
            del self.holdings[holding.lease.pk]
            self._unsettled = True

    def drop_all(self) -> None:
        for holding in list(self.holdings.values()):
            holding.drop()

    def repeat(self, task: Callable[[], None], seconds: float, until: threading.Event | None = None) -> None:
        """No failure ends the loop, and one that lasts is logged once."""
        last_failure = ""
        while not (until or self._over).wait(seconds):
            try:
                task()
                last_failure = ""
            except Exception as error:
                if last_failure != (last_failure := str(error)):
                    expected = isinstance(error, DatabaseError | RefusedError | UnreachableError)
                    logger.warning("%s", last_failure, exc_info=not expected)
                connection.close()
        connection.close()

    def _take(self, offer: Offer) -> Holding | None:
        if not (run_id := leases.next_run(offer, self._only)) or not (device_lock := devices.lock(offer)):
            return None
        lease = None
        with self._taking:
            try:
                self._unsettled = True  # The commit may succeed and its answer be lost.
                if lease := leases.take(offer, run_id):
                    self.holdings[lease.pk] = Holding(lease, offer, device_lock)
                    return self.holdings[lease.pk]
                return None
            finally:
                if not lease:
                    device_lock.close()

    def _follow_leases(self) -> None:
        with self._taking:
            if not (self.holdings or self._unsettled):
                return
            recorded = {lease.pk: lease for lease in self.worker.leases.filter(ended=None)}
            for lease_id, holding in self.holdings.items():
                if lease_id not in recorded or recorded[lease_id].revoked:
                    holding.drop()
            for lease_id in recorded.keys() - self.holdings.keys():
                leases.release(recorded[lease_id])
            self._unsettled = False

    def _fence(self) -> None:
        """It has a thread of its own and never waits for the network."""
        if self.worker.is_command and not any(map(devices.described, self.offers)):
            return  # Nobody else can use its run or its emulator, so it may outlast a Ctrl-Z.
        if self._overdue() or _clock() > self._greeted + WEB_PATIENCE_SECONDS:
            self.drop_all()

    def _overdue(self) -> bool:
        return _clock() > self._renewed + settings.LEASE_SECONDS * TRUSTED_SHARE

    def _sweep(self) -> None:
        workspace.look_at_neighbours()
        if not self._overdue():  # or it would give itself up
            leases.reap()

    def _renew(self) -> None:
        asked, expires = _clock(), Now() + timedelta(seconds=settings.LEASE_SECONDS)
        row = Worker.objects.filter(pk=self.worker.pk)
        if not row.update(seen=Now(), expires=expires, reaches_web=self.worker.reaches_web):
            with transaction.atomic():
                self.worker.expires = expires
                self.worker.save(force_insert=True)
                Offer.objects.bulk_create(self.offers)
        self._renewed = asked

    def _greet(self) -> None:
        """A worker that could not fetch a run's files takes none, and the fleet page says so."""
        try:
            self.host.greet()
        except Exception:
            self.worker.reaches_web = False
            raise
        self.worker.reaches_web, self._greeted = True, _clock()


def _clock() -> float:
    """Unlike time.monotonic, it goes on while the host is suspended, as the database's clock does."""
    return time.clock_gettime(time.CLOCK_BOOTTIME)
