"""Has the compiler write a candidate, in a job, and takes that candidate's files into the task folder."""

from pathlib import Path, PurePath

from msgspec import Struct

from generator.contract import Design, DesignPath, Failure, FailureError, Profile, Request
from generator.sandbox import Job, read_bytes, remove_tree
from generator.workflow import project
from generator.workflow.context import Step

CANDIDATE = "model_new_tilelang.py"
FOLDERS = ("design", "docs")
MAX_FILES = 32
BASE_SECONDS, SECONDS_PER_CASE = 60, 2


class Commission(Struct, frozen=True):
    name: str
    folder: Path
    request: Request
    path: DesignPath


def compile_candidate(step: Step, profile: Profile) -> Design:
    request, task = project.in_task_folder(step.state.request), step.folder.task
    commission = Commission(project.identifier(request.name, profile), task, request, profile.path)
    seconds = BASE_SECONDS + SECONDS_PER_CASE * step.state.case_count
    job = Job("generator.workflow.jobs:write_design", commission, step.scratch, [task], seconds)
    try:
        design = step.run(job, Design)
    except FailureError as error:
        raise FailureError(project.as_submitted(error.failure, step.state.request)) from error
    _check_names(design.files)
    contents = {name: read_bytes(step.scratch, name) for name in design.files}
    for folder in FOLDERS:
        remove_tree(task / folder)
    for name, content in contents.items():
        step.folder.deliver(name, content)
    return design


def _check_names(names: list[str]) -> None:
    """The model ran in that job, so the list may be the model's: it must not reach model.py or the verdicts."""
    paths = [PurePath(name) for name in names if name != CANDIDATE]
    misplaced = any(len(path.parts) < 2 or path.parts[0] not in FOLDERS for path in paths)
    if misplaced or CANDIDATE not in names or len(names) > MAX_FILES:
        raise FailureError(
            Failure("A", "crash", f"The design job listed files that are not a candidate's: {names!r:.300}")
        )
