"""An accepted run becomes an archived task, with a copy of its task folder."""

from typing import Any

from django.utils import timezone
from django.utils.translation import gettext as _

from generator import workflow
from webapp.archive import store
from webapp.archive.models import ArchivedTask
from webapp.archive.records import ArchiveError, Record
from webapp.runs.files import listing
from webapp.runs.models import Run

UNACCEPTED = "Its run is no longer accepted."


def archive_run(run: Run, user: Any) -> ArchivedTask:
    """The run's archived task. Accepting a run again undoes `withdraw_run`, but not a curator's withdrawal."""
    task = ArchivedTask.objects.filter(run=run).first() or _copy(run, user)
    if task.withdrawn_because == UNACCEPTED:
        task.reinstate()
    return task


def withdraw_run(run: Run, user: Any) -> None:
    """For a run whose acceptance is taken back."""
    for task in ArchivedTask.objects.filter(run=run):
        task.withdraw(user.get_username(), UNACCEPTED)


def _copy(run: Run, user: Any) -> ArchivedTask:
    if not run.verified:
        raise ArchiveError(_("Only a run that passed can be archived."))
    contents = {name: store.read(file) for name, file in listing(workflow.RunFolder(run.folder).task).items()}
    if store.MODEL not in contents:
        raise ArchiveError(_("This run's task folder is gone, so it cannot be archived."))
    digest, skimmed = store.digest_of(contents), workflow.skim(contents[store.MODEL])
    record = Record(
        id=store.id_of(run.name, f"run {run.pk} {run.created.isoformat()} {digest}"),
        name=run.name,
        origin="accepted",
        digest=digest,
        added=timezone.now(),
        added_by=user.get_username(),
        run_id=run.pk,
        description=skimmed.description,
        target=run.result.target,
        profile=workflow.read_state(run.folder).profile or skimmed.profile,
        result=run.result,
    )
    return store.add(record, contents, run)
