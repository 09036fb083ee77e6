"""The compiler as an author. It runs in a job, since it loads the model."""

from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from generator.contract import Design, DesignPath, Failure, FailureError, Profile, Request
from generator.gates.topics import topics_for
from generator.sandbox import Job, read_bytes, remove_tree
from generator.workflow import attempts, candidates, project
from generator.workflow.authoring import Draft, Turn
from generator.workflow.context import Step

BASE_SECONDS, SECONDS_PER_CASE = 120, 4


class Commission(Struct, frozen=True):
    name: str
    folder: Path
    request: Request
    path: DesignPath
    topics: list[str]  # the sections that the design needs


class CompilerAuthor:
    def design(self, step: Step, turn: Turn) -> None:
        return None

    def candidate(self, step: Step, turn: Turn) -> Draft:
        """A refusal ends the compiler's own run. One that only starts from its kernel goes on without."""
        try:
            return compile_candidate(step)
        except FailureError as error:
            if step.state.request.author == "compiler":
                raise
            return Draft(failure=error.failure)


def compile_candidate(step: Step) -> Draft:
    request, task, profile = project.in_task_folder(step.state.request), step.folder.task, step.state.profile
    assert profile
    commission = Commission(
        project.identifier(request.name, profile),
        task,
        request,
        profile.path,
        [each.title for each in topics_for(profile)],
    )
    seconds, scratch = BASE_SECONDS + SECONDS_PER_CASE * step.state.case_count, step.scratch / "compiler"
    remove_tree(scratch)
    try:
        design = step.run(Job("generator.workflow.jobs:write_design", commission, scratch, [task], seconds), Design)
    except FailureError as error:
        failure = _given_up(seconds, profile) if error.failure.kind == "timeout" else error.failure
        raise FailureError(project.as_submitted(failure, step.state.request)) from error
    _check_names(design.files)
    files = {name: read_bytes(scratch, name) for name in design.files}
    attempts.keep_drop_in(step.folder, candidates.digest(files), design.drop_in)
    return Draft(files, design=replace(design, drop_in=None))


def _given_up(seconds: int, profile: Profile) -> Failure:
    """The model has run every case in time by now, so the time went to compiling, and another author may do better."""
    message = f"The compiler gave up after {seconds} s on this graph of {', '.join(profile.operators)}."
    return Failure("A", "unsupported", f"{message} Fewer cases, or fewer unrolled steps, compile sooner.")


def _check_names(names: list[str]) -> None:
    """The model ran in that job, so the list may be the model's: it must not reach model.py or the verdicts."""
    if not all(map(candidates.belongs, names)) or project.CANDIDATE not in names or len(names) > candidates.MAX_FILES:
        raise FailureError(
            Failure("A", "crash", f"The design job listed files that are not a candidate's: {names!r:.300}")
        )
