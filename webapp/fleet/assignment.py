"""One run on its worker. The phases work on a private copy, so a worker that has lost the run cannot spoil it."""

import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar, cast

import msgspec
from django.conf import settings
from django.db import connection

from generator import contract, workflow
from webapp.fleet import devices, exchange, parcels
from webapp.fleet.exchange import LeaseLostError, Upload
from webapp.fleet.presence import Holding, Presence
from webapp.fleet.sandboxes import Sandboxes
from webapp.fleet.web_host import PASSING

T = TypeVar("T")

REPORT_SECONDS = 0.5
RETRY_SECONDS = 0.5
MAX_RETRIES = 60


class Assignment:
    """It is also the run's `contract.Recorder`."""

    def __init__(self, presence: Presence, holding: Holding) -> None:
        self.presence, self.holding, self.lease_id = presence, holding, holding.lease.pk
        self.folder = presence.workspace.folder / str(self.lease_id)
        self._sent: dict[str, tuple[int, int, int]] = {}
        self._latest: contract.PhaseRecord | None = None
        self._reported: contract.PhaseRecord | None = None
        self._uploads, self._uploading = 0, threading.Lock()
        self._news, self._over = threading.Event(), False

    @contextmanager
    def context(self, sandboxes: Sandboxes) -> Iterator[workflow.Context]:
        """No job is left when this ends."""
        with self._patiently(partial(self.presence.host.download, self.lease_id)) as parcel:
            parcels.unpack(parcel, self.folder, exchange.WHOLE, type(None))
        self._sent = self._stamps(exchange.WRITTEN)
        run_id, device = str(self.holding.lease.run_id), devices.described(self.holding.offer)
        cache, knowledge = settings.OPWRIGHT_HOME / "cache", cast(contract.Knowledge, _Knowledge(self._ask))
        with self._reporting(), sandboxes.for_run(run_id, self.folder, cache, device) as sandbox:
            context = workflow.Context(
                run_id, self.folder, sandbox, knowledge, self, cache, device, self.holding.cancel
            )
            yield replace(context, endpoint=self.presence.endpoint, checkpoint=self.checkpoint)

    def phase(self, record: contract.PhaseRecord) -> None:
        """Progress is sent in the background. The end of a phase waits until the web host has its files."""
        self._latest = record
        if record.status == "running":
            self._news.set()
        else:
            self.checkpoint()

    def checkpoint(self) -> None:
        """Waits until the web host has everything, so that no attempt or spent token dies with this worker."""
        with suppress(LeaseLostError):
            self._patiently(partial(self._upload, whole=True))

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        threading.Thread(target=self._report_progress, daemon=True).start()
        try:
            yield
        finally:
            self._over = True
            self._news.set()

    def _report_progress(self) -> None:
        while not (self._over or self.holding.dropped):
            self._news.wait(REPORT_SECONDS)
            self._news.clear()
            try:
                self._upload(whole=False)
            except Exception:  # The end of the phase sends everything again, and reports what goes wrong.
                connection.close()
        connection.close()

    def _upload(self, whole: bool) -> None:
        """Between checkpoints, only a phase's log is fit to be seen."""
        with self._uploading:
            if not (record := self._latest) or not (whole or record.status == "running"):
                return
            stamps = self._stamps(exchange.WRITTEN if whole else ["logs"])
            changed = [name for name, stamp in stamps.items() if self._sent.get(name) != stamp]
            if record is self._reported and not changed:
                return
            self._uploads += 1
            note = Upload(self._uploads, record, workflow.files_under(self.folder / "task") if whole else None)
            with parcels.pack(self.folder, changed, note) as parcel:
                self.presence.host.upload(self.lease_id, parcel)
            self._sent, self._reported = self._sent | stamps, record

    def _stamps(self, folders: Iterable[str]) -> dict[str, tuple[int, int, int]]:
        statuses = {name: (self.folder / name).stat() for name in parcels.names_in(self.folder, folders)}
        return {name: (status.st_ino, status.st_mtime_ns, status.st_size) for name, status in statuses.items()}

    def _ask(self, question: str, *arguments: object) -> Any:
        call = partial(self.presence.host.ask, self.lease_id, question, msgspec.json.encode(arguments))
        return msgspec.json.decode(self._patiently(call), type=exchange.QUESTIONS[question][-1])

    def _patiently(self, call: Callable[[], T]) -> T:
        """Waits out a restart of the web server or the database. Only failures while both answer are counted."""
        retries = 0
        while not self.holding.dropped:
            try:
                return call()
            except LeaseLostError:
                self.holding.drop()
            except PASSING:
                connection.close()
                retries += self.presence.worker.reaches_web
                if retries > MAX_RETRIES:
                    raise
                if self.holding.cancel.wait(RETRY_SECONDS):
                    self.holding.drop()
        raise LeaseLostError


class _Knowledge:
    """Every method of the contract's Knowledge, answered by the web host."""

    def __init__(self, ask: Callable[..., Any]) -> None:
        vars(self).update({question: partial(ask, question) for question in exchange.QUESTIONS})
