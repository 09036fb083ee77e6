"""What the review panel of a run's page shows."""

from typing import Any

from webapp.reviews.documents import archived_task
from webapp.reviews.models import Comment
from webapp.reviews.reviewing import open_outcomes
from webapp.reviews.serializers import MAX_TEXT
from webapp.runs import source
from webapp.runs.files import File
from webapp.runs.models import Run


def review_panel(run: Run, viewable: dict[str, File]) -> dict[str, Any]:
    decisions = list(run.decisions.select_related("author"))
    comments = list(run.comments.select_related("author"))
    events: list[Any] = [*decisions, *comments]
    return {
        "run": run,
        "files": viewable,
        "events": [(event, _link(event, viewable)) for event in sorted(events, key=lambda event: event.created)],
        "review_revision": len(decisions),
        "outcomes": open_outcomes(run, decisions[-1] if decisions else None),
        "archived": archived_task(run),
        "max_text": MAX_TEXT,
    }


def _link(event: Any, viewable: dict[str, File]) -> str | None:
    if not isinstance(event, Comment) or event.file not in viewable:
        return None
    return source.place_link(f"{event.file}:{event.line}", viewable) or source.file_link(event.file)
