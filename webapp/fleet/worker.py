"""Executes the runs that a worker leases, side by side."""

import logging
import threading
import time
from contextlib import suppress

from django.db import connection

from generator import workflow
from webapp.fleet import leases
from webapp.fleet.assignment import Assignment
from webapp.fleet.exchange import LeaseLostError
from webapp.fleet.presence import POLL_SECONDS, Holding, Presence
from webapp.fleet.sandboxes import Sandboxes

logger = logging.getLogger(__name__)

# A busy engine takes seconds to remove a container. The supervisor and compose kill a worker after 10.
STOP_SECONDS = 8


def work(presence: Presence, sandboxes: Sandboxes, stop: threading.Event) -> None:
    """Until `stop` is set. The runs in progress then go back to the queue."""

    def start_runs() -> None:
        while not stop.is_set() and (holding := presence.take()):
            try:
                threading.Thread(target=_execute, args=(Assignment(presence, holding), sandboxes), daemon=True).start()
            except Exception:
                presence.give_back(holding)
                raise

    with presence:
        presence.repeat(start_runs, POLL_SECONDS, until=stop)
        presence.drop_all()
        deadline = time.monotonic() + STOP_SECONDS
        while presence.holdings and time.monotonic() < deadline:
            time.sleep(POLL_SECONDS / 10)


def _execute(assignment: Assignment, sandboxes: Sandboxes) -> None:
    holding = assignment.holding
    try:
        with suppress(LeaseLostError), assignment.context(sandboxes) as context:
            for number in range(len(workflow.PHASES)):
                if not holding.dropped:
                    workflow.run_phase(number, context)
    except Exception as error:
        _give_up(holding, error)
    finally:
        assignment.presence.give_back(holding)
        connection.close()
        workflow.remove_tree(assignment.folder)


def _give_up(holding: Holding, error: Exception) -> None:
    """A phase records its own failures. This is a failure to record one, as on a full disk."""
    if not holding.dropped:
        logger.exception("Run %s could not be finished.", holding.lease.run_id)
        message = f"The worker {holding.lease.worker_name} could not finish this run: {error}"
        leases.fail(holding.lease, message)
