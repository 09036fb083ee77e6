"""A run's review as JSON, for REST and MCP."""

from datetime import datetime
from typing import Literal

from msgspec import Struct

from webapp.archive.models import ArchivedTask
from webapp.reviews import models
from webapp.runs.models import Run


class Decision(Struct):
    revision: int
    outcome: Literal["accepted", "rejected", "reopened"]
    author: str
    reason: str
    created: datetime


class Comment(Struct):
    id: int
    author: str
    text: str
    file: str | None
    line: int | None
    created: datetime


class Review(Struct):
    """`state` is null for a run that neither passed nor was rejected. `revision` counts the decisions."""

    state: models.State | None
    revision: int
    archived_task: str | None
    decisions: list[Decision]


class CommentList(Struct):
    count: int
    next: str | None
    previous: str | None
    results: list[Comment]


def review(run_id: int) -> Review:
    run = Run.objects.select_related("review", "archived_task").get(pk=run_id)
    decisions = [
        Decision(each.number, each.outcome, each.author.username, each.reason, each.created)  # type: ignore[arg-type]
        for each in run.decisions.select_related("author")
    ]
    task = archived_task(run)
    return Review(models.state_of(run), len(decisions), str(task.pk) if task else None, decisions)


def archived_task(run: Run) -> ArchivedTask | None:
    return run.archived_task if hasattr(run, "archived_task") and not run.archived_task.withdrawn else None


def comment(each: models.Comment) -> Comment:
    return Comment(each.pk, each.author.username, each.text, each.file or None, each.line, each.created)
