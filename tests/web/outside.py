"""Outside runs that have got as far as a test says, with no worker and no judge."""

from itertools import count

from django.db import transaction

from generator import contract, workflow
from generator.workflow.state import Attempt
from tests.web.server import SMALL_MODEL
from webapp.runs import lifecycle

PROFILE = contract.Profile("complex", "elementwise", ["Elementwise"], ["relu"], ["float32"])
GUIDE = contract.CardText("guides/elementwise", "Elementwise", "stable", "unverified", "Mind the tail.")
_numbers = count()


def kernel():
    """Files that no run has seen."""
    return {"model_new_tilelang.py": f"class ModelNew:\n    TILE = {next(_numbers)}\n".encode()}


def open_run(owner, **options):
    """It has its brief, and waits."""
    request = contract.Request("double", "model.py", **{"author": "outside", "waits": True} | options)
    with lifecycle.staging_folder() as staged:
        (staged / "input").mkdir()
        (staged / "input/model.py").write_text(SMALL_MODEL)
        run = lifecycle.create_run(staged, request, owner)
    brief = contract.Brief("double", "ascend950", "emulator", PROFILE, {"model.py": SMALL_MODEL}, 1, [], [], [GUIDE])
    workflow.RunFolder(run.folder).save("brief", brief)
    return _rested(run, workflow.State(request), "waiting")


def judged(run, status):
    """As a worker leaves it after one more attempt."""
    files = kernel()
    number = workflow.submit(run.folder, files)
    state = workflow.read_state(run.folder)
    failure = contract.Failure("D", "precision", f"Attempt {number} is off.") if status == "failed" else None
    feedback = contract.Feedback(number, status, failure=failure, next_stage="quick")
    digest = workflow.candidates.digest(files)
    found = {"failure": failure, "passed": not failure, "feedback": feedback}
    state.attempts.append(Attempt(number=number, author="outside", files=list(files), digest=digest, **found))
    for name, content in files.items():
        for place in (name, f"attempts/{number}/{name}"):
            workflow.RunFolder(run.folder).deliver(place, content)
    workflow.RunFolder(run.folder).deliver("model.py", SMALL_MODEL)
    state.failure = None if state.best else failure
    return _rested(run, state, "passed" if state.best else "waiting")


@transaction.atomic
def _rested(run, state, status):
    state.phases = [contract.PhaseRecord(number, each.name, "passed") for number, each in enumerate(workflow.PHASES)]
    state.status, state.waiting = status, status == "waiting"
    workflow.RunFolder(run.folder).save("run", state)
    run.record(state.result())
    return run
