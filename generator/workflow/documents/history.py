"""The trace's account of each design and attempt: what changed, what the judge said and what mended it."""

from collections.abc import Iterator

from msgspec.structs import asdict

from generator.contract import Budgets, Gate
from generator.workflow import budgets, wording
from generator.workflow.documents.markdown import bullets, code, fenced, table
from generator.workflow.documents.tables import ABSENT, quoted
from generator.workflow.state import Attempt, DesignRound, State, timing


def render(state: State) -> Iterator[str]:
    yield bullets(_totals(state))
    if state.attempts:
        header = ["Attempt", "Author", "Stage", "Outcome", "Time"]
        yield table(header, map(_row, state.attempts))
    for number, design in enumerate(state.designs, start=1):
        yield from _design(number, design)
    for attempt in state.attempts:
        yield from _attempt(state, attempt)


def detours(state: State) -> str:
    failed = [f"attempt {each.number}, {_outcome(each)}" for each in state.attempts if each.failure]
    return "; ".join(failed) or "none"


def diagnosis(attempt: Attempt) -> Iterator[str]:
    if attempt.diagnosis and (lines := attempt.diagnosis.lines()):
        yield f"Diagnosis, {attempt.diagnosis.stage} (分析):"
        yield fenced("\n".join(lines))


def _totals(state: State) -> Iterator[tuple[str, str]]:
    left, delivered = asdict(budgets.left(state)), state.delivered
    yield "Budgets spent", ", ".join(f"{name} {n - left[name]} of {n}" for name, n in asdict(Budgets()).items())
    if delivered:
        why = "the fastest that passed" if state.best else "which did not pass"
        yield "Delivered", f"attempt {delivered.number}, {why}"
    if state.stop:
        yield "Stopped", wording.STOPS[state.stop]
    if state.request.author == "llm":
        yield "Tokens", wording.tokens(state.usage)


def _row(attempt: Attempt) -> list[str]:
    time = timing(attempt.verdicts) if attempt.is_right else None
    shown = f"{time.geomean_us:,.1f} µs, {'estimated' if time.method == 'model' else 'measured'}" if time else ABSENT
    return [str(attempt.number), attempt.author, wording.STAGES[attempt.stage], _outcome(attempt), shown]


def _outcome(attempt: Attempt) -> str:
    if attempt.failure:
        return wording.failure_label(attempt.failure)
    if not attempt.passed:
        return "not judged to the end"
    return "passed" if attempt.device else "passed, emulated"


def _design(number: int, design: DesignRound) -> Iterator[str]:
    yield f"### Design {number}"
    facts = [("Result (结果)", "rejected" if design.failure else "accepted"), ("Author's note", _quote(design.note))]
    yield bullets(fact for fact in facts if fact[1])
    if design.failure and design.failure.kind != "gate":
        yield from quoted("Error (错误)", design.failure)
    yield _gates(design.gates)


def _attempt(state: State, attempt: Attempt) -> Iterator[str]:
    yield f"### Attempt {attempt.number}"
    diff = f"{code(attempt.change)}; see `attempts/{attempt.number}/change.diff`" if attempt.change else ""
    facts = [
        ("Result (结果)", _outcome(attempt)),
        ("Changed", f"nothing: these are the files of attempt {attempt.same_as}" if attempt.same_as else diff),
        ("Author's note", _quote(attempt.note)),
        ("Inputs", attempt.feedback and attempt.feedback.inputs_note),
        ("Tokens so far", wording.tokens(attempt.usage) if attempt.usage.calls else ""),
    ]
    yield bullets((label, value) for label, value in facts if value)
    if attempt.failure:
        yield from quoted("Error (错误)", attempt.failure)
    yield from diagnosis(attempt)
    yield _gates(attempt.gates)
    if attempt.failure and not attempt.errored:
        yield bullets([("Fix (修复)", _fix(state, attempt))])


def _fix(state: State, failed: Attempt) -> str:
    """Only what the judge saw counts: the case that failed must have passed since."""
    case = failed.failed_verdict
    for later in state.attempts[failed.number :]:
        passed = {(each.name, each.inputs) for each in later.verdicts + later.unseen if each.status == "passed"}
        if (again := case and (case.name, case.inputs) in passed) or later.passed:
            said = f". Its author's note: {code(later.note)}" if later.note else ""
            return f"attempt {later.number} passed{f' case {case.name}' if case and again else ''}{said}"
    return "none that the judge confirmed"


def _gates(gates: list[Gate]) -> str:
    failed = [gate for gate in gates if gate.status == "failed"]
    return bullets((f"Gate {gate.name}", code(text)) for gate in failed for text in gate.problems or [gate.summary])


def _quote(note: str) -> str:
    return note and code(note)
