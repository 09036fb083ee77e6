"""The worker's side of the queue: a run is a DBOS workflow, and each of its phases a step."""

import logging
import time
from typing import NoReturn

from dbos import DBOS
from django.conf import settings
from django.db import DatabaseError, close_old_connections

from generator import workflow
from webapp.runs import lifecycle, queue
from webapp.runs.models import Run

logger = logging.getLogger(__name__)

POLL_SECONDS = 0.2
SWEEP_SECONDS = 2


def work(sandbox: workflow.Sandbox) -> NoReturn:
    """Execute runs until this process is killed. The next worker takes over from the last finished phase."""
    _register(sandbox)
    DBOS(
        config={
            "name": queue.APPLICATION,
            "application_version": queue.VERSION,
            "system_database_url": queue.database_url(settings.OPWRIGHT_HOME),
            "log_level": "WARNING",
        }
    )
    DBOS.launch()
    # One run at a time, since its jobs already use every core.
    DBOS.register_queue(queue.QUEUE, worker_concurrency=1, polling_interval_sec=POLL_SECONDS)
    # A web process may have died between creating a run and enqueueing it.
    for run in Run.objects.filter(status="queued").exclude(owner=None).order_by("id"):
        queue.enqueue(run.pk)
    while True:
        try:
            lifecycle.end_abandoned_runs()
        except (DatabaseError, OSError):  # Leaving this loop would close the sandbox under the run in progress.
            logger.exception("Abandoned runs could not be looked for.")
        time.sleep(SWEEP_SECONDS)


def _register(sandbox: workflow.Sandbox) -> None:
    @DBOS.step(name="phase")
    def run_phase(run_id: int, number: int) -> None:
        close_old_connections()
        run = Run.objects.get(pk=run_id)
        workflow.run_phase(number, lifecycle.context(run, sandbox))

    @DBOS.workflow(name=queue.WORKFLOW)
    def execute_run(run_id: int) -> None:
        try:
            for number in range(len(workflow.PHASES)):
                run_phase(run_id, number)
        except Exception as error:
            # A phase records its own failures. This is a failure to record one, as on a full disk.
            logger.exception("Run %s could not be finished.", run_id)
            lifecycle.abort(Run.objects.get(pk=run_id), "internal", f"The worker could not finish this run: {error}")
