"""The web side of the queue. DBOS keeps its tables beside Django's, in the same database."""

from functools import cache
from pathlib import Path

from dbos import DBOS, DBOSClient
from django.conf import settings
from sqlalchemy import URL

from webapp.home import DATABASE_FILE

APPLICATION = "opwright"
QUEUE = "runs"
WORKFLOW = "execute_run"
# DBOS resumes only the work of its own version, so changing this would strand the runs in progress at an upgrade.
VERSION = "1"


def database_url(home: Path) -> str:
    return URL.create("sqlite", database=str(home / DATABASE_FILE)).render_as_string()


def enqueue(run_id: int) -> None:
    """Enqueueing a run twice executes it once."""
    _client(database_url(settings.OPWRIGHT_HOME)).enqueue(
        {"workflow_name": WORKFLOW, "queue_name": QUEUE, "workflow_id": f"run-{run_id}", "app_version": VERSION}, run_id
    )


@cache
def _client(url: str) -> DBOSClient:
    DBOS.migrate(url)  # A run may be launched before any worker has started.
    return DBOSClient(system_database_url=url, application_name=APPLICATION)
