"""Copies the tasks that ship with Opwright into the archive, leaving a curator's withdrawals alone."""

from functools import cache
from pathlib import Path

import msgspec
from django.db import transaction
from django.utils import timezone

from generator import workflow
from webapp.archive import store
from webapp.archive.models import ArchivedTask
from webapp.archive.records import Record
from webapp.archive.regenerate import CATALOG, Shipped, contents_of

REPLACED = "Another release of Opwright ships a different version of this task."
SOURCE = Path(__file__).parents[2] / "archive_tasks"  # beside the packages, in a checkout and in the wheel


@cache
def catalog() -> dict[str, Shipped]:
    """By the id that each task has in the archive."""
    tasks = msgspec.json.decode((SOURCE / CATALOG).read_bytes(), type=list[Shipped])
    return {store.id_of(task.name, f"shipped {task.digest}"): task for task in tasks}


def install() -> None:
    """Takes one query when there is nothing to do."""
    present = {task.pk: task for task in ArchivedTask.objects.filter(origin="shipped")}
    for task_id, offered in catalog().items():
        if task_id not in present or not present[task_id].folder.exists():
            earlier = [task for task in present.values() if task.record.name == offered.name and task.pk != task_id]
            _add(task_id, offered, earlier)


@transaction.atomic
def _add(task_id: str, offered: Shipped, earlier: list[ArchivedTask]) -> None:
    """TileLang's headers do not ship with Opwright, so the copy gets them from the installed package."""
    contents = contents_of(SOURCE / offered.name)
    contents |= {name: text.encode() for name, text in workflow.kernel_headers().items()}
    record = Record(
        id=task_id,
        name=offered.name,
        origin="shipped",
        digest=store.digest_of(contents),
        added=timezone.now(),
        description=workflow.skim(contents[store.MODEL]).description,
        target=offered.result.target,
        profile=offered.profile,
        result=offered.result,
    )
    task = store.add(record, contents)
    for old in earlier:
        if old.withdrawn and old.withdrawn_because != REPLACED:
            task.withdraw(old.withdrawn_by, old.withdrawn_because)
        old.withdraw("", REPLACED)
