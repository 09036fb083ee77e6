"""Runs phases: records and checkpoints each, skips those after a failure, and ends the run."""

import traceback
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

from msgspec.structs import replace

from generator.contract import Failure, FailureError, PhaseRecord, Result
from generator.sandbox import CancelledError, remove_tree
from generator.workflow.context import Context, Step
from generator.workflow.folder import RunFolder, files_under, read_state, result
from generator.workflow.phases import PHASES
from generator.workflow.state import State

LAST = len(PHASES) - 1
Ending = tuple[Literal["passed", "failed", "errored", "skipped"], str]


def run_all(context: Context) -> Result:
    for number in range(len(PHASES)):
        run_phase(number, context)
    return result(context.folder)


def run_phase(number: int, context: Context) -> PhaseRecord:
    """Call this for every phase in order, whatever the earlier ones returned.

    A phase that has finished is only reported again. One that was interrupted starts over.
    """
    state = read_state(context.folder)
    if number > len(state.phases):
        raise ValueError(f"Phase {number} cannot run before phase {len(state.phases)}.")
    if number == len(state.phases):
        _run_and_checkpoint(Step(number, PHASES[number].name, context, state))
    if context.recorder:
        context.recorder.phase(state.phases[number])
    return state.phases[number]


def rewind(root: Path) -> State:
    """Make a run that has ended a queued one again, as it was after the last phase that passed."""
    folder = RunFolder(root)
    try:
        state = folder.load("last_passed", State)
    except FileNotFoundError:
        state = State(read_state(root).request)
    for number in range(len(state.phases), len(PHASES)):
        folder.log(number).unlink(missing_ok=True)
    for ending in ("trace.md", "README.md"):
        (folder.task / ending).unlink(missing_ok=True)
    state.status = "queued"
    folder.save("run", state)
    return state


def _run_and_checkpoint(step: Step) -> None:
    _begin(step)
    before = _file_stamps(step.folder)
    status, summary = _attempt(step)
    step.log(summary)
    files = [name for name, stamp in _file_stamps(step.folder).items() if before.get(name) != stamp]
    step.state.phases.append(PhaseRecord(step.number, step.name, status, step.seconds, summary, files))
    if step.number == LAST:
        _end_run(step.folder, step.state)
    elif status == "passed":
        step.folder.save("last_passed", step.state)
    step.folder.save("run", step.state)


def _begin(step: Step) -> None:
    step.folder.log(step.number).parent.mkdir(exist_ok=True)
    remove_tree(step.scratch)  # what an interrupted try left
    if step.state.status == "queued":
        step.state.status = "running"
        step.state.started_at = step.state.started_at or datetime.now(UTC).isoformat(timespec="seconds")
        step.folder.save("run", step.state)


def _attempt(step: Step) -> Ending:
    if step.number != LAST and (reason := _reason_to_skip(step)):
        return "skipped", reason
    try:
        step.progress("")
        return "passed", PHASES[step.number].run(step)
    except CancelledError:
        step.state.cancelled = True
        return "skipped", "The run was cancelled during this phase."
    except FailureError as error:
        # Where the submitted files are kept means nothing to the person who sent them.
        failure = replace(error.failure, message=error.failure.message.replace(f"{step.folder.input}/", ""))
    except Exception as error:
        step.log(traceback.format_exc())
        kind: Literal["environment", "internal"] = "environment" if isinstance(error, OSError) else "internal"
        failure = Failure("B", kind, f"Opwright could not finish this phase: {type(error).__name__}: {error}")
    if step.number != LAST:  # the verdict stands, whatever goes wrong in recording it
        step.state.failure = failure
    return "errored" if failure.failure_class == "B" else "failed", failure.message


def _reason_to_skip(step: Step) -> str | None:
    for record in step.state.phases:
        if record.status in ("failed", "errored"):
            return f"Skipped because phase {record.number} ({record.name}) {record.status}."
    step.state.cancelled |= step.context.cancel.is_set()
    return "Skipped because the run was cancelled." if step.state.cancelled else None


def _end_run(folder: RunFolder, state: State) -> None:
    state.status = state.outcome
    remove_tree(folder.scratch)


def _file_stamps(folder: RunFolder) -> dict[str, tuple[int, int]]:
    statuses = {name: (folder.task / name).stat() for name in files_under(folder.task)}
    return {name: (status.st_ino, status.st_mtime_ns) for name, status in statuses.items()}
