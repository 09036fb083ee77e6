"""`opwright generate` or `verify` as the worker of one run, which waits for a device and can be cancelled."""

import dataclasses
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from django.db import OperationalError, connection, transaction
from msgspec.structs import replace

from generator import contract, workflow
from generator.workflow import terminal
from webapp.commands import BAD_INPUT, BROKEN, CommandError
from webapp.fleet import parcels
from webapp.fleet.assignment import Assignment
from webapp.fleet.exchange import WHOLE, Addition, LeaseLostError
from webapp.fleet.presence import POLL_SECONDS, Holding, Presence
from webapp.fleet.sandboxes import Sandboxes
from webapp.fleet.waiting import waiting_for
from webapp.fleet.web_host import RefusedError, UnreachableError
from webapp.runs import lifecycle
from webapp.runs.models import BUSY, Run


def submit(presence: Presence, staged: Path, request: contract.Request) -> Run:
    """`staged` is a run's folder that has been started."""
    with _sending(presence, request), parcels.pack(staged, parcels.names_in(staged, WHOLE), request) as parcel:
        return Run.objects.get(pk=presence.host.submit(parcel))


def add_candidate(presence: Presence, staged: Path, addition: Addition) -> int:
    """Returns the attempt's number, and leaves in `staged` the run as the web host now has it."""
    names = parcels.names_in(staged, ["input"])
    with _sending(presence, addition.request), parcels.pack(staged, names, addition) as parcel:
        answer = presence.host.add_candidate(parcel)
    workflow.remove_tree(staged)
    with answer:
        number: int | str = parcels.unpack(answer, staged, WHOLE, int | str)  # type: ignore[arg-type]
    if isinstance(number, str):
        raise CommandError(number, BAD_INPUT)
    return number


@contextmanager
def _sending(presence: Presence, request: contract.Request) -> Iterator[None]:
    if not any(offer.target == request.target for offer in presence.offers):
        workflow.first_device(request.executor, request.target)  # raises the reason why there is none
    try:
        presence.host.greet()
        yield
    except (RefusedError, UnreachableError) as error:
        raise CommandError(str(error), BROKEN) from error


def execute(presence: Presence, sandboxes: Sandboxes, run: Run, staged: Path, line: str | None = None) -> Path:
    """Returns the folder, on this host, that has the run as it ended. `line` would judge its candidate again."""
    folder = staged
    try:
        if holding := _wait_for_device(presence, run):
            assignment = Assignment(presence, holding)
            with suppress(LeaseLostError), assignment.context(sandboxes) as context:
                folder = assignment.folder
                terminal.run_live(dataclasses.replace(context, command=line))
    except KeyboardInterrupt:
        with transaction.atomic():
            lifecycle.cancel(lifecycle.locked(run.pk))
    finally:
        connection.close()  # The database may have restarted since this thread last used it.
        if Run.objects.filter(pk=run.pk, command=presence.worker).exists():  # or somebody has resumed it elsewhere
            lifecycle.abort(run, "environment", "The command that was executing this run stopped early.")
        for held in list(presence.holdings.values()):
            presence.give_back(held)
    return _as_it_ended(Run.objects.get(pk=run.pk), folder, presence.worker.remote)


def _wait_for_device(presence: Presence, run: Run) -> Holding | None:
    """None if the run was cancelled meanwhile."""
    said, quiet_until = "", time.monotonic() + 1
    still_queued = Run.objects.filter(pk=run.pk, status="queued", command=presence.worker)
    while True:
        try:
            if (holding := presence.take()) or not still_queued.exists():
                return holding
            if time.monotonic() > quiet_until and said != (said := waiting_for([run])[run.pk]):
                print(said, file=sys.stderr)
        except OperationalError:
            connection.close()
        time.sleep(POLL_SECONDS)


def _as_it_ended(run: Run, copy: Path, remote: bool) -> Path:
    """The record has the last word on a run that was ended from outside."""
    if not remote and run.status not in BUSY and workflow.result(run.folder).status == run.status:
        return run.folder
    state = workflow.read_state(copy)
    if run.status in BUSY and state.status not in BUSY:  # Another candidate has woken it since.
        return copy
    status = "cancelled" if run.status in BUSY else run.status
    workflow.RunFolder(copy).save("run", replace(state, status=status, failure=run.result.failure))
    return copy
