"""Executes the runs that a worker leases, side by side: each is a DBOS workflow, and each of its phases a step."""

import logging
import threading
import time
from contextlib import suppress

from dbos import DBOS, SetWorkflowID
from django.conf import settings
from django.db import connection
from filelock import FileLock

from generator import workflow
from webapp import database, home
from webapp.fleet import leases
from webapp.fleet.assignment import Assignment
from webapp.fleet.exchange import LeaseLostError
from webapp.fleet.models import Worker
from webapp.fleet.presence import POLL_SECONDS, Holding, Presence
from webapp.fleet.sandboxes import Sandboxes

logger = logging.getLogger(__name__)

STOP_SECONDS = 5
FORGET_SECONDS = 60

_contexts: dict[int, workflow.Context] = {}  # by lease, because a step's arguments must be plain data


def work(presence: Presence, sandboxes: Sandboxes, stop: threading.Event) -> None:
    """Until `stop` is set. The runs in progress then go back to the queue."""

    @DBOS.workflow(name="run")
    def execute(lease_id: int) -> None:
        _execute(Assignment(presence, presence.holdings[lease_id]), sandboxes)

    def start_runs() -> None:
        while not stop.is_set() and (holding := presence.take()):
            try:
                with SetWorkflowID(f"{presence.worker.pk}-{holding.lease.pk}"):
                    DBOS.start_workflow(execute, holding.lease.pk)
            except Exception:
                presence.give_back(holding)
                raise

    _launch_dbos(str(presence.worker.pk))
    with presence:
        threading.Thread(target=presence.repeat, args=(_forget_workflows, FORGET_SECONDS), daemon=True).start()
        presence.repeat(start_runs, POLL_SECONDS, until=stop)
        presence.drop_all()
        deadline = time.monotonic() + STOP_SECONDS
        while presence.holdings and time.monotonic() < deadline:
            time.sleep(POLL_SECONDS / 10)


def _launch_dbos(worker_id: str) -> None:
    """Each life of a worker has its own id, so DBOS recovers nothing by itself: a run moves only with a new lease."""
    url = database.dbos_url()
    DBOS(
        config={
            "name": "opwright",
            "application_version": "1",
            "executor_id": worker_id,
            "system_database_url": url,
            "sys_db_pool_size": 4,
            "log_level": "ERROR",
        }
    )
    with FileLock(settings.OPWRIGHT_HOME / home.LOCK_FILE), database.changing_schema():
        DBOS.launch()


def _execute(assignment: Assignment, sandboxes: Sandboxes) -> None:
    holding = assignment.holding
    try:
        with suppress(LeaseLostError), assignment.context(sandboxes) as _contexts[holding.lease.pk]:
            for number in range(len(workflow.PHASES)):
                if not holding.dropped:
                    _phase(holding.lease.pk, number)
    except Exception as error:
        _give_up(holding, error)
    finally:
        _contexts.pop(holding.lease.pk, None)
        assignment.presence.give_back(holding)
        connection.close()
        workflow.remove_tree(assignment.folder)


@DBOS.step(name="phase")
def _phase(lease_id: int, number: int) -> None:
    workflow.run_phase(number, _contexts[lease_id])


def _give_up(holding: Holding, error: Exception) -> None:
    """A phase records its own failures. This is a failure to record one, as on a full disk."""
    if not holding.dropped:
        logger.exception("Run %s could not be finished.", holding.lease.run_id)
        message = f"The worker {holding.lease.worker_name} could not finish this run: {error}"
        leases.fail(holding.lease, message)


def _forget_workflows() -> None:
    """A run's own rows are its history, so DBOS need keep only what is in progress."""
    workflows = DBOS.list_workflows(load_input=False, load_output=False)
    known = {str(worker_id) for worker_id in Worker.objects.values_list("id", flat=True)}
    if over := [each.workflow_id for each in workflows if each.status != "PENDING" or each.executor_id not in known]:
        DBOS.delete_workflows(over)
