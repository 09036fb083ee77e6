"""What a user can do with one archived task."""

import re
from typing import Any

from django.utils.translation import gettext as _
from msgspec.structs import replace

from generator import contract, workflow
from webapp.archive.models import ArchivedTask
from webapp.archive.records import ArchiveError
from webapp.runs.launch import launch_staged
from webapp.runs.lifecycle import staging_folder
from webapp.runs.models import MAX_NAME, Run

MAX_REASON = 1000


def launch(task: ArchivedTask, user: Any) -> Run:
    """Queue a new run of the task's model and cases. Its old kernels play no part."""
    with staging_folder() as folder:
        try:
            request = workflow.stage_task(task.task_folder, None, folder)
        except contract.FailureError as error:
            raise ArchiveError(str(error).replace(str(task.task_folder), task.record.name)) from None
        return launch_staged(user, folder, replace(request, name=task.record.name[:MAX_NAME]))


def withdraw(task: ArchivedTask, username: str, reason: str) -> None:
    if not reason.strip() or len(reason) > MAX_REASON or re.search("[\0\ud800-\udfff]", reason):
        raise ArchiveError(_("Give a reason, as text of at most %(count)d characters.") % {"count": MAX_REASON})
    task.withdraw(username, reason.strip())
