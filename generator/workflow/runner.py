"""Runs phases: records and checkpoints each, skips those after a failure, and ends the run."""

from datetime import UTC, datetime
from itertools import takewhile
from pathlib import Path
from typing import Literal

from msgspec.structs import replace

from generator.contract import PhaseRecord, Result
from generator.sandbox import CancelledError, remove_tree
from generator.workflow import inbox
from generator.workflow.context import Context, Step
from generator.workflow.folder import RunFolder, files_under, read_state, result
from generator.workflow.phases import PHASES, SkippedError
from generator.workflow.state import AUTHORS_PHASE, Attempt, State

LAST = len(PHASES) - 1
Ending = tuple[Literal["passed", "failed", "errored", "skipped"], str]


def run_all(context: Context) -> Result:
    """Until the run ends or waits."""
    while True:
        for number in range(len(PHASES)):
            run_phase(number, context)
        if not wake(context.folder):
            return result(context.folder)
        if context.checkpoint:
            context.checkpoint()


def run_phase(number: int, context: Context) -> PhaseRecord:
    """Call this for every phase in order, whatever the earlier ones returned.

    A phase that has finished is only reported again. One that was interrupted goes on from its last checkpoint.
    """
    state = read_state(context.folder)
    if number > len(state.phases):
        raise ValueError(f"Phase {number} cannot run before phase {len(state.phases)}.")
    if number == len(state.phases):
        _run_and_checkpoint(Step(number, PHASES[number].name, context, state))
    if context.recorder:
        context.recorder.phase(state.phases[number])
    return state.phases[number]


def wake(root: Path) -> bool:
    """Queue a run that waits or has ended, if a candidate or the word to finish has come. Returns whether it did."""
    folder, state = RunFolder(root), read_state(root)
    if state.status not in ("waiting", "passed", "failed", "errored") or not state.takes_candidates:
        return False
    if inbox.has_next(folder, state):
        state.failure = state.stop = None
        _queue(folder, state, AUTHORS_PHASE)
    elif state.status == "waiting" and inbox.is_finished(folder, state):
        _queue(folder, state, LAST)
    return state.status == "queued"


def rewind(root: Path) -> State:
    """Queue a cancelled or errored run again, from the first phase that did not pass. Its attempts are kept."""
    folder, state = RunFolder(root), read_state(root)
    passed = len(list(takewhile(lambda phase: phase.status == "passed", state.phases[:LAST])))
    for number in range(passed, len(PHASES)):
        folder.log(number).unlink(missing_ok=True)
    for ending in ("trace.md", "README.md"):
        (folder.task / ending).unlink(missing_ok=True)
    state.failure, state.cancelled = None, False
    if not state.attempts:  # A finish is what cancelled it, and would again.
        inbox.withdraw_finish(folder)
    if state.attempts and state.attempts[-1].errored:
        _reopen(state.attempts)
        state.stop = None
    _queue(folder, state, passed)
    return state


def _reopen(attempts: list[Attempt]) -> None:
    """An attempt that ended through our fault is judged again, or asked for again if it has no files."""
    last = attempts.pop()
    if last.files:
        kept = [verdict for verdict in last.verdicts if last.screened and verdict.status == "passed"]
        attempts.append(replace(last, verdicts=kept, unseen=[], emulated=[], failure=None, feedback=None))


def _queue(folder: RunFolder, state: State, phase: int) -> None:
    del state.phases[phase:]
    state.status, state.waiting = "queued", False
    folder.save("run", state)


def _run_and_checkpoint(step: Step) -> None:
    _begin(step)
    before = _file_stamps(step.folder)
    status, summary = _try(step)
    step.log(summary)
    files = [name for name, stamp in _file_stamps(step.folder).items() if before.get(name) != stamp]
    step.state.phases.append(PhaseRecord(step.number, step.name, status, step.seconds, summary, files))
    if step.number == LAST:
        _end_run(step.folder, step.state)
    step.folder.save("run", step.state)


def _begin(step: Step) -> None:
    step.folder.log(step.number).parent.mkdir(exist_ok=True)
    remove_tree(step.scratch)  # what an interrupted try left
    if step.state.status == "queued":
        step.state.status = "running"
        step.state.started_at = step.state.started_at or datetime.now(UTC).isoformat(timespec="seconds")
        step.folder.save("run", step.state)


def _try(step: Step) -> Ending:
    if step.number != LAST and (reason := _reason_to_skip(step)):
        return "skipped", reason
    try:
        step.progress("")
        return "passed", PHASES[step.number].run(step)
    except SkippedError as reason:
        return "skipped", str(reason)
    except CancelledError:
        step.state.cancelled = True
        return "skipped", "The run was cancelled during this phase."
    except Exception as error:
        failure = step.failure_of(error)
    # The verdict stands, whatever goes wrong in recording it or in a later attempt.
    if step.number != LAST and not step.state.best:
        step.state.failure = failure
    return "errored" if failure.failure_class == "B" else "failed", failure.message


def _reason_to_skip(step: Step) -> str | None:
    for record in step.state.phases:
        if record.status in ("failed", "errored"):
            return f"Skipped because phase {record.number} ({record.name}) {record.status}."
    step.state.cancelled |= step.context.cancel.is_set()
    if step.state.cancelled:
        return "Skipped because the run was cancelled."
    return "Skipped because there is no candidate." if step.number > AUTHORS_PHASE and not step.state.attempts else None


def _end_run(folder: RunFolder, state: State) -> None:
    state.status = state.outcome
    remove_tree(folder.scratch)


def _file_stamps(folder: RunFolder) -> dict[str, tuple[int, int]]:
    statuses = {name: (folder.task / name).stat() for name in files_under(folder.task)}
    return {name: (status.st_ino, status.st_mtime_ns) for name, status in statuses.items()}
