"""Gives a device to the next run in line and takes it back. The database refuses a second holder of either."""

from contextlib import suppress
from datetime import timedelta

from django.db import IntegrityError, transaction
from django.db.models import Q, QuerySet
from django.db.models.functions import Now
from msgspec.structs import replace

from webapp.fleet.models import ONLINE, Lease, Offer, Worker
from webapp.runs import lifecycle, queue
from webapp.runs.models import UNFINISHED, Run

MAX_LOSSES = 3
SHOWN_AFTER_LOSS = timedelta(hours=1)


def next_run(offer: Offer, only: QuerySet[Run] | None = None) -> int | None:
    """The run that this offer's worker should start on that device now, if any."""
    worker = offer.worker
    line = queue.queued().filter(executor=offer.executor, target=offer.target)
    line = line.exclude(pk__in=Lease.objects.filter(ended=None).values("run"))
    if not worker.confined:
        line = line.filter(trusted=True)
    if not worker.has_endpoint:
        line = line.exclude(author="llm", command=None)
    if only is not None:
        return line.filter(pk__in=only).values_list("id", flat=True).first()
    # A command's run stands in the same line as the others, for the devices of the command's own host.
    sharing = Worker.objects.filter(ONLINE, offers__device=offer.device, reaches_web=True)
    could_start = Q(command__in=sharing)
    others = sharing.filter(is_command=False, confined=True)
    if not worker.is_command or others.filter(has_endpoint=True).exists():
        could_start |= Q(command=None)
    elif others.exists():
        could_start |= Q(command=None) & ~Q(author="llm")
    run_id, command = line.filter(could_start).values_list("id", "command").first() or (None, None)
    return run_id if command == (worker.pk if worker.is_command else None) else None


def take(offer: Offer, run_id: int) -> Lease | None:
    """None if another worker was quicker, to the run or to the device."""
    with suppress(IntegrityError), transaction.atomic():
        run = lifecycle.locked(run_id)
        if run.status == "queued":
            lease = run.leases.create(worker=offer.worker, worker_name=offer.worker.name, device=offer.device)
            run.record(replace(run.result, status="running"))
            return lease
    return None


@transaction.atomic
def release(lease: Lease, worker_died: bool = False) -> None:
    """Free the device, whose jobs must have ended. A run that is not over goes back to its place in the queue."""
    run = lifecycle.locked(lease.run_id)
    if not Lease.objects.filter(pk=lease.pk, ended=None).update(ended=Now()) or run.status != "running":
        return
    run.losses += worker_died
    if run.losses < MAX_LOSSES:
        lifecycle.requeue(run)
    else:
        message = f"{MAX_LOSSES} workers in a row died in the same phase of this run, the last {lease.worker_name}."
        lifecycle.abort(run, "environment", message)


@transaction.atomic
def fail(lease: Lease, message: str) -> None:
    """End a run that its worker cannot go on with, unless it is no longer that worker's."""
    run = lifecycle.locked(lease.run_id)
    if run.leases.filter(pk=lease.pk, ended=None, revoked=False).exists():
        lifecycle.abort(run, "internal", message)


def reap() -> None:
    """Take over from workers that have stopped renewing. One that is still alive has killed its jobs by now."""
    for run in Run.objects.filter(status__in=UNFINISHED, command__expires__lte=Now()):
        lifecycle.abort(run, "environment", "The command that was executing this run was killed.")
    for lease in Lease.objects.filter(ended=None).exclude(worker__expires__gt=Now()):
        release(lease, worker_died=True)
    Worker.objects.filter(expires__lt=Now() - SHOWN_AFTER_LOSS).delete()
