"""Devices, workers and the queue as plain data, for the page, REST and MCP alike."""

from datetime import datetime
from typing import Annotated, Literal

from django.core.paginator import Paginator
from django.db.models.functions import Now
from msgspec import Meta, Struct

from webapp.fleet.models import Lease, Offer, Worker
from webapp.fleet.waiting import waiting_for
from webapp.runs import queue
from webapp.runs.models import Phase, Run

PAGE_SIZE = 50


class Holder(Struct):
    """The run that holds a device. `stopping` is true from its cancellation until its jobs have ended."""

    run: int
    name: str
    owner: str | None
    worker: str
    phase: int | None
    since: datetime
    stopping: bool


class DeviceState(Struct):
    executor: str
    index: int | None
    soc: str
    targets: list[str]
    workers: list[str]
    status: Literal["free", "busy", "offline"]
    holder: Holder | None


class WorkerState(Struct):
    name: str
    status: Annotated[Literal["online", "cut_off", "lost"], Meta(description="cut_off: it cannot reach the web host.")]
    is_command: Annotated[bool, Meta(description="An `opwright generate`, which executes only its own run.")]
    remote: bool
    sandbox: Literal["container", "process", "unconfined"]
    has_endpoint: Annotated[bool, Meta(description="It has a language model, and so takes the llm author's runs.")]
    started: datetime
    silent_seconds: int


class QueuedRun(Struct):
    run: int
    name: str
    owner: str | None
    executor: str
    target: str
    created: datetime
    waiting_for: str


class Fleet(Struct):
    """`queue` is page `page` of `pages`, 50 to a page, in the order in which its runs get devices."""

    devices: list[DeviceState]
    workers: list[WorkerState]
    queued: int
    page: int
    pages: int
    queue: list[QueuedRun]


def overview(page_number: int | str | None = 1) -> Fleet:
    """A page past the end gives the last, since the queue shrinks while it is read."""
    workers = {worker.pk: _worker(worker, worker.now) for worker in Worker.objects.annotate(now=Now()).order_by("name")}
    offered: dict[str, list[tuple[Offer, WorkerState]]] = {}
    for offer in Offer.objects.filter(worker__in=list(workers)).order_by("-executor", "worker__name", "index", "id"):
        offered.setdefault(offer.device, []).append((offer, workers[offer.worker_id]))
    holders = _holders()
    devices = [_device(offers, holders.get(device)) for device, offers in offered.items()]
    page = Paginator(queue.queued().select_related("owner").defer("result_json"), PAGE_SIZE).get_page(page_number)
    reasons = waiting_for(page)
    waiting = [
        QueuedRun(run.pk, run.name, _owner(run), run.executor, run.target, run.created, reasons[run.pk]) for run in page
    ]
    return Fleet(devices, list(workers.values()), page.paginator.count, page.number, page.paginator.num_pages, waiting)


def _worker(worker: Worker, now: datetime) -> WorkerState:
    return WorkerState(
        name=worker.name,
        status="lost" if worker.expires <= now else "online" if worker.reaches_web else "cut_off",
        is_command=worker.is_command,
        remote=worker.remote,
        sandbox="container" if worker.containers else "process" if worker.confined else "unconfined",
        has_endpoint=worker.has_endpoint,
        started=worker.started,
        silent_seconds=max(0, int((now - worker.seen).total_seconds())),
    )


def _device(offers: list[tuple[Offer, WorkerState]], holder: Holder | None) -> DeviceState:
    first, online = offers[0][0], [worker for _, worker in offers if worker.status == "online"]
    targets = list(dict.fromkeys(offer.target for offer, _ in offers))
    names = list(dict.fromkeys(worker.name for worker in online or [worker for _, worker in offers]))
    status: Literal["free", "busy", "offline"] = "busy" if holder else "free" if online else "offline"
    return DeviceState(first.executor, first.index, first.soc, targets, names, status, holder)


def _holders() -> dict[str, Holder]:
    held = Lease.objects.filter(ended=None)
    phases = dict(Phase.objects.filter(run__in=held.values("run"), status="running").values_list("run", "number"))
    return {lease.device: _holder(lease, phases.get(lease.run_id)) for lease in held.select_related("run__owner")}


def _holder(lease: Lease, phase: int | None) -> Holder:
    run = lease.run
    return Holder(run.pk, run.name, _owner(run), lease.worker_name, phase, lease.started, lease.revoked)


def _owner(run: Run) -> str | None:
    return run.owner.username if run.owner else None
