"""A run's two dealings with the knowledge base: the cards that it reads first, and the evidence that it leaves."""

import traceback

from generator.contract import Evidence, Profile
from generator.workflow.context import Step
from generator.workflow.state import State
from generator.workflow.wording import plural

UNCLASSIFIED = Profile(path="complex", family="other", paradigms=[], operators=[], dtypes=[])


def preflight(step: Step, profile: Profile) -> str:
    """Cards are advice, so a run goes on without them."""
    if not step.knowledge:
        return "The knowledge base was not consulted."
    try:
        step.state.notes = step.knowledge.preflight(profile, step.state.request.target)
    except Exception:
        step.log(traceback.format_exc())
        return "The knowledge base could not be read; the log says why."
    for note in step.state.notes:
        step.log(f"Card {note.id} ({note.status}, {note.trust}): {note.title}")
    return f"Preflight found {plural(len(step.state.notes), 'card')}."


def evidence(run_id: str, state: State) -> Evidence:
    result, profile, failure = state.result(), state.profile or UNCLASSIFIED, state.failure
    return Evidence(
        run_id=run_id,
        target=result.target,
        executed_on=result.executed_on,
        family=profile.family,
        paradigms=profile.paradigms,
        dtypes=profile.dtypes,
        cases=result.cases,
        schedules=[(kernel.dtype, kernel.schedule) for kernel in state.design.kernels] if state.design else [],
        timing=result.timing,
        failure_class=failure.failure_class if failure else None,
        failure_kind=failure.kind if failure else None,
    )
