"""Reads a run's attempts, and the brief for their author."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django.db import transaction
from django.http import Http404
from django.utils.translation import gettext as _
from msgspec.structs import replace

from generator import contract, workflow
from webapp.runs import control, lifecycle
from webapp.runs.files import File, listing
from webapp.runs.models import Run

UNJUDGED = ("queued", "running")


def feedbacks(run: Run) -> list[contract.Feedback]:
    with in_folder():
        return [_settled(run, each) for each in workflow.feedbacks(run.folder)]


def feedback(run: Run, number: int) -> contract.Feedback | None:
    with in_folder():
        found = workflow.feedback(run.folder, number)
    return found and _settled(run, found)


def required(run: Run, number: int | None = None) -> contract.Feedback:
    """That attempt's feedback, or else the latest one's."""
    if found := next(reversed(feedbacks(run)), None) if number is None else feedback(run, number):
        return found
    raise Http404(_("This run has no such attempt. It has %d.") % len(feedbacks(run)))


def attempt_files(run: Run, number: int) -> dict[str, File]:
    """The candidate, its diff from the one before and its feedback, once it has been judged."""
    return listing(run.folder / "task" / "attempts" / str(number))


def candidate_of(run: Run, number: int | None = None) -> dict[str, bytes]:
    """The files of that attempt, or else of the latest. Empty for a run that has none."""
    with in_folder():
        if not (number or workflow.feedbacks(run.folder)):
            return {}
        return workflow.candidate_files(run.folder, required(run, number).attempt)


def brief(run: Run, user: Any) -> contract.Brief | None:
    """None until phase 3. The cards that the run's author is handed here are what the reading gate counts."""
    found = workflow.read_brief(run.folder)
    if found and control.may_control(run.owner_id, user):
        with transaction.atomic():
            handed = {*(lifecycle.locked(run.pk).handed or ()), *found.reading}
            Run.objects.filter(pk=run.pk).update(handed=sorted(handed))
    return found


@contextmanager
def in_folder() -> Iterator[None]:
    try:
        yield
    except FileNotFoundError:
        raise Http404(_("This run's folder has been removed from the data folder.")) from None


def _settled(run: Run, found: contract.Feedback) -> contract.Feedback:
    """The folder of a run that was ended from outside does not know that nobody will judge what is left."""
    if found.status in UNJUDGED and run.resumable:
        status: contract.AttemptStatus = "errored" if run.status == "errored" else "skipped"
        return replace(found, status=status, failure=run.result.failure, next_stage=None)
    return found
