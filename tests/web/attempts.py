"""A language model's run with all that pages show of attempts, and one text wherever an author has a say."""

from msgspec.structs import replace

from generator import contract, workflow
from generator.workflow.state import DesignRound
from tests.web.outside import judged, open_run


def repaired(owner, text):
    """Its first attempt is wrong, its second is the best and its third is slower."""
    run = open_run(owner)
    for status in ("failed", "passed", "passed"):
        judged(run, status)
    folder, state = workflow.RunFolder(run.folder), workflow.read_state(run.folder)
    state.request = replace(state.request, name=text, author="llm", waits=False)
    state.designs = [DesignRound(text, [], contract.Failure("A", "gate", text))]
    state.usage = contract.Usage(4, 12_000, 345, estimated=True)
    for attempt in state.attempts:
        attempt.author, attempt.change = "llm", "+1 -1 lines" * (attempt.number > 1)
        attempt.gates = [contract.Gate("design", "failed", text, [text]), contract.Gate("reading", "not_checked", text)]
        attempt.review = contract.Review("pass_with_notes", 75, 5, 20, _points(text))
        attempt.feedback = replace(attempt.feedback, author="llm", note=text, **_findings(attempt, text))
        attempt.files.append("docs/DESIGN.md")
    for name in ["docs/DESIGN.md", "attempts/2/prompt.txt", "attempts/2/reply.txt", "attempts/design-1/reply.txt"]:
        folder.deliver(name, f"# {text}")
    folder.save("run", state)
    run.name, run.author, run.request_json = text, "llm", run.request_json | {"author": "llm", "waits": False}
    run.record(state.result())
    return run


def _points(text):
    return [
        contract.Point("a", "build", text, 75, True, "earned", "lowering", text),
        contract.Point("b", "build", text, 5, False, "lost", "estimate", text),
        contract.Point("c", "tests", text, 20, False, "not_checked", None, text),
    ]


def _findings(attempt, text):
    if attempt.passed:
        timing = contract.Timing("model", 10.0 * attempt.number, 1.5)
        return {"timing": timing, "executed_on": "emulator", "bottleneck": "HBM", "best_attempt": 2}
    spread = contract.Spread("tail", text, 0, 4, 100, worst=[contract.WrongElement([3, 96], "0", "1.5")])
    smallest = contract.Reproduction("1:1,33", "x: float32[1, 33]", f"opwright verify {text} --case 1:1,33")
    diagnosis = contract.Diagnosis("quick", spread, smallest, [contract.Clue("scale", text, text)], ["sign"], text)
    failure = contract.Failure("D", "precision", text, "1", "model_new_tilelang.py:2")
    cards = [contract.CardNote("尾块", text, "stable", "unverified", "")]
    return {"failure": failure, "diagnosis": diagnosis, "cards": cards, "gates": attempt.gates[:1]}
