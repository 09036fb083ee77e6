"""After a restore, no worker holds any run. Each that had not ended goes on from its folder's last finished phase."""

from django.db import transaction

from generator import workflow
from webapp.runs import lifecycle
from webapp.runs.models import UNFINISHED, Run
from webapp.upkeep.backup import JUDGED, SETTLED


@transaction.atomic
def requeue_all() -> None:
    for run in Run.objects.exclude(SETTLED).prefetch_related("phases"):
        try:
            state = workflow.read_state(run.folder)
        except FileNotFoundError:
            lifecycle.abort(run, "environment", "The backup that this server was restored from lacked its folder.")
            continue
        if not run.finished or run.status in JUDGED or _was_resumed(run, state):
            _catch_up(run, state)
            lifecycle.wake(run)


def _was_resumed(run: Run, state: workflow.State) -> bool:
    """An unfinished folder says so only if the run's end was written there, which `abort` and a command do not do."""
    cancelled_here = run.status == "cancelled" and run.owner_id is not None
    went_through = any((phase.number, phase.status) == (lifecycle.LAST_PHASE, "passed") for phase in run.phases.all())
    return (cancelled_here or went_through) and state.status in UNFINISHED


def _catch_up(run: Run, state: workflow.State) -> None:
    """Its folder was copied a moment after its rows, and may be ahead of them."""
    recorded = run.phase_records()
    if run.status == state.status != "running" and recorded == state.phases:
        return
    run.phases.filter(number__gte=len(state.phases)).delete()
    for record in state.phases:
        if record not in recorded:
            lifecycle.record_phase(run, record)
    run.record(state.result())
    if run.status == "running":
        lifecycle.requeue(run)
