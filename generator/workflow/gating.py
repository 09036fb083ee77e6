"""Puts an author's work before the gates, and says which of them hold it back."""

from collections.abc import Mapping, Sequence

from generator import gates
from generator.contract import Failure, Gate
from generator.workflow import attempts
from generator.workflow.context import Step
from generator.workflow.state import Attempt


def check_design(step: Step, files: Mapping[str, bytes], handed: Sequence[str] | None) -> list[Gate]:
    """Before any code is asked for."""
    profile, texts = step.state.profile, _texts(files)
    assert profile
    required = [note.id for note in step.state.notes]
    return [
        gates.check_reading(required, handed),
        gates.check_design(texts, profile),
        gates.check_in_place(texts, profile),
    ]


def check_attempt(step: Step, attempt: Attempt) -> None:
    """After the judge, whatever it said."""
    attempt.gates = check_design(step, attempts.files(step.folder, attempt.number), attempt.handed)


def blocking(attempt: Attempt) -> list[Gate]:
    return attempt.gates if attempt.author == "llm" else []


def failure(checked: Sequence[Gate]) -> Failure | None:
    failed = [gate for gate in checked if gate.status == "failed"]
    message = " ".join(f"The {gate.name.replace('_', '-')} gate failed: {gate.summary}" for gate in failed)
    return Failure("A", "gate", message) if failed else None


def _texts(files: Mapping[str, bytes]) -> dict[str, str]:
    return {name: content.decode(errors="replace") for name, content in files.items()}
